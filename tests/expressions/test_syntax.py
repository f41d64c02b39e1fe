"""What is refused before any device is involved."""

import numpy as np
import pytest

from splitcl import evaluate
from splitcl.errors import ArgumentTypeError, SourceError
from splitcl.expressions.syntax import MAX_DEPTH, MAX_LENGTH, parse


@pytest.mark.parametrize(
    ("text", "marked", "words"),
    [
        ("1 + x[0]", "x[0]", "indexing"),
        ("é + x.T", "x.T", "attributes"),
        ("(0 < x < 1) + 1", "0 < x < 1", "cannot be chained"),
        ("x and y", "x and y", "Use & and |"),
        ("1 + (x if x else y)", "x if x else y", "where"),
        ("2 * sqr(x)", "sqr", r"Use sqrt\(\)"),
        ("x / sum(x)", "sum", "splitcl.reduce"),
        ("1 + hypot(x)", "hypot(x)", "takes 2 positional arguments"),
        ("exp(x, out=y)", "exp(x, out=y)", "takes 1 positional argument"),
        ("x.sum()", "x.sum()", "only NumPy's functions"),
        ("x + 'text'", "'text'", "a literal must be"),
        ("x + 2j", "2j", "a literal must be"),
        ("x + 9**9**9", "9**9**9", "more than 4096 bits"),
        ("x + (-1) ** 0.5", "(-1) ** 0.5", "complex"),
        ("[x for x in y]", "[x for x in y]", "only arithmetic"),
        ("x + * y", "*", "cannot be read"),
    ],
)
def test_an_error_underlines_what_is_not_supported(text, marked, words):
    with pytest.raises(SourceError, match=words) as caught:
        parse(text)
    *_, line, marks = str(caught.value).splitlines()
    assert line[marks.index("^") : len(marks)] == marked


@pytest.mark.parametrize("text", ["", "x = 1", "x\0", "(" * 300 + "x" + ")" * 300, "-" * 9000 + "x"])
def test_text_that_python_cannot_read_is_a_source_error(text):
    with pytest.raises(SourceError):
        parse(text)


def test_length_depth_and_operands_are_limited():
    assert len(parse("x" + " + x" * MAX_DEPTH).steps) == MAX_DEPTH + 1
    with pytest.raises(SourceError, match=f"more than {MAX_DEPTH}"):
        parse("x" + " + x" * (MAX_DEPTH + 1))
    with pytest.raises(SourceError, match="the limit is 10,000"):
        parse("x" * (MAX_LENGTH + 1))
    operands = {f"x{n}": np.ones(1) for n in range(150)}
    with pytest.raises(SourceError, match="150 kernel arguments"):
        evaluate(" + ".join(operands), operands)


def test_a_repeated_part_is_one_step():
    assert len(parse("exp(x * y) / (x * y - exp(x * y))").steps) == 6


def test_the_expression_must_be_text():
    with pytest.raises(ArgumentTypeError, match="must be a str"):
        evaluate(np.ones(3))
