"""Every error that splitcl raises. Each also inherits the built-in that fits it."""


class Error(Exception):
    """Base of every error that splitcl raises."""


class ArgumentTypeError(Error, TypeError):
    """An argument has the wrong type or dtype, or the number of arguments is wrong."""


class ArgumentValueError(Error, ValueError):
    """An argument has the right type and a value that cannot be used."""


class OutOfRangeError(Error, IndexError):
    """The kernel would surely access an array outside its bounds."""


class SourceError(Error, ValueError):
    """A source or an expression cannot be read, or is past a stated limit."""


class BuildError(Error, RuntimeError):
    """A device's compiler rejected the source. The message holds its log."""


class DeviceError(Error, RuntimeError):
    """A device is missing, or cannot do what was asked of it."""


class CapacityError(Error, MemoryError):
    """What a launch must hold at once fits on no device."""


class DataLostError(Error, RuntimeError):
    """A range of an ``Array`` had its only copy on a device that failed."""


class MismatchError(Error, AssertionError):
    """``check=True`` found that the split launch and the unsplit one differ."""


class MissingExtraError(Error, ImportError):
    """An optional dependency is not installed."""


class SplitWarning(RuntimeWarning):
    """The result is right, but it was not reached in the way that was asked for."""
