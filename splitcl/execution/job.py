"""A call, checked and planned: everything about a launch that is settled before any device is chosen."""

import math
import warnings
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from splitcl.errors import (
    ArgumentTypeError,
    ArgumentValueError,
    BuildError,
    CapacityError,
    DeviceError,
    Error,
    SplitWarning,
)
from splitcl.execution.recipe import Recipe, Variant
from splitcl.language.footprints import NDRange
from splitcl.planning import geometry
from splitcl.planning.arguments import Arguments, bind, distrust_const
from splitcl.planning.geometry import Sizes
from splitcl.planning.plan import Plan
from splitcl.planning.planner import Buffer, Request, make_plan
from splitcl.planning.reaches import AccessFunction
from splitcl.reporting.records import DeviceRecord
from splitcl.runtime import images, quirks
from splitcl.runtime.devices import Device, DeviceSpec, choose

MEMORY_CHOICES = ("auto", "sub-buffer", "copy")


class Call(NamedTuple):
    """What the user passed."""

    args: Sequence[Any]
    global_size: Sizes
    local_size: Sizes | None = None
    global_offset: Sizes | None = None
    devices: DeviceSpec = None
    shares: Sequence[float] | None = None
    memory: str = "auto"


@dataclass
class Roster:
    """The chosen devices, and which of them can still take part."""

    devices: tuple[Device, ...]
    asked: bool
    shares: tuple[float, ...] | None
    usable: list[int]
    records: list[DeviceRecord]
    faults: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, devices: tuple[Device, ...], asked: bool, shares: tuple[float, ...] | None) -> Roster:
        return cls(devices, asked, shares, list(range(len(devices))), [DeviceRecord(d.name) for d in devices])

    def drop(self, position: int, note: str) -> None:
        self.usable.remove(position)
        self.records[position].notes.append(note)

    def leave_out(self, position: int, error: Error) -> None:
        """A device cannot run this kernel. That is an error if it was asked for, or is the last one."""
        wanted = self.asked if self.shares is None else self.shares[position] > 0
        if wanted or self.usable == [position]:
            raise error
        self.drop(position, f"left out: {str(error).splitlines()[0]}")

    def fail(self, position: int, error: BaseException) -> None:
        """A device broke. The others take over its work; with none left, the launch ends."""
        if isinstance(error, MemoryError) and not isinstance(error, Error) and self.usable == [position]:
            raise CapacityError(f"The host ran out of memory: {error}") from error
        cause = (str(error).splitlines() or [type(error).__name__])[0]
        self.drop(position, f"failed: {cause}")
        if not self.usable and isinstance(error, BuildError | CapacityError):
            raise error
        self.faults.append(f"{self.devices[position].name} failed ({cause}).")
        if not self.usable:
            raise DeviceError(" ".join([*self.faults, "No device is left."])) from error

    def warn(self) -> None:
        for fault in self.faults:
            warnings.warn(f"{fault} The other devices did its work.", SplitWarning, stacklevel=5)


@dataclass
class Job:
    recipe: Recipe
    variant: Variant
    request: Request
    plan: Plan
    arguments: Arguments
    roster: Roster
    memory: str
    trusts_const: bool
    least_chunks: int = 1
    finished: bool = False  # every result is in the user's arrays


def _check_memory(memory: str) -> None:
    if memory not in MEMORY_CHOICES:
        raise ArgumentValueError(f"memory is {memory!r}. It takes one of {MEMORY_CHOICES}.")


def check_for_workers(
    devices: object = None, shares: object = None, memory: str = "auto", **_: object
) -> None:
    """Raises what is wrong with a launch's options, whichever devices a worker has."""
    if not isinstance(devices, str | int | None):
        raise ArgumentTypeError(
            "devices must be a spec such as 'gpu', which each worker resolves for itself."
        )
    _check_memory(memory)
    _shares(shares, None)


def prepare(recipe: Recipe, access: Mapping[str, AccessFunction], call: Call) -> Job:
    """Raises every error that the arguments alone can cause. Nothing is written."""
    _check_memory(call.memory)
    devices, asked = choose(call.devices)
    roster = Roster.of(devices, asked, _shares(call.shares, devices))
    variants = _variants(recipe, roster)
    variant, arguments = _bind(variants, roster, call.args)
    translations = [variants[position].translation for position in roster.usable]
    trusts_const = all(translation and translation.trace.followed for translation in translations)
    if not trusts_const:
        distrust_const(arguments.operands)
    images.describe(variant.name, variant.parameters, arguments.values, variant.source.text)
    request = request_for([variants[position] for position in roster.usable], arguments, call)
    for position in list(roster.usable):
        if lack := _lack(devices[position], variants[position], request.ndrange, arguments.local_bytes):
            roster.leave_out(position, DeviceError(f"{variant.name} {lack}."))
    plan = make_plan(request, access)
    for position in list(roster.usable) if plan.refusal else ():
        if quirks.mishandles_offset(devices[position].runtime, plan.ndrange.offset, plan.ndrange.size):
            problem = (
                f"{devices[position].name} gives wrong ids for an unsplit launch with an offset past 2**31."
            )
            roster.leave_out(position, DeviceError(problem))
    return Job(recipe, variant, request, plan, arguments, roster, call.memory, trusts_const)


def request_for(variants: Sequence[Variant], arguments: Arguments, call: Call) -> Request:
    """What planning needs of a call. The variants take the same parameters."""
    first = variants[0]
    required = next(filter(None, (variant.required_local_size for variant in variants)), None)
    shape = geometry.ndrange(first.name, call.global_size, call.local_size, call.global_offset, required)
    if geometry.has_partial_groups(shape) and not any(
        o.startswith(("-cl-std=CL2", "-cl-std=CL3")) for o in first.source.options
    ):
        raise ArgumentValueError(
            f"{first.name}: local_size {shape.local} does not divide global_size {shape.size}. Round global_size "
            "up and guard the kernel, or leave local_size out."
        )
    refusal = next((variant.refusal for variant in variants if variant.refusal), None)
    translations = () if refusal else tuple(dict.fromkeys(v.translation for v in variants if v.translation))
    deciding = sorted({index for translation in translations for index in translation.deciding})
    scalars = tuple((index, arguments.values[index]) for index in deciding)
    buffers = tuple(
        Buffer(o.name, tuple(o.parameters), o.written, o.nbytes, o.itemsize) for o in arguments.operands
    )
    return Request(first.name, first.parameters, translations, refusal, scalars, shape, buffers)


def _shares(shares: Any, devices: tuple[Device, ...] | None) -> tuple[float, ...] | None:
    if shares is None:
        return None
    try:
        if isinstance(shares, Mapping | Set):
            raise TypeError
        numbers = tuple(float(share + 0) for share in shares)
    except TypeError, OverflowError:
        raise ArgumentTypeError(
            f"shares is {shares!r}. Pass a number for each device, such as (3, 1)."
        ) from None
    if devices is not None and len(numbers) != len(devices):
        names = ", ".join(device.name for device in devices)
        raise ArgumentValueError(
            f"shares has {len(numbers)} entries, but there are {len(devices)} devices: {names}."
        )
    if not all(0 <= share < math.inf for share in numbers) or not any(numbers):
        raise ArgumentValueError(f"shares is {shares!r}. Each must be finite and 0 or more, and one above 0.")
    return tuple(share / max(numbers) for share in numbers)


def _variants(recipe: Recipe, roster: Roster) -> dict[int, Variant]:
    variants = {}
    for position, device in enumerate(roster.devices):
        try:
            variants[position] = recipe.variant(device)
        except BuildError as error:
            roster.leave_out(position, error)
        except Error:
            raise
        except Exception as error:
            roster.fail(position, error)
    return variants


def _bind(variants: dict[int, Variant], roster: Roster, args: Sequence[Any]) -> tuple[Variant, Arguments]:
    """Macros can give devices different parameter types. Those that the arguments do not fit are left out."""

    def form(variant: Variant) -> object:
        return [(p.space, p.dtype, p.size) for p in variant.parameters]

    written = frozenset().union(*(variant.written for variant in variants.values()))
    errors: list[Error] = []
    for variant in variants.values():
        try:
            arguments = bind(variant.name, variant.parameters, written, args)
        except ArgumentTypeError as error:
            errors.append(error)
            continue
        for position, other in variants.items():
            sizes = {variant.required_local_size, other.required_local_size} - {None}
            if other.translation is not variant.translation and (
                form(other) != form(variant) or len(sizes) > 1
            ):
                problem = f"has other parameter types or work-groups on {roster.devices[position].name}"
                roster.leave_out(position, DeviceError(f"{variant.name} {problem}."))
        return variant, arguments
    raise errors[0]


def _lack(device: Device, variant: Variant, shape: NDRange, local_bytes: int) -> str | None:
    connection = device.connection
    if variant.translation is not None and variant.translation.uses_double and not connection.has_double:
        return f"needs double precision, which {device.name} lacks"
    if shape.local and any(map(int.__gt__, shape.local, connection.largest_group_sides, strict=False)):
        return f"has work-groups of {shape.local}, and {device.name} allows {connection.largest_group_sides}"
    return lack_of_room(device, shape, connection.largest_group, local_bytes)


def lack_of_room(device: Device, shape: NDRange, largest_group: int, local_bytes: int) -> str | None:
    """Asked before the build with the device's limits, and after it with the built kernel's."""
    if shape.local and math.prod(shape.local) > largest_group:
        return (
            f"has work-groups of {math.prod(shape.local)} items, and {device.name} allows it {largest_group}"
        )
    if local_bytes > device.connection.local_memory:
        return f"needs {local_bytes:,} bytes of local memory, and {device.name} has {device.connection.local_memory:,}"
    return None
