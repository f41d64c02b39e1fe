"""Integer literals, and the constant expressions of ``#if`` and of attributes."""

import codecs
import re
from collections.abc import Sequence
from functools import lru_cache

from splitcl.language import terms, values
from splitcl.language.limits import Unreadable
from splitcl.language.types import INT, LONG, UINT, ULONG, Scalar
from splitcl.language.values import Value

_INTEGER = re.compile(r"(0x[0-9a-f]{1,32}|0b[01]{1,64}|0[0-7]{0,32}|[1-9][0-9]{0,20})(u?l{0,2}|l{1,2}u)")
_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {operator: level for level, row in enumerate(_LEVELS) for operator in row.split()}


@lru_cache(maxsize=1024)
def integer_literal(text: str, candidates: tuple[Scalar, ...] = (INT, UINT, LONG, ULONG)) -> Value | None:
    """The value of an integer or character literal, in the first candidate type that C allows it."""
    if text[0] == "'" and text.isascii():
        character = codecs.decode(text[1:-1], "unicode_escape")
        if len(character) != 1:
            return None
        return values.constant(ord(character) - 256 * (ord(character) > 127), candidates[0])
    found = _INTEGER.fullmatch(text.lower())
    if not found:
        return None
    digits, suffix = found.groups()
    number = int(digits, 8 if digits[0] == "0" and digits.isdigit() else 0)
    for type_ in candidates:
        allowed = "u" not in suffix if type_.signed else "u" in suffix or digits[0] == "0" or type_ is ULONG
        if allowed and number <= type_.high and ("l" not in suffix or type_.size == 8):
            return values.constant(number, type_)
    return None


def evaluate(words: Sequence[str], line: int) -> int:
    """The value of an expression of literals, in the preprocessor's 64-bit arithmetic."""
    pending = ["", *reversed(words)]
    try:
        number = _conditional(pending).term.number
    except ValueError:
        number = None
    if number is None or pending != [""]:
        raise Unreadable(f"line {line}: cannot evaluate '{' '.join(words)[:80]}'")
    return number


def _expect(pending: list[str], word: str) -> None:
    if pending.pop() != word:
        raise ValueError(word)


def _conditional(pending: list[str]) -> Value:
    test = _binary(pending, 0)
    if pending[-1] != "?":
        return test
    pending.pop()
    yes = _conditional(pending)
    _expect(pending, ":")
    return values.choose(values.truth(test), yes, _conditional(pending))


def _binary(pending: list[str], level: int) -> Value:
    left = _unary(pending)
    while _PRECEDENCE.get(pending[-1], -1) >= level:
        operator = pending.pop()
        right = _binary(pending, _PRECEDENCE[operator] + 1)
        if operator in ("&&", "||"):
            join = terms.all_of if operator == "&&" else terms.any_of
            left = _widen(values.boolean(join([values.truth(left), values.truth(right)])))
        else:
            left = _widen(values.binary(operator, left, right))
    return left


def _unary(pending: list[str]) -> Value:
    word = pending.pop()
    if word in ("+", "-", "~", "!"):
        return _widen(values.unary(word, _unary(pending)))
    if word == "(":
        inner = _conditional(pending)
        _expect(pending, ")")
        return inner
    literal = integer_literal(word, (LONG, ULONG)) if word else None
    if literal is None:
        raise ValueError(word)
    return literal


def _widen(value: Value) -> Value:
    return values.convert(value, LONG) if value.type is INT else value
