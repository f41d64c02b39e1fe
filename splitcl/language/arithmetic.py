"""Operations on forms. What is not linear becomes an atom, and the same operands give the same atom."""

from collections.abc import Callable, Hashable, Sequence

from splitcl.language.facts import Facts
from splitcl.language.forms import (
    ALWAYS,
    NEVER,
    Atom,
    Bounds,
    Choice,
    Division,
    Form,
    Option,
    all_of,
    any_of,
    not_negative,
    proportion,
)
from splitcl.language.types import Scalar

VAST = 1 << 31  # An integer with this many possible values is as good as unknown.


class Arithmetic:
    def __init__(self) -> None:
        self._atoms: dict[Hashable, Atom] = {}
        self._extremes: dict[tuple[str, Form, Form], Form] = {}

    def _atom(self, key: Hashable, make: Callable[[], Atom]) -> Form:
        if key not in self._atoms:
            self._atoms[key] = make()
        atom = self._atoms[key]
        return Form.of(atom) if atom.low < atom.high else Form(atom.low)

    def blur(self, operation: Hashable, operands: Sequence[Form], bounds: Bounds) -> Form:
        """A function of the operands of which only the bounds are known."""
        inputs = [atom for operand in operands for atom in operand.atoms]
        reason = "is not linear in the ids"
        return self._atom((operation, *operands, bounds), lambda: Atom(*bounds, reason, inputs))

    def wrap(self, form: Form, type_: Scalar) -> Form:
        """The value of ``type_`` that has the low bits of ``form``."""
        low, high = form.bounds
        if type_.low <= low and high <= type_.high:
            return form
        if any(atom.high - atom.low >= VAST and atom.cause for atom in form.atoms):
            return self.blur("wrap", [form], (type_.low, type_.high))
        return self.divide(form.shifted(-type_.low), 1 << 8 * type_.size)[1].shifted(type_.low)

    def divide(self, form: Form, divisor: int) -> tuple[Form, Form]:
        """The quotient, rounded down, and the remainder."""
        whole = Form(
            0, tuple((atom, factor // divisor) for atom, factor in form.terms if factor % divisor == 0)
        )
        rest = form.plus(whole, -divisor)
        periods = rest.constant // divisor
        whole, rest = whole.shifted(periods), rest.shifted(-periods * divisor)
        low, high = rest.bounds
        if low // divisor == high // divisor:
            return whole.shifted(low // divisor), rest.shifted(-(low // divisor) * divisor)
        remainder = self._atom(("%", rest, divisor), lambda: Division(rest, divisor, True))
        inner = rest.terms[0][0]
        if rest == Form.of(inner) and isinstance(inner, Division) and not inner.is_remainder:
            return whole.plus(self.divide(inner.dividend, inner.divisor * divisor)[0]), remainder
        return whole.plus(self._atom(("/", rest, divisor), lambda: Division(rest, divisor, False))), remainder

    def recombine(self, form: Form) -> Form:
        """Write ``i / w * w + i % w`` as ``i``, ``i - i / w * w`` as ``i % w``, and the like."""
        for atom, factor in reversed(form.terms):
            if isinstance(atom, Division):
                quotient, remainder = self.divide(atom.dividend, atom.divisor)
                zero = atom.dividend.plus(quotient, -atom.divisor).minus(remainder)
                factors = dict(form.terms)
                if atom.is_remainder and proportion(factors, dict(quotient.terms)) == factor * atom.divisor:
                    return self.recombine(form.plus(zero, factor))
                times = proportion(factors, dict(atom.dividend.terms))
                if times and (atom.is_remainder or factor == -times * atom.divisor) and atom.divisor < VAST:
                    return self.recombine(form.plus(zero, -times))
        return form

    def choose(self, options: Sequence[Option], kind: str = "") -> Form:
        """The form of the option whose condition holds. One always does."""
        live = [(option, Facts([option[0]])) for option in options if option[0] != NEVER]
        live = [(option, facts) for option, facts in live if facts.possible] or live
        forms = {option[1] for option, _ in live}
        certain = [form for (condition, form), _ in live if condition == ALWAYS]
        if certain or len(forms) == 1:
            return certain[0] if certain else forms.pop()
        lows, highs = zip(*(facts.bounds(option[1]) for option, facts in live), strict=True)
        kept = tuple(option for option, _ in live)
        return self._atom((kind, kept), lambda: Choice(kept, (min(lows), max(highs)), kind))

    def extreme(self, kind: str, left: Form, right: Form) -> Form:
        """``min`` or ``max``. An unrolled stencil asks for the same ones over and over."""
        if (kind, left, right) not in self._extremes:
            self._extremes[kind, left, right] = self._extreme(kind, left, right)
        return self._extremes[kind, left, right]

    def _extreme(self, kind: str, left: Form, right: Form) -> Form:
        lead = left.minus(right) if kind == "max" else right.minus(left)
        if lead.bounds[1] <= 0:
            return right
        return self.choose([(not_negative(lead), left), (not_negative(_below(lead)), right)], kind)

    def multiply(self, left: Form, right: Form) -> Form:
        if not left.terms or not right.terms:
            return left.times(right.constant) if left.terms else right.times(left.constant)
        corners = [one * other for one in left.bounds for other in right.bounds]
        fits = max(corners) - min(corners) < 1 << 64  # If not, the product's low 64 bits will do.
        return self.blur("*", [left, right], (min(corners), max(corners)) if fits else (0, (1 << 64) - 1))

    def operate(self, op: str, left: Form, right: Form, type_: Scalar) -> Form:
        """Any operator of C but ``+``, ``-``, ``*`` and ``<<``, on exact values."""
        if op in ("min", "max"):
            return self.extreme(op, left, right)
        if op == "mul24":
            return self._multiply_24(left, right, type_)
        if op == ">>":
            if not right.terms:
                return self.divide(left, 1 << right.constant % (8 * type_.size))[0]
            return self.blur(op, [left, right], (min(left.bounds[0], 0), max(left.bounds[1], 0)))
        if op in ("/", "%"):
            return self._truncating(op, left, right, type_)
        if known := self._bitwise(op, left, right) or self._bitwise(op, right, left):
            return known
        if op == "&" and (tops := [high for low, high in (left.bounds, right.bounds) if low >= 0]):
            return self.blur(op, [left, right], (0, min(tops)))
        if min(left.bounds[0], right.bounds[0]) >= 0:
            return self.blur(
                op, [left, right], (0, (1 << max(left.bounds[1], right.bounds[1]).bit_length()) - 1)
            )
        return self.blur(op, [left, right], (type_.low, type_.high))

    def _multiply_24(self, left: Form, right: Form, type_: Scalar) -> Form:
        """The product where both operands fit in 24 bits. Elsewhere it is up to the device."""
        limit = 1 << 24 - type_.signed
        room = [end for each in (left, right) for end in (each.shifted(limit), _below(each.shifted(-limit)))]
        fits, beyond = all_of(map(not_negative, room)), any_of(not_negative(_below(end)) for end in room)
        unknown = self.blur("mul24", [left, right], (type_.low, type_.high))
        if any(atom.cause for atom in left.atoms + right.atoms) and fits != ALWAYS:
            return unknown
        return self.choose([(fits, self.multiply(left, right)), (beyond, unknown)])

    def _truncating(self, op: str, left: Form, right: Form, type_: Scalar) -> Form:
        """C's division, which rounds toward zero."""
        if right.terms or right.constant == 0:
            (low, high), (least, most) = left.bounds, right.bounds
            top = max(-low, high) if op == "/" else min(max(-low, high), max(-least, most, 1) - 1)
            bounds = (0 if low >= 0 and (op == "%" or least >= 0) else -top, top)
            return self.blur(op, [left, right], bounds if right.terms else (type_.low, type_.high))
        sign = -1 if op == "/" and right.constant < 0 else 1
        options = [
            (condition, self.divide(left.times(side), abs(right.constant))[op == "%"].times(side * sign))
            for side, condition in ((1, not_negative(left)), (-1, not_negative(_below(left))))
            if condition != NEVER
        ]
        return self.choose(options)

    def _bitwise(self, op: str, left: Form, right: Form) -> Form | None:
        low, high = right.bounds
        if op != "&" and low >= 0:
            step = 1 << high.bit_length()
            quotient, remainder = self.divide(left, step)
            if remainder == Form(0):
                return left.plus(right)
            if left.bounds[1] > step:  # Only the low bits change.
                return quotient.times(step).plus(self.blur(op, [remainder, right], (0, step - 1)))
        if op != "&" or right.terms:
            return None
        if low == 0:
            return right
        lowest = low & -low
        above = low + lowest  # For one run of set bits, the bit above it, or 0 if the run never ends.
        if above & (above - 1):
            return None
        return self.divide(self.divide(left, above)[1] if above else left, lowest)[0].times(lowest)


def _below(form: Form) -> Form:
    """The form that is not negative exactly where ``form`` is negative."""
    return form.times(-1).shifted(-1)
