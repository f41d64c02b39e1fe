"""How to mend what ``splitcl doctor`` finds."""

import re

from splitcl.diagnostics.drivers import Driver

_FOR_FAILURE = {
    r"\bld\b|linker|linking": "Install the system linker ('apt install binutils'), which PoCL calls.",
    r"no answer within": "The driver hangs, or the machine is overloaded. Stop other work, and retry.",
    r"OUT_OF_|ALLOCATION_FAILURE|memory": "The device is short of memory. Stop other programs that use it.",
    r"NOT_AVAILABLE|unavailable|[Pp]ermission": (
        "Another process holds the device, or you may not open it. Check the 'video' and 'render' groups."
    ),
    r"BUILD_PROGRAM|COMPILER|did not build": "The driver's compiler is broken. Reinstall the driver.",
}


def for_failure(failure: str) -> str:
    """What to do about a device on which the test kernel failed with this message."""
    advice = (advice for pattern, advice in _FOR_FAILURE.items() if re.search(pattern, failure))
    return next(advice, "Update or reinstall the driver.")


def for_driver(driver: Driver) -> str:
    """What to do about a registered library that the loader did not load."""
    if driver.error is None:
        return (
            f"{driver.library} can be opened, but the loader did not keep it. "
            "Either it finds no hardware of its own, or it is no OpenCL driver."
        )
    return (
        f"{driver.library or driver.registered_in} cannot be loaded ({driver.error}). "
        f"Install what is missing, or correct {driver.registered_in}."
    )
