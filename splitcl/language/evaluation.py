"""Turn a kernel's terms into forms, for one launch.

``+``, ``-`` and ``*`` commute with wrap-around, so a term's *loose* form need only have the right low bits.
It is wrapped into its type, to its *exact* form, where a comparison, a division or a widening looks at it.

The range of a loop's counter is first guessed, as if nothing wrapped, and then proved: with the counter
in that range, the last iteration must be unable to start another.
"""

import copy
from itertools import islice

from splitcl.language import forms, limits, terms
from splitcl.language.arithmetic import Arithmetic
from splitcl.language.cases import Splitter
from splitcl.language.forms import Atom, Bounds, Condition, Form, all_of, any_of, not_negative
from splitcl.language.launch import Launch
from splitcl.language.loops import Loop
from splitcl.language.terms import Term

ENDLESS = 1 << 64
_FEW_TRIPS = 32
_VARIES = "changes irregularly in a loop"
_TANGLED = "depends on a condition too long to follow"


class Evaluator:
    def __init__(self, launch: Launch, splitter: Splitter) -> None:
        self.launch, self.splitter = launch, splitter
        self.arithmetic = Arithmetic()
        self._loose: dict[Term, Form] = {}
        self._conditions: dict[tuple[Term, bool], Condition] = {}
        self._counters: dict[Loop, Atom] = {}
        self._guessed: frozenset[Atom] = (
            frozenset()
        )  # The counters that are taken never to cause wrap-around.
        self._bounding = False  # Whether a head is being bounded, so that no other is.

    def _fork(self) -> Evaluator:
        """A copy, on which an assumption can be tried."""
        fork = copy.copy(self)
        fork._loose, fork._conditions = dict(self._loose), dict(self._conditions)
        fork._counters = dict(self._counters)
        return fork

    def exact(self, term: Term) -> Form:
        form = self.loose(term)
        if self._guessed and any(atom.roots & self._guessed for atom in form.atoms):
            return form
        return self.arithmetic.wrap(form, term.type)

    def loose(self, term: Term) -> Form:
        form = self._loose.get(term)
        if form is None:
            form = self._loose[term] = self._compute(term)
        return form

    def _compute(self, term: Term) -> Form:
        match term.op:
            case "const":
                return _smallest(Form(term.data), term)
            case "+" | "-":
                total = self.loose(term.args[0]).plus(self.loose(term.args[1]), 1 if term.op == "+" else -1)
                return _smallest(self.arithmetic.recombine(total), term)
            case "*":
                return _smallest(
                    self.arithmetic.multiply(self.loose(term.args[0]), self.loose(term.args[1])), term
                )
            case "convert":
                widens = term.type.size > term.args[0].type.size
                return self.exact(term.args[0]) if widens else self.loose(term.args[0])
            case "item":
                return self.launch.item(*term.data)
            case "scalar":
                return Form(self.launch.scalar(term.data[0], term.data[1], term.type))
            case "present":
                return Form(int(self.launch.buffers[term.data] is not None))
            case "unknown":
                return Form.of(Atom(*term.data))
            case "select":
                arms = (
                    (self.condition(term.args[0], side), arm)
                    for side, arm in zip((True, False), term.args[1:], strict=True)
                )
                return self.arithmetic.choose(
                    [(test, self.loose(arm)) for test, arm in arms if test != forms.NEVER]
                )
            case "counter":
                return Form.of(self.counter(term.data))
            case "trips":
                return self._trips(term.data)
            case "drift" | "head":
                return self._irregular(term)
        return self._operate(term)

    def _operate(self, term: Term) -> Form:
        type_, right = term.type, self.exact(term.args[1])
        if term.op == "<<" and not right.terms:
            return _smallest(self.loose(term.args[0]).times(1 << right.constant % (8 * type_.size)), term)
        if term.op == "&" and not right.terms and term.args[0].op != "const":
            # A mask looks at no more than the low bits, so nothing has to be wrapped for a small one.
            mask = _smallest(right, term)
            left = self.loose(term.args[0]) if mask.constant >= 0 else self.exact(term.args[0])
            return self.arithmetic.operate("&", left, mask, type_)
        left = self.exact(term.args[0])
        number = (
            None if left.terms or right.terms else terms.fold(term.op, left.constant, right.constant, type_)
        )
        if number is not None:
            return Form(number)
        if term.op == "<<":
            return self.arithmetic.blur("<<", [left, right], (type_.low, type_.high))
        return self.arithmetic.operate(term.op, left, right, type_)

    def condition(self, term: Term, holds: bool = True) -> Condition:
        """The condition that ``term`` is true, or that it is false."""
        if term.op == "not":
            return self.condition(term.args[0], not holds)
        if (term, holds) not in self._conditions:
            condition = self._decide(term, holds)
            if next(islice(forms.atoms_of(condition), limits.CONDITION_TERMS, None), None):
                truth = self._loose.setdefault(term, Form.of(Atom(0, 1, _TANGLED, [_ANYTHING])))
                condition = truth.shifted(-1) if holds else truth.times(-1)
            self._conditions[term, holds] = condition
        return self._conditions[term, holds]

    def _decide(self, term: Term, holds: bool) -> Condition:
        if term.op in ("all", "any"):
            parts = [self.condition(each, holds) for each in term.args]
            return all_of(parts) if (term.op == "all") == holds else any_of(parts)
        if term.op == "either":
            test, yes, no = term.args
            sides = ((True, yes), (False, no))
            return any_of(
                all_of([self.condition(test, side), self.condition(arm, holds)]) for side, arm in sides
            )
        gap = self._gap(term)
        if term.op == "less":
            return not_negative(gap.shifted(-1) if holds else gap.times(-1))
        if holds:
            return all_of([not_negative(gap), not_negative(gap.times(-1))])
        return any_of([not_negative(gap.shifted(-1)), not_negative(gap.times(-1).shifted(-1))])

    def _gap(self, comparison: Term) -> Form:
        return self.arithmetic.recombine(self.exact(comparison.args[1]).minus(self.exact(comparison.args[0])))

    def counter(self, loop: Loop) -> Atom:
        """The number of an iteration. Its last value is that of the iteration that leaves the loop."""
        if loop not in self._counters and self.splitter.spent:
            self._counters[loop] = Atom(0, ENDLESS)
        if loop not in self._counters:
            if loop.parent:
                self.counter(loop.parent)
            guess, endless = self._fork(), Atom(0, ENDLESS)
            guess._guessed |= {endless}
            last = guess._last_iteration(loop, endless)
            proof = self._fork()
            if last < ENDLESS and proof._last_iteration(loop, Atom(0, last)) <= last:
                self._loose, self._conditions, self._counters = (
                    proof._loose,
                    proof._conditions,
                    proof._counters,
                )
            else:
                self._counters[loop] = Atom(0, ENDLESS)
        return self._counters[loop]

    def most_trips(self, loop: Loop) -> int:
        """The most iterations that a work-item may make, where it enters the loop."""
        counter = self.counter(loop)
        if counter.high <= _FEW_TRIPS or not loop.entry or self.splitter.spent:
            return counter.high
        bounds = self.splitter.bounds(
            Form.of(counter), [self.condition(each) for each in loop.entry + loop.regular]
        )
        return min(counter.high, bounds[1] + 1) if bounds else 0

    def _last_iteration(self, loop: Loop, counter: Atom) -> int:
        """The last iteration that those in the range of ``counter`` can start."""
        self._counters[loop] = counter
        for term in loop.regular:
            self._order_inequality(term, counter)
        bounds = self.splitter.bounds(Form.of(counter), [self.condition(term) for term in loop.regular])
        return bounds[1] + 1 if bounds else 0

    def _order_inequality(self, term: Term, counter: Atom) -> None:
        """Read ``i != n`` as ``i < n``, where ``i`` starts at or below ``n`` and cannot step over it."""
        if term.op != "not" or term.args[0].op != "equal":
            return
        gap = self._gap(term.args[0])
        gap = gap.times(-1) if gap.factor(counter) > 0 else gap
        step, start = -gap.factor(counter), gap.replace(counter, Form(0))
        exact_steps = step and all(
            number % step == 0 for number in (start.constant, *dict(start.terms).values())
        )
        if exact_steps and start.bounds[0] >= 0 and _is_linear(gap, counter):
            self._conditions[term.args[0], False] = not_negative(gap.shifted(-1))
            self._conditions[term.args[0], True] = not_negative(gap.times(-1))

    def _trips(self, loop: Loop) -> Form:
        counter = self.counter(loop)
        tests = forms.conjuncts(all_of(self.condition(term) for term in loop.regular))
        falling = [
            each
            for each in tests
            if isinstance(each, Form) and each.factor(counter) < 0 and _is_linear(each, counter)
        ]
        if loop.regular != loop.again or len(falling) != len(tests) or not tests:
            return Form.of(Atom(0, counter.high, _VARIES, [_ANYTHING])) if counter.high else Form(0)
        trips = Form(counter.high)
        for limit in falling:
            passed = self.arithmetic.divide(limit.replace(counter, Form(0)), -limit.factor(counter))[0]
            trips = self.arithmetic.extreme("min", trips, passed.shifted(1))
        return self.arithmetic.extreme("max", trips, Form(0))

    def _irregular(self, term: Term) -> Form:
        """A variable that is no linear function of the counter. At best its bounds can be shown."""
        whole, counter = (term.type.low, term.type.high), self.counter(term.data)
        if self._bounding or self._guessed or self.splitter.spent:
            return _varying(whole)
        if term.op == "drift" and counter.high < ENDLESS:
            return self._drifted(term, self._assuming(term, whole).loose(term.args[1]), counter)
        start = low, high = self.exact(term.args[0]).bounds
        floor, first = min(low, 0), self._next_within(term, start, start)
        for guess in dict.fromkeys((first, (floor, high), (low, whole[1]), (floor, whole[1]))):
            least, most = self._next_within(term, guess, start)
            if whole[0] <= guess[0] <= least and most <= guess[1] <= whole[1]:
                return _varying((least, most))
        return _varying(whole)

    def _drifted(self, term: Term, step: Form, counter: Atom) -> Form:
        """The start, plus as many steps as have been taken, each within its bounds."""
        unit = forms.grain(step) or 1
        total = self.loose(term.args[0])
        for sign, longest in zip((-1, 1), step.bounds, strict=True):
            most = Form.of(counter).times(max(sign * longest // unit, 0))
            total = total.plus(self.arithmetic.extreme("min", _varying(most.bounds), most), sign * unit)
        return total

    def _assuming(self, head: Term, bounds: Bounds) -> Evaluator:
        fork = self._fork()
        fork._bounding, fork._loose[head] = True, _varying(bounds)
        return fork

    def _next_within(self, head: Term, bounds: Bounds, start: Bounds) -> Bounds:
        """What holds a variable's ``start``, and its value in each iteration after one within ``bounds``."""
        fork = self._assuming(head, bounds)
        after = fork.loose(head.args[1]).plus(fork.loose(head), int(head.op == "drift"))
        low, high = self.splitter.bounds(after, [fork.condition(each) for each in head.data.again]) or start
        return min(low, start[0]), max(high, start[1])

    def reached(self, loop: Loop, held: set[Term]) -> tuple[list[Condition], bool]:
        """What is true of each iteration that is reached, beyond the conditions ``held`` in it.

        Also tells whether each iteration of which all that is true is reached.
        """
        counter = self.counter(loop)
        is_first = not_negative(Form.of(counter).times(-1))
        needed, enough = [], loop.regular == loop.again
        for term in loop.regular:
            for part in forms.conjuncts(self.condition(term)):
                if not _is_linear(part, counter):
                    enough = False
                    continue
                enough &= not isinstance(part, Form) or part.factor(counter) <= 0
                if term not in held:
                    before = forms.substitute(part, counter, Form.of(counter).shifted(-1))
                    at_first = forms.substitute(part, counter, Form(-1))
                    needed.append(before if at_first == forms.ALWAYS else any_of([is_first, before]))
        return needed, enough


_ANYTHING = Atom(0, 0, _VARIES)  # The root of what depends on counters in a way that is not recorded.


def _varying(bounds: Bounds) -> Form:
    return Form.of(Atom(*bounds, _VARIES))


def _is_linear(condition: Condition, counter: Atom) -> bool:
    """Whether a condition holds the counter only as a term of one plain inequality, if at all."""
    direct = counter if isinstance(condition, Form) else None
    return all(
        atom is direct or atom.roots.isdisjoint((counter, _ANYTHING)) for atom in forms.atoms_of(condition)
    )


def _smallest(form: Form, term: Term) -> Form:
    """A loose form with its numbers nearest to zero, so that ``i + 0xffffffff`` is ``i - 1``."""
    half = 1 << 8 * term.type.size - 1
    if -half <= form.constant < half and all(-half <= factor < half for _, factor in form.terms):
        return form
    factors = {atom: (factor + half) % (2 * half) - half for atom, factor in form.terms}
    return Form.collect((form.constant + half) % (2 * half) - half, factors)
