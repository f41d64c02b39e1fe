"""Image and sampler arguments, made again in a device's own context for one unsplit launch."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import pyopencl as cl

from splitcl.errors import ArgumentTypeError, ArgumentValueError
from splitcl.language.signature import Parameter
from splitcl.runtime.connection import Connection

_DIMENSIONS = {"image1d_t": 1, "image2d_t": 2, "image3d_t": 3}
_ORDERS = {1: "R", 2: "RG", 4: "RGBA"}
_CHANNELS = {"f4": "FLOAT", "f2": "HALF_FLOAT", "u1": "UNSIGNED_INT8", "u2": "UNSIGNED_INT16"}
_CHANNELS |= {"u4": "UNSIGNED_INT32", "i1": "SIGNED_INT8", "i2": "SIGNED_INT16", "i4": "SIGNED_INT32"}
_NORMALISED = {"u1": "UNORM_INT8", "u2": "UNORM_INT16", "i1": "SNORM_INT8", "i2": "SNORM_INT16"}


class Picture(NamedTuple):
    """An image argument: a NumPy array, or a pyopencl image of the user's own context."""

    given: Any
    format: cl.ImageFormat
    size: tuple[int, ...]  # width first
    written: bool

    def upload(self, connection: Connection) -> cl.Image:
        if isinstance(self.given, cl.Image):
            pixels = self._blank()
            self._copy(cl.CommandQueue(self.given.context), pixels, self.given)
        else:
            pixels = np.ascontiguousarray(self.given, self.given.dtype.newbyteorder("="))
        flags = cl.mem_flags.COPY_HOST_PTR | (
            cl.mem_flags.READ_WRITE if self.written else cl.mem_flags.READ_ONLY
        )
        return cl.create_image(connection.context, flags, self.format, self.size, hostbuf=pixels)

    def download(self, connection: Connection, image: cl.Image) -> None:
        pixels = self._blank()
        self._copy(connection.queues.plain, pixels, image)
        if isinstance(self.given, cl.Image):
            self._copy(cl.CommandQueue(self.given.context), self.given, pixels)
        else:
            self.given[...] = pixels.view(self.given.dtype.newbyteorder("=")).reshape(self.given.shape)

    @property
    def nbytes(self) -> int:
        return int(np.prod(self.size)) * int(self.format.itemsize)

    def _blank(self) -> npt.NDArray[np.uint8]:
        return np.empty(self.nbytes, np.uint8)

    def _copy(self, queue: cl.CommandQueue, to: Any, source: Any) -> None:
        cl.enqueue_copy(queue, to, source, origin=(0,) * len(self.size), region=self.size, is_blocking=True)


def describe(kernel: str, parameters: Sequence[Parameter], values: list[Any], text: str) -> None:
    """Check image and sampler arguments, and replace each image in ``values`` by its ``Picture``."""
    for index, parameter in enumerate(parameters):
        label = f"{kernel}: argument '{parameter.name}'"
        if parameter.space == "image":
            values[index] = _picture(label, parameter, values[index], text)
        elif parameter.space == "sampler" and not isinstance(values[index], cl.Sampler):
            raise ArgumentTypeError(f"{label} is a sampler_t. Pass a pyopencl.Sampler.")


def _picture(label: str, parameter: Parameter, given: Any, text: str) -> Picture:
    dimensions, written = _DIMENSIONS.get(parameter.type_name), not parameter.const
    if dimensions is None:
        raise ArgumentTypeError(
            f"{label} is an {parameter.type_name}; only {', '.join(_DIMENSIONS)} are supported."
        )
    if isinstance(given, cl.Image):
        return Picture(given, given.format, (given.width, given.height, given.depth)[:dimensions], written)
    channels = (
        _ORDERS.get((*np.shape(given), 1)[dimensions]) if np.ndim(given) - dimensions in (0, 1) else None
    )
    if not isinstance(given, np.ndarray) or channels is None or given.dtype.str[1:] not in _CHANNELS:
        raise ArgumentTypeError(
            f"{label} is an {parameter.type_name}. Pass a pyopencl.Image, or an array of float32, float16 or "
            f"integers up to 32 bits with {dimensions} axes and, optionally, a last one of 1, 2 or 4 channels."
        )
    if written and not given.flags.writeable:
        raise ArgumentValueError(f"{label} is read-only, but the kernel may write it. Pass a writeable copy.")
    code, verb = given.dtype.str[1:], "write" if written else "read"
    as_integers = f"{verb}_image{'ui' if code[0] == 'u' else 'i'}" in text
    channel = _CHANNELS[code] if as_integers else _NORMALISED.get(code, _CHANNELS[code])
    layout = cl.ImageFormat(getattr(cl.channel_order, channels), getattr(cl.channel_type, channel))
    return Picture(given, layout, given.shape[:dimensions][::-1], written)


def on_device(connection: Connection, values: Sequence[Any]) -> list[Any]:
    """The arguments, with images and samplers that this device can use."""

    def convert(value: Any) -> Any:
        if isinstance(value, cl.Sampler):
            return cl.Sampler(
                connection.context, bool(value.normalized_coords), value.addressing_mode, value.filter_mode
            )
        return value.upload(connection) if isinstance(value, Picture) else value

    return [convert(value) for value in values]
