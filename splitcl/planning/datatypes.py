"""Matches NumPy types and Python scalars to a kernel's parameters, never by reinterpreting bytes."""

import math
import struct
from collections.abc import Callable, Iterator, Mapping, Set
from functools import lru_cache
from typing import Any

import numpy as np
import numpy.typing as npt

from splitcl.errors import ArgumentTypeError, ArgumentValueError
from splitcl.language.signature import Parameter

Packer = Callable[[Any], bytes]
_Leaves = frozenset[tuple[int, np.dtype[Any]]]

_FORMATS = {"i1": "b", "u1": "B", "i2": "h", "u2": "H", "i4": "i", "u4": "I", "i8": "q", "u8": "Q"}
_FORMATS |= {"f2": "e", "f4": "f", "f8": "d"}
_C_NAMES = {"i1": "char", "u1": "uchar", "i2": "short", "u2": "ushort", "i4": "int", "u4": "uint"}
_C_NAMES |= {"i8": "long", "u8": "ulong", "f2": "half", "f4": "float", "f8": "double"}


def check_array(label: str, parameter: Parameter, dtype: np.dtype[Any], shape: tuple[int, ...]) -> None:
    """Raise unless an array of this dtype holds what the pointer points to."""
    if not _holds(dtype, parameter):
        raise ArgumentTypeError(
            f"{label} is {dtype}, but the kernel takes {parameter.type_name}*. {_remedy(parameter, dtype)}"
        )
    if parameter.lanes == 3 and dtype.names is None and len(shape) > 1 and shape[-1] == 3:
        raise ArgumentValueError(
            f"{label} has shape {shape}, but a {parameter.type_name} takes the room of four values. "
            "Pad the last axis to 4, or take a scalar pointer and use vload3."
        )


def _remedy(parameter: Parameter, given: np.dtype[Any]) -> str:
    if parameter.dtype is None:
        return "Pass an array of numbers."
    if parameter.dtype.names is not None:
        return f"Use this dtype, which has OpenCL's layout: {parameter.dtype}."
    convert = f"Pass {parameter.name}.astype(np.{parameter.dtype})"
    c_name = _C_NAMES.get(given.str[1:])
    return f"{convert}, or use {c_name} in the kernel." if c_name else f"{convert}."


@lru_cache(maxsize=1024)
def _holds(dtype: np.dtype[Any], parameter: Parameter) -> bool:
    if dtype.hasobject or dtype.kind == "T":
        return False
    wanted = parameter.dtype
    if wanted is None:
        return True
    if dtype.kind in "bS" and wanted.names is None:
        return wanted.itemsize == 1
    if (dtype.names is not None or dtype.kind == "c") and dtype.itemsize != parameter.size:
        return False
    given, named = dtype.fields, wanted.fields
    if given and named and any(given[name][1] != named[name][1] for name in given.keys() & named.keys()):
        return False
    # Either side may name padding, or members of a union, that the other leaves out.
    have, want = _tiled(dtype, parameter.size), _tiled(wanted, parameter.size)
    return bool(have) and (have <= want or want <= have)


def _tiled(dtype: np.dtype[Any], size: int) -> _Leaves:
    if not dtype.itemsize or size % dtype.itemsize:
        return frozenset()
    return frozenset(leaf for offset in range(0, size, dtype.itemsize) for leaf in _leaves(dtype, offset))


def _leaves(dtype: np.dtype[Any], offset: int) -> Iterator[tuple[int, np.dtype[Any]]]:
    """The scalars in a dtype, with their offsets."""
    if dtype.fields is not None:
        for field in dtype.fields.values():
            yield from _leaves(field[0], offset + field[1])
    elif dtype.subdtype is not None:
        base, shape = dtype.subdtype
        for position in range(math.prod(shape)):
            yield from _leaves(base, offset + position * base.itemsize)
    elif dtype.kind == "c":
        yield from _leaves(np.dtype((f"f{dtype.itemsize // 2}", 2)), offset)
    else:
        yield offset, dtype.newbyteorder("=")


def padding(parameter: Parameter) -> npt.NDArray[np.bool_]:
    """Which bytes of a parameter's type belong to no field or lane."""
    assert parameter.dtype is not None
    unused = np.ones(parameter.size, bool)
    for offset, leaf in _leaves(np.dtype((parameter.dtype, (parameter.lanes,))), 0):
        unused[offset : offset + leaf.itemsize] = False
    return unused


@lru_cache(maxsize=1024)
def packer(parameter: Parameter) -> Packer:
    """Turns a value into a by-value parameter's bytes. It may raise anything; ``pack`` explains."""
    dtype = parameter.dtype
    if dtype is None or dtype.names is not None:
        return lambda value: _pack_record(parameter, value)
    code = _FORMATS[dtype.str[1:]]
    if parameter.lanes == 1:
        return struct.Struct(f"={code}").pack
    lanes = struct.Struct(f"={parameter.lanes}{code}{parameter.size - parameter.lanes * dtype.itemsize}x")
    return lambda value: lanes.pack(*_components(parameter, value))


def _components(parameter: Parameter, value: Any) -> list[Any]:
    if isinstance(value, np.ndarray) and value.dtype.names is not None:
        value = value.reshape(())[()]
    values = [value.real, value.imag] if isinstance(value, complex | np.complexfloating) else _ordered(value)
    return values[:3] if parameter.lanes == 3 and len(values) == 4 else values


def _pack_fields(dtype: np.dtype[Any], value: Any) -> bytes:
    """A struct from nested tuples, with each field converted as strictly as a scalar is."""
    if dtype.fields is not None:
        packed = bytearray(dtype.itemsize)
        for (part, offset, *_), item in zip(dtype.fields.values(), _ordered(value), strict=True):
            packed[offset : offset + part.itemsize] = _pack_fields(part, item)
        return bytes(packed)
    if dtype.subdtype is not None:
        base, (length, *rest) = dtype.subdtype
        row = np.dtype((base, tuple(rest)))
        return b"".join(
            _pack_fields(row, item) for _, item in zip(range(length), _ordered(value), strict=True)
        )
    return struct.pack(f"={_FORMATS[dtype.str[1:]]}", value)


def _ordered(value: Any) -> list[Any]:
    if isinstance(value, Mapping | Set):
        raise TypeError
    return list(value)


def _pack_record(parameter: Parameter, value: Any) -> bytes:
    if isinstance(value, tuple) and parameter.dtype is not None:
        return _pack_fields(parameter.dtype, value)
    if not isinstance(value, np.ndarray | np.generic) or not _holds(value.dtype, parameter):
        raise TypeError
    packed = np.asarray(value).astype(value.dtype.newbyteorder("=")).tobytes()
    if parameter.size and len(packed) != parameter.size:
        raise TypeError
    return packed


def pack(label: str, parameter: Parameter, value: Any) -> bytes:
    """The bytes of a by-value argument, converted by value to the parameter's type."""
    if isinstance(value, np.bool_):
        value = bool(value)
    dtype = parameter.dtype
    scalar = dtype is not None and dtype.names is None and parameter.lanes == 1
    try:
        if scalar and (np.ndim(value) or np.iscomplexobj(value)):
            raise TypeError
        return packer(parameter)(value)
    except (TypeError, ValueError, OverflowError, struct.error) as error:
        given = f"an array of shape {value.shape}" if getattr(value, "shape", ()) else f"{value!r:.80}"
        problem = f"{label} is {given}, but the kernel takes {parameter.type_name}"
        if dtype is None:
            raise ArgumentTypeError(f"{problem}. Pass a NumPy value of exactly that type.") from None
        if dtype.names is not None:
            raise ArgumentTypeError(f"{problem}. Pass one value of the dtype {dtype}.") from None
        if isinstance(error, OverflowError) or (scalar and isinstance(value, int | np.integer)):
            limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
            raise ArgumentValueError(f"{problem}, which holds {limits.min} to {limits.max}.") from None
        kind = "a real number" if dtype.kind == "f" else "an integer"
        advice = kind if scalar else f"{parameter.lanes} values, each {kind} that fits {dtype}"
        raise ArgumentTypeError(f"{problem}. Pass {advice}.") from None


def unpack(parameter: Parameter, packed: bytes) -> object:
    """A packed value as the analysis takes it: a Python number, a vector's lanes, or a record."""
    assert parameter.dtype is not None
    values = np.frombuffer(packed, parameter.dtype)
    if parameter.dtype.names is not None:
        return values[0]
    return values[: parameter.lanes] if parameter.lanes > 1 else values[0].item()
