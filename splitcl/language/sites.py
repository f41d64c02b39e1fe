"""The accesses to one array, in one launch, as linear cases.

Accesses that differ by a constant alone, as a stencil's do, are one site and are solved once.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from splitcl.language import flow, terms
from splitcl.language.arithmetic import VAST
from splitcl.language.cases import Case
from splitcl.language.evaluation import Evaluator
from splitcl.language.forms import Atom, Condition, Form, Terms, all_of, not_negative
from splitcl.language.loops import Loop
from splitcl.language.machine import Access, Extent
from splitcl.language.ranges import NOTHING, Range, Ranges
from splitcl.language.types import LONG

_NOTEWORTHY = 64  # Data that moves an index further than this is worth a note.


class Site(NamedTuple):
    """The bytes that ``may`` be touched and those that are ``sure``, from each address of a case."""

    case: Case | None  # None where the addresses are unknown.
    may: Ranges
    sure: Ranges
    note: str | None


class _Key(NamedTuple):
    address: Terms
    path: flow.Path
    loop: Loop | None


def lost_site(line: int) -> Site:
    """The site of an access that is past the limits of the analysis."""
    return Site(None, NOTHING, NOTHING, f"line {line}: the kernel is too intricate to follow")


def sites(accesses: Iterable[Access], evaluator: Evaluator, precise: bool) -> list[Site]:
    """Writes are worth ``precise`` sites, which keep chunks apart and show what is surely written."""
    paths: dict[tuple[Form, Extent, Loop | None], list[Access]] = {}
    for access in accesses:
        address = evaluator.arithmetic.wrap(evaluator.loose(access.offset), LONG)
        paths.setdefault((address, access.extent, access.loop), []).append(access)
    groups: dict[_Key, tuple[list[Range], list[Range], int]] = {}
    for (address, extent, loop), same in paths.items():
        for path in flow.simplify([access.path for access in same]):
            may, sure, _ = groups.setdefault(_Key(address.terms, path, loop), ([], [], same[0].line))
            may.append((address.constant, address.constant + extent.width))
            sure += [(address.constant + start, address.constant + stop) for start, stop in extent.sure]
    return [
        site
        for key, (may, sure, line) in groups.items()
        for site in _solve(key, Ranges(may), Ranges(sure), line, evaluator, precise)
    ]


def _solve(
    key: _Key, may: Ranges, sure: Ranges, line: int, evaluator: Evaluator, precise: bool
) -> Iterator[Site]:
    if evaluator.splitter.spent:
        yield lost_site(line)
        return
    conditions: list[Condition] = [evaluator.condition(term) for term in key.path]
    held, free, loop = set(terms.conjuncts(key.path)), set(evaluator.launch.ids), key.loop
    first_only: list[Condition] = []  # Of a loop that may be left at any time, only the start is sure.
    while loop:
        needed, enough = evaluator.reached(loop, held)
        counter = evaluator.counter(loop)
        conditions += needed
        first_only += [] if enough else [not_negative(Form.of(counter).times(-1))]
        free.add(counter)
        loop = loop.parent
    splitter, address = evaluator.splitter, Form(0, key.address)
    for case in splitter.cases(address, [all_of(conditions)], precise):
        note, lost = _doubt(case, line)
        is_sure = not first_only and _is_enumerated(case, free, splitter.digits)
        yield Site(None if lost else case, may, sure if is_sure and not lost else NOTHING, note)
    if first_only and precise:
        for case in splitter.cases(address, [all_of(conditions + first_only)], precise):
            if _is_enumerated(case, free, splitter.digits):
                yield Site(case, NOTHING, sure, None)


def _is_enumerated(case: Case, free: set[Atom], digits: dict[Atom, Atom]) -> bool:
    """Whether the launch runs through every solution of the case's facts."""
    facts = case.facts
    atoms = [
        *case.form.atoms,
        *facts.ranges,
        *(atom for terms, _ in facts.binding_sums for atom, _ in terms),
    ]
    return not facts.open and all(digits.get(atom, atom) in free for atom in atoms)


def _doubt(case: Case, line: int) -> tuple[str | None, bool]:
    """Why an address is not known well, and whether it is not known at all."""
    note, widest = None, _NOTEWORTHY
    for atom in case.form.atoms:
        low, high = case.facts.range(atom)
        if high - low > widest and (cause := atom.cause or _overflow(high - low)):
            note, widest = f"line {line}: the index {cause}", high - low
    low, high = case.facts.bounds(case.form)
    return note, widest >= VAST - 1 and high - low >= VAST - 1


def _overflow(spread: int) -> str:
    return "has no bound that can be shown" if spread >= 1 << 56 else ""
