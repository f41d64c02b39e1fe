"""Split a form that is linear piece by piece into its linear cases.

A clamp, a ternary or a remainder that wraps once or twice is such a form. For reads it is enough, and far
cheaper, to *relax* a clamp into its argument plus a little slack.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from splitcl.language import limits
from splitcl.language.arithmetic import VAST
from splitcl.language.facts import Facts
from splitcl.language.forms import (
    ALWAYS,
    Atom,
    Bounds,
    Choice,
    Condition,
    Division,
    Form,
    Option,
    all_of,
    atoms_of,
    conjuncts,
    not_negative,
    proportion,
    substitute,
)
from splitcl.language.launch import Launch

_PERIODS = 3  # A division is split where its quotient has at most this many values.
_SLACK_SHARE = 8  # A choice is relaxed where the slack is at most its range over this.


class Case(NamedTuple):
    form: Form
    facts: Facts


class _Piece(NamedTuple):
    form: Form
    conditions: tuple[Condition, ...]

    def where(self, condition: Condition, atom: Atom, value: Form) -> _Piece:
        """The piece in which ``condition`` holds, so that ``atom`` is ``value``."""
        conditions = (*(substitute(each, atom, value) for each in self.conditions), condition)
        return _Piece(self.form.replace(atom, value), conditions)


class Splitter:
    """Holds the budget of one analysis. Once that is ``spent`` nothing is split."""

    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._steps = 0
        self._relaxed: dict[tuple[Atom, tuple[Condition, ...]], Option | None] = {}
        self.digits: dict[Atom, Atom] = {}  # Atoms that stand for a part of an id or a counter, with that.

    @property
    def spent(self) -> bool:
        return self._steps > limits.ANALYSIS_STEPS

    def cases(self, form: Form, conditions: Sequence[Condition], precise: bool) -> list[Case]:
        """Cases that together hold every value of the form. Unless ``precise``, they may hold more."""
        found: list[Case] = []
        pending = [_Piece(form, tuple(conditions))]
        budget = 4 * limits.CASES
        while pending:
            piece = pending.pop()
            facts = Facts(piece.conditions)
            self._steps += 1 + (len(facts.linear) + len(facts.open) + len(piece.form.terms)) // 8
            budget -= 1
            if not facts.possible:
                continue
            room = budget > 0 and not self.spent and len(found) + len(pending) < limits.CASES
            parts = next(self._splits(piece, facts, precise), None) if room else None
            if parts is None:
                found.append(Case(piece.form, facts))
            else:
                pending += parts
        return found

    def bounds(self, form: Form, conditions: Sequence[Condition]) -> Bounds | None:
        """The bounds of a form where the conditions hold, or None if they never do."""
        each = [case.facts.bounds(case.form) for case in self.cases(form, conditions, precise=True)]
        each = [(low, high) for low, high in each if low <= high]
        return (min(low for low, _ in each), max(high for _, high in each)) if each else None

    def _splits(self, piece: _Piece, facts: Facts, precise: bool) -> Iterator[list[_Piece]]:
        """Ways to split, the most useful first."""
        atoms = piece.form.atoms[::-1]
        if precise or any(map(_is_vast_without_data, atoms)):
            tested = [atom for condition in piece.conditions for atom in atoms_of(condition)]
            atoms += [atom for atom in tested if type(atom) is not Atom and not atom.cause]
        for atom in atoms:
            if isinstance(atom, Choice):
                relaxed = None if precise else self._relax(atom, facts)
                yield [
                    piece.where(condition, atom, value)
                    for condition, value in ([relaxed] if relaxed else atom.options)
                ]
            elif isinstance(atom, Division):
                if parts := (precise and self._into_digits(piece, atom)) or _without_quotient(piece, atom):
                    yield [parts]
                if options := _periods(atom, facts) or _by_dividend(atom, facts):
                    yield [piece.where(condition, atom, value) for condition, value in options]
        for choice in facts.open if precise else ():
            if not all(any(atom.cause for atom in atoms_of(each)) for each in choice.conditions):
                others = [each for each in facts.open if each is not choice]
                yield [_Piece(piece.form, (*facts.linear, *others, each)) for each in choice.conditions]

    def _into_digits(self, piece: _Piece, atom: Division) -> _Piece | None:
        """Make ``id / n`` and ``id % n`` ids of their own, so that a tile's rows and columns are exact."""
        whole, base = atom.dividend.terms[0][0], atom.divisor
        plain = (
            type(whole) is Atom and not whole.reason and whole.low == 0 and whole not in self._launch.units
        )
        present = [
            *piece.form.atoms,
            *(each for condition in piece.conditions for each in atoms_of(condition)),
        ]
        users = {each for each in present if whole in each.roots and each is not whole}
        divisions = [each for each in users if isinstance(each, Division) and each.divisor == base]
        if not plain or sum(each.dividend == Form.of(whole) for each in divisions) != len(users):
            return None
        upper, lower = Atom(0, whole.high // base), Atom(0, base - 1)
        self.digits[upper] = self.digits[lower] = self.digits.get(whole, whole)
        for division in divisions:
            piece = piece.where(ALWAYS, division, Form.of(lower if division.is_remainder else upper))
        value = Form.of(lower).plus(Form.of(upper), base)
        return piece.where(not_negative(Form(whole.high).minus(value)), whole, value)

    def _relax(self, atom: Choice, facts: Facts) -> Option | None:
        related = (each for each in facts.linear if all(other in atom.roots for other in each.atoms))
        key = atom, tuple(related)
        if key not in self._relaxed:
            self._relaxed[key] = self._with_slack(*key)
        return self._relaxed[key]

    def _with_slack(self, atom: Choice, conditions: Sequence[Condition]) -> Option | None:
        most = (atom.high - atom.low) // _SLACK_SHARE
        usual = _usual(Form.of(atom))
        for other, factor in usual.terms:  # A window's own offsets go into the slack, and so count once.
            if other not in self._launch.ids and (other.high - other.low) * abs(factor) <= most:
                usual = usual.replace(other, Form(0))
        slack = self.bounds(Form.of(atom).minus(usual), conditions)
        if slack is None or slack[1] - slack[0] > most:
            return None
        value = usual.plus(Form.of(Atom(*slack, "is clamped")))
        return _within(value, atom.low, atom.high), value


def _is_vast_without_data(atom: Atom) -> bool:
    """Such an atom mostly stands for an overflow that the conditions rule out."""
    return bool(atom.reason) and atom.high - atom.low >= VAST and not any(root.reason for root in atom.roots)


def _usual(form: Form, depth: int = 4) -> Form:
    """The form with each choice replaced by its option of the widest range."""
    for atom in form.atoms if depth else ():
        if isinstance(atom, Choice):
            widest = max(
                (value for _, value in atom.options), key=lambda value: value.bounds[1] - value.bounds[0]
            )
            form = form.replace(atom, _usual(widest, depth - 1))
    return form


def _within(form: Form, low: int, high: int) -> Condition:
    return all_of([not_negative(form.shifted(-low)), not_negative(Form(high).minus(form))])


def _without_quotient(piece: _Piece, atom: Division) -> _Piece | None:
    """Write ``i / n * n`` as ``i - i % n``, where a condition compares it with ``i``."""
    linear = [part for each in piece.conditions for part in conjuncts(each) if isinstance(part, Form)]
    dividend, divisor = atom.dividend, atom.divisor
    ratios = ((proportion(dict(each.terms), dict(dividend.terms)), each.factor(atom)) for each in linear)
    compared = any(times and factor == -times * divisor for times, factor in ratios)
    if atom.is_remainder or not compared or piece.form.factor(atom) % divisor or not piece.form.factor(atom):
        return None
    zero = dividend.minus(Form.of(Division(dividend, divisor, True))).plus(Form.of(atom), -divisor)

    def restated(form: Form) -> Form:
        return form.plus(zero, form.factor(atom) // divisor)

    parts = (part for each in piece.conditions for part in conjuncts(each))
    conditions = (not_negative(restated(part)) if isinstance(part, Form) else part for part in parts)
    return _Piece(restated(piece.form), tuple(conditions))


def _periods(atom: Division, facts: Facts) -> list[Option]:
    dividend, divisor = atom.dividend, atom.divisor
    first, last = (end // divisor for end in facts.bounds(dividend))
    if last - first >= _PERIODS:
        return []
    return [
        (
            _within(dividend, period * divisor, (period + 1) * divisor - 1),
            dividend.shifted(-period * divisor) if atom.is_remainder else Form(period),
        )
        for period in range(first, last + 1)
    ]


def _by_dividend(atom: Division, facts: Facts) -> list[Option]:
    """A quotient or a wrap-around, for each case of a choice or a wrap-around within its dividend."""
    if atom.cause or (atom.is_remainder and not _wraps(atom)):
        return []
    for inner in atom.dividend.atoms:
        options = _periods(inner, facts) if isinstance(inner, Division) and _wraps(inner) else []
        if found := inner.options if isinstance(inner, Choice) else options:
            return [(test, _redivided(atom, atom.dividend.replace(inner, value))) for test, value in found]
    return []


def _wraps(atom: Division) -> bool:
    return atom.is_remainder and atom.divisor >= VAST


def _redivided(atom: Division, dividend: Form) -> Form:
    if dividend.terms:
        return Form.of(Division(dividend, atom.divisor, atom.is_remainder))
    return Form(divmod(dividend.constant, atom.divisor)[atom.is_remainder])
