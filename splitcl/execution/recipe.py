"""One kernel of one source, as each device reads and builds it."""

import threading
from collections.abc import Mapping, Sequence
from functools import lru_cache
from operator import add
from typing import NamedTuple

from loguru import logger

from splitcl.errors import BuildError
from splitcl.language.rewrite import LARGE_ID, SMALL_IDS, TRUE_OFFSETS
from splitcl.language.signature import Parameter
from splitcl.language.source import Source
from splitcl.language.translation import Translation, Unreadable, translate
from splitcl.planning.plan import Plan
from splitcl.runtime import introspection, probes, quirks
from splitcl.runtime.connection import Connection
from splitcl.runtime.devices import Device
from splitcl.runtime.programs import Program, built
from splitcl.scheduling.teams import Histories


class Variant(NamedTuple):
    """The kernel as one device sees it: macros can give each device a different text."""

    source: Source
    name: str
    parameters: tuple[Parameter, ...]
    required_local_size: tuple[int, int, int] | None
    written: frozenset[int]
    translation: Translation | None
    refusal: str | None = None  # why it can only run as the user wrote it


class MustRunUnsplit(Exception):
    """The user's source builds, and the rewritten one does not. Planning again gives an unsplit launch."""


class Recipe:
    """Everything that is remembered about a kernel. One thread works an entry out, and others wait for it."""

    def __init__(self, source: Source, name: str | None) -> None:
        self.source = source
        self.name = name
        self.histories = Histories()
        self._variants: dict[Connection, Variant] = {}
        self._programs: dict[tuple[Connection, str | None], Program] = {}
        self._lock = threading.RLock()

    def variant(self, device: Device) -> Variant:
        connection = device.connection
        if connection not in self._variants:
            with self._lock:
                if connection not in self._variants:
                    self._variants[connection] = self._read(connection)
        return self._variants[connection]

    def _read(self, connection: Connection) -> Variant:
        is_cpu = connection.on_host and not quirks.is_simulator(connection.runtime)
        source = with_device_macros(self.source, is_cpu, connection.explicit_width)

        def ask(names: Sequence[str]) -> Mapping[str, int | None]:
            try:
                return _macros(connection, source.options, tuple(names))
            except BuildError:
                raise Unreadable(
                    f"the driver's own macros among {', '.join(names)} are not all integers"
                ) from None

        try:
            return understood(source, translate(source, self.name, ask))
        except Unreadable as cause:
            logger.info("{} is not understood: {}", source.label, cause)
            return self._as_the_driver_reads(connection, source, f"the source is not understood ({cause})")

    def _as_the_driver_reads(self, connection: Connection, source: Source, refusal: str) -> Variant:
        name, parameters, required = introspection.signature(connection, source, self.name)
        written = frozenset(i for i, p in enumerate(parameters) if p.space == "global" and not p.const)
        return Variant(source, name, parameters, required, written, None, refusal)

    def program(self, device: Device, plan: Plan) -> Program:
        """The kernel built from the rewritten text; or, for an unsplit launch, from the text that the user wrote."""
        header = _header(device, self.variant(device).translation, plan)
        key = (device.connection, header)
        if key not in self._programs:
            with self._lock:
                if key not in self._programs:
                    self._programs[key] = self._build(device, header)
        return self._programs[key]

    def _build(self, device: Device, header: str | None) -> Program:
        connection, variant = device.connection, self.variant(device)
        source, translation = variant.source, variant.translation
        if header is None or translation is None:
            program = built(connection, source.text, source.options, cached=translation is not None)
            return Program(device, program, variant.name, variant.parameters, None)
        try:
            program = built(connection, header + translation.text, source.options)
        except BuildError as error:
            logger.info("the rewritten {} does not build: {}", variant.name, error)
            # This builds the user's own text, so a real mistake is reported on the user's own lines.
            refusal = f"the rewritten source does not build on {device.name}"
            self._variants[connection] = self._as_the_driver_reads(connection, source, refusal)
            raise MustRunUnsplit from None
        offsets = header == TRUE_OFFSETS
        return Program(device, program, variant.name, variant.parameters, translation.hidden, offsets)


def _header(device: Device, translation: Translation | None, plan: Plan) -> str | None:
    """What goes in front of the rewritten text; or None, where the user's own text runs."""
    if plan.refusal or translation is None:
        return None
    if not quirks.is_particular_about_ids(device.runtime):
        return ""
    small = max(map(add, plan.ndrange.offset, plan.ndrange.size, strict=False)) <= LARGE_ID
    return SMALL_IDS if small and translation.trace.ids.promised else TRUE_OFFSETS


def with_device_macros(source: Source, is_cpu: bool, width: int) -> Source:
    """The source for one kind of device. One that does not mention the macros is the same for all."""
    if "SPLITCL_" not in source.text:
        return source
    return source.define({"SPLITCL_CPU": int(is_cpu), "SPLITCL_WIDTH": width})


def understood(source: Source, translation: Translation) -> Variant:
    """The variant for a source that splitcl has read itself."""
    t = translation
    return Variant(source, t.name, t.parameters, t.required_local_size, t.written, t)


@lru_cache(maxsize=256)
def _macros(
    connection: Connection, options: tuple[str, ...], names: tuple[str, ...]
) -> dict[str, int | None]:
    program = built(connection, probes.macro_source(names), options)
    return dict(zip(names, probes.macro_values(program, connection.queues.plain, len(names)), strict=True))


@lru_cache(maxsize=256)
def recipe_for(source: Source, name: str | None) -> Recipe:
    """Equal kernels share a recipe, so one that is made anew, or unpickled for each task, is not built again."""
    return Recipe(source, name)
