"""Wires blocks to launches, and launches to the blocks of the results.

A launch depends on the blocks that its footprints meet, or on a copied piece where it needs little of a large
one. What becomes of an output's block depends on how many launches may write it:

- none: it is the input's block;
- one: that launch holds the whole block, and returns it finished;
- several, or any number for an accumulator: each returns a patch, and one more task applies those to the
  input's block. Patches that lie over each other are first combined in a tree.
"""

import operator
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import batched
from typing import Any, NamedTuple

from dask.task_spec import Alias, DataNode, Task, TaskRef

from splitcl.cluster import blocks
from splitcl.cluster.blocks import Rule
from splitcl.cluster.frames import Grid, Index, Rect, bounding, volume
from splitcl.cluster.task import Work, launch
from splitcl.cluster.windows import Form, Need
from splitcl.language.ranges import Range
from splitcl.planning.plan import Merge
from splitcl.planning.windows import Touch

Key = tuple[Any, ...]
Layer = dict[Any, Any]

_FAN_IN = 8
_WORTH_A_PIECE = 1 << 20  # bytes of a block, below which another task costs more than moving all of it


class _Result(NamedTuple):
    """One output of one launch."""

    launch: Key
    position: int | None  # in the launch's tuple, if it returns one
    rect: Rect
    form: Form

    def node(self, key: Key) -> Any:
        if self.position is None:
            return Alias(key, self.launch)
        return Task(key, operator.getitem, TaskRef(self.launch), self.position)


class Wiring:
    """One array's connections. ``touches`` has its use by each launch, and ``name`` is its Dask name."""

    def __init__(self, rule: Rule, name: str, grid: Grid, touches: Sequence[Touch]) -> None:
        self._rule, self._name, self._grid, self._touches = rule, name, grid, touches
        self._writes = [grid.cover(used.fetch) for used in touches]
        self._writers = Counter(index for written in self._writes for index in written)
        self._results: dict[Index, list[_Result]] = defaultdict(list)
        self._pieces: dict[Rect, Key] = {}

    def writes(self, task: int) -> int:
        """How many blocks a launch may write."""
        return len(self._writes[task])

    def connect(self, task: int, key: Key, first: int | None, layer: Layer) -> tuple[Need, list[TaskRef]]:
        """A launch's use of the array, and its dependencies. Its outputs stand from position ``first`` on."""
        used = self._touches[task]
        wanted = self._grid.cover(used.send) if self._rule.atomic is None else {}
        outputs: list[tuple[Rect, Form]] = []
        for index, part in self._writes[task].items():
            rect, form, needs_input = self._output(index, part, used)
            if needs_input:
                wanted[index] = bounding((rect, wanted.get(index, rect)))
            position = None if first is None else first + len(outputs)
            self._results[index].append(_Result(key, position, rect, form))
            outputs.append((rect, form))
        inputs, references = [], []
        for index, rect in wanted.items():
            held, source = self._source(index, rect, f"piece-{key[0]}", layer)
            inputs.append((held, rect))
            references.append(TaskRef(source))
        return Need(used.send, used.fetch, tuple(inputs), tuple(outputs)), references

    def _output(self, index: Index, part: Rect, used: Touch) -> tuple[Rect, Form, bool]:
        """What a launch returns for a block, and whether that takes more of the input than it reads."""
        frame = self._rule.frame
        if self._rule.merge is Merge.ACCUMULATE:
            return part, Form.PATCH, False
        if self._writers[index] == 1:
            block = self._grid.block(index)
            return block, Form.BLOCK, not frame.is_inside(block, used.fetch)
        if self._rule.merge is Merge.CHANGED:
            return part, Form.MASKED, True
        return part, Form.PATCH if frame.is_inside(part, used.fetch) else Form.MASKED, False

    def _source(self, index: Index, wanted: Rect, name: str, layer: Layer) -> tuple[Rect, Key]:
        """What to depend on for a rectangle of a block, and what that holds."""
        block = self._grid.block(index)
        key: Key = (self._name, *index)
        size = volume(block)
        if 4 * volume(wanted) > size or size * self._rule.frame.dtype.itemsize < _WORTH_A_PIECE:
            return block, key
        if wanted not in self._pieces:
            own = self._pieces[wanted] = (name, len(layer))
            layer[own] = Task(own, blocks.piece, self._rule, block, wanted, TaskRef(key))
        return wanted, self._pieces[wanted]

    def finish(self, name: str) -> Layer:
        """The blocks of the result, once every launch is connected."""
        layer: Layer = {}
        for index in self._grid.indices():
            key: Key = (name, *index)
            before: Key = (self._name, *index)
            if not (results := self._results.get(index)):
                layer[key] = Alias(key, before)
            elif results[0].form is Form.BLOCK:
                layer[key] = results[0].node(key)
            else:
                self._assemble(key, before, self._grid.block(index), results, layer)
        return layer

    def _assemble(self, key: Key, before: Key, block: Rect, results: Sequence[_Result], layer: Layer) -> None:
        patches = []
        for result in results:
            own = result.launch
            if result.position is not None:
                own = (f"patch-{key[0]}", len(layer))
                layer[own] = result.node(own)
            patches.append(TaskRef(own))
        covered = sum(volume(result.rect) for result in results)
        while len(patches) > _FAN_IN and covered > 2 * volume(block):
            groups = batched(patches, _FAN_IN, strict=False)
            patches = []
            for group in groups:
                own = (f"combine-{key[0]}", len(layer))
                layer[own] = Task(own, blocks.combine, self._rule, *group)
                patches.append(TaskRef(own))
        exact = self._rule.merge is Merge.RANGE and all(result.form is Form.PATCH for result in results)
        base = None if exact and covered == volume(block) else TaskRef(before)
        layer[key] = Task(key, blocks.assemble, self._rule, block, base, *patches)


def launches(name: str, work: Work, tasks: Sequence[Range], wirings: Sequence[Wiring]) -> Layer:
    """The launches that may write anything, with the pieces that they read."""
    shared = f"work-{name}"
    layer: Layer = {shared: DataNode(shared, work)}
    for task, items in enumerate(tasks):
        counts = [wiring.writes(task) for wiring in wirings]
        if not any(counts):
            continue
        key, needs, references = (name, task), [], []
        for number, wiring in enumerate(wirings):
            need, own = wiring.connect(task, key, sum(counts[:number]) if sum(counts) > 1 else None, layer)
            needs.append(need)
            references += own
        layer[key] = Task(key, launch, TaskRef(shared), items, tuple(needs), *references)
    return layer
