"""Loops in closed form, so that no trip count is ever walked through.

A loop's body is executed once. Each variable that it may change starts as a ``head`` term, the value at
the top of some iteration. When the body has shown what becomes of it, the head is redefined in place:

* ``start + step * counter`` if each iteration adds the same step;
* ``drift(start, step)`` if each adds something, but not always the same;
* ``head(start, next)`` otherwise.

``counter`` numbers the iterations from 0, and ``trips`` is its last value.
"""

from collections.abc import Iterable
from enum import IntEnum

from splitcl.language import terms
from splitcl.language.terms import Term
from splitcl.language.types import BOOL, ULONG
from splitcl.language.values import BASE

_COMPARING = ("less", "equal", "not", "convert")


class _Change(IntEnum):
    """How a term changes from one iteration to the next."""

    NEVER = 0
    WITH_COUNTER = 1
    ANYHOW = 2


class Loop:
    """``entry`` holds the conditions that lead to it, and ``again`` those for another iteration to follow.

    ``regular`` is the part of it that depends on the iteration through the counter alone.
    """

    def __init__(self, parent: Loop | None, entry: tuple[Term, ...]) -> None:
        self.parent, self.entry = parent, entry
        self.is_geometric = False  # Whether it halves or doubles a variable, and so is likely short.
        self.counter = Term("counter", ULONG, (), self)
        self.trips = Term("trips", ULONG, (), self)
        self.again: tuple[Term, ...] = ()
        self.regular: tuple[Term, ...] = ()
        self._finals = {self.counter: self.trips}
        self._changes: dict[tuple[Term, frozenset[Loop]], _Change] = {}

    def head(self, start: Term) -> Term:
        """A variable's value at the top of an iteration."""
        return Term("head", start.type, (start,), self)

    def close(self, again: Iterable[Term], successors: dict[Term, Term]) -> None:
        """Define each head, given its value at the end of the body."""
        changed = {head: after for head, after in successors.items() if after is not head}
        for head in successors.keys() - changed.keys():
            head.op, head.data = "convert", None
        steps = {head: _difference(after, head, {}) for head, after in changed.items()}
        steady = {head for head, step in steps.items() if step and self._change(step) is _Change.NEVER}
        for head, step in steps.items():
            (start,) = head.args
            if step is None:
                head.args = (start, changed[head])
            elif head in steady:
                head.op, head.args, head.data = "+", (start, _times(step, self.counter)), None
            else:
                head.op, head.args = "drift", (start, step)
        self._changes.clear()
        self.again = tuple(terms.conjuncts(again))
        tested = terms.reachable(self.again, lambda term: term.args if term.op in _COMPARING else ())
        self.is_geometric = any(
            changed[head].op in ("*", "/", "<<", ">>") for head in tested & changed.keys()
        )
        self.regular = tuple(term for term in self.again if self._change(term) is not _Change.ANYHOW)

    def final(self, value: Term) -> Term:
        """A ``value`` where the loop is left: with ``trips`` for the counter, which an outer loop can follow."""
        done, pending = self._finals, [value]
        while pending:
            term = pending.pop()
            if term.serial < self.counter.serial or term.op in ("head", "drift"):
                done[term] = term
            elif term not in done:
                if missing := [each for each in term.args if each not in done]:
                    pending += term, *missing
                else:
                    done[term] = terms.rebuilt(term, tuple(done[each] for each in term.args))
        return done[value]

    def _change(self, term: Term, finished: frozenset[Loop] = frozenset()) -> _Change:
        """``finished`` holds the inner loops whose whole run is meant, so that their counters do not vary."""
        if term.serial < self.counter.serial:
            return _Change.NEVER
        if term.op == "counter":
            own = _Change.WITH_COUNTER if term.data is self else _Change.ANYHOW
            return _Change.NEVER if term.data in finished else own
        if term.op in ("unknown", "head", "drift"):
            return _Change.ANYHOW
        if (term, finished) not in self._changes:
            inputs, inner = (
                (term.data.again, finished | {term.data}) if term.op == "trips" else (term.args, finished)
            )
            changes = [self._change(each, inner) for each in inputs]
            self._changes[term, finished] = max(changes, default=_Change.NEVER)
        return self._changes[term, finished]


def _times(step: Term, count: Term) -> Term:
    return terms.arithmetic("*", terms.convert(count, step.type), step)


def _difference(term: Term, head: Term, known: dict[Term, Term | None]) -> Term | None:
    """``term - head`` in the head's type, if ``term`` is the head with things added to it."""
    if head.type in (BASE, BOOL) or term.serial < head.serial or term.type.size < head.type.size:
        return None
    if term is head:
        return terms.const(0, head.type)
    if term not in known:
        known[term] = _added(term, head, known)
    return known[term]


def _added(term: Term, head: Term, known: dict[Term, Term | None]) -> Term | None:
    if term.op == "convert":
        return _difference(term.args[0], head, known)
    if term.op == "select":
        yes, no = (_difference(arm, head, known) for arm in term.args[1:])
        return yes and no and terms.select(term.args[0], yes, no)
    if term.op == "drift":
        inner = _difference(term.args[0], head, known)
        moved = terms.convert(terms.arithmetic("-", term, term.args[0]), head.type)
        return inner and terms.arithmetic("+", inner, moved)
    if term.op in ("+", "-"):
        for own, other in (term.args, term.args[::-1]) if term.op == "+" else (term.args,):
            if inner := _difference(own, head, known):
                return terms.arithmetic(term.op, inner, terms.convert(other, head.type))
    return None
