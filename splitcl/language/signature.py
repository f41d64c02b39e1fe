"""A kernel's parameters, in NumPy's terms."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from splitcl.language.types import UNKNOWN, Array, Opaque, Pointer, Record, Type, Vector, builtin_type


@dataclass(frozen=True)
class Parameter:
    """One parameter of a kernel. For a pointer, all but ``name`` and ``space`` describe the pointee."""

    name: str
    space: str  # "global", "constant" or "local" for a pointer, else "private", "image" or "sampler".
    type_name: str
    dtype: np.dtype[Any] | None  # A vector's is that of its lanes. None for void or an unknown type.
    lanes: int
    size: int
    const: bool


def builtin_parameter(name: str, space: str, type_name: str, const: bool) -> Parameter:
    """A parameter from a driver's argument info. A type that is not built in has no dtype."""
    type_name = type_name.rstrip("* ")
    return describe(name, space, type_name, builtin_type(type_name.split()) or UNKNOWN, const)


def describe(name: str, space: str, type_name: str, type_: Type, const: bool) -> Parameter:
    """The parameter whose value, or pointee, has ``type_``. Rows of an array count as their elements."""
    while isinstance(type_, Array):
        type_ = type_.element
    if isinstance(type_, Opaque) and type_.name.startswith(("image", "sampler")):
        space = "image" if type_.name.startswith("image") else "sampler"
    if isinstance(type_, Vector):
        return Parameter(name, space, type_name, _dtype(type_.element), type_.lanes, type_.size, const)
    return Parameter(name, space, type_name, _dtype(type_) if type_.size else None, 1, type_.size, const)


def _dtype(type_: Type) -> np.dtype[Any]:
    if isinstance(type_, Vector):
        return np.dtype((_dtype(type_.element), (type_.size // type_.element.size,)))
    if isinstance(type_, Array):
        element = _dtype(type_.element)
        return np.dtype((element.base, (type_.length or 0, *element.shape)))
    if isinstance(type_, Record):
        return np.dtype(
            {
                "names": [field.name or f"unnamed{at}" for at, field in enumerate(type_.fields)],
                "formats": [_dtype(field.type) for field in type_.fields],
                "offsets": [field.offset for field in type_.fields],
                "itemsize": type_.size,
            }
        )
    return np.dtype("u8" if isinstance(type_, Pointer | Opaque) else f"{type_.kind}{type_.size}")
