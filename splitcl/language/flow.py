"""Where execution is: the conditions that lead there, and the variables' values.

Paths are exact. A condition on data is a condition on an unknown, so any two live paths exclude each other.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from splitcl.language import terms
from splitcl.language.terms import Term
from splitcl.language.types import BOOL, Type

Path = tuple[Term, ...]
Leaves = tuple[Term, ...]


@dataclass(eq=False)
class Variable:
    """A private variable whose address is at most lent."""

    type: Type


@dataclass
class State:
    path: Path
    variables: dict[Variable, Leaves]

    @property
    def dead(self) -> bool:
        """Whether execution never gets here."""
        return self.path[-1:] == (terms.FALSE,)

    def where(self, condition: Term) -> State:
        """A copy, for the executions in which ``condition`` holds."""
        path = self.path if condition is terms.TRUE or self.dead else (*self.path, condition)
        return State(path, dict(self.variables))


def simplify(paths: Sequence[Path]) -> list[Path]:
    """The same executions in as few paths as can be found."""
    paired = _paired(paths)
    if len(paired) == 1:
        return paired
    unjoined = [(*path[:-1], *tail) for path in paired for tail in (path and path[-1].data) or [path[-1:]]]
    return min(paired, _paired(unjoined), key=len)


def _paired(paths: Iterable[Path]) -> list[Path]:
    """Two paths that end in opposite conditions become their stem."""
    kept: dict[Path, None] = {}
    for path in paths:
        while path and (sibling := (*path[:-1], terms.negate(path[-1]))) in kept:
            del kept[sibling]
            path = path[:-1]
        kept[path] = None
    return list(kept)


def join(states: Sequence[State]) -> State:
    """The state in which several meet."""
    live = [state for state in states if not state.dead]
    if len(live) <= 1:
        return (live or states)[0]
    stem = _stem([state.path for state in live])
    variables = live[-1].variables
    for state in reversed(live[:-1]):
        condition = terms.all_of(state.path[stem:])
        variables = {
            variable: _select(condition, own, leaves)
            for variable, leaves in variables.items()
            if (own := state.variables.get(variable)) is not None
        }
    tails = [path[stem:] for path in simplify([state.path for state in live])]
    if len(tails) == 1:
        return State((*live[0].path[:stem], *tails[0]), variables)
    either = Term("any", BOOL, tuple(map(terms.all_of, tails)), tails)  # It remembers the paths it joins.
    return State(live[0].path[:stem], variables).where(either)


def _stem(paths: Sequence[Path]) -> int:
    """How many conditions all the paths start with."""
    for length, column in enumerate(zip(*paths, strict=False)):
        if column.count(column[0]) != len(column):
            return length
    return min(map(len, paths))


def _select(condition: Term, yes: Leaves, no: Leaves) -> Leaves:
    return yes if yes is no else tuple(terms.select(condition, *pair) for pair in zip(yes, no, strict=True))
