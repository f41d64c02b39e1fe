"""Private variables are followed wherever nothing can change them unseen, and nowhere else."""

import pytest

from splitcl.language.regions import EVERYTHING
from tests.language.test_footprints import B, analysis, footprints, span

HELPERS = """
typedef struct { global float *data; int at, step; } Cursor;
void add(int *p, int by) { *p += by; }
void add_twice(int *p, int by) { for (int k = 0; k < 2; k++) add(p, by); }
void swap(int *p, int *q) { int t = p[0]; p[0] = *q; *q = t; }
void put(Cursor *cursor) { cursor->data[cursor->at] = 0; cursor->at += cursor->step; }
void skip(global float **p, int by) { *p += by; }
int *same(int *p) { return p; }
void second(int *p) { p[1] = 9; }
void low_byte(int *p) { *(char *)p = 9; }
void through_field(Cursor *cursor) { int *p = &cursor->at; *p = 9; }
void unsigned_add(uint *p) { *p += 1; }
"""


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("add(&i, 5); b[i] = 0;", span(5, 15)),
        ("add_twice(&i, m); b[i] = 0;", span(6, 16)),
        ("for (int k = 0; k < m; k++) add(&i, 2); b[i] = 0;", span(6, 16)),
        ("int j = 0; swap(&i, &j); b[i + j] = 0;", span(0, 10)),
        ("swap(&i, &i); b[i] = 0;", span(0, 10)),
        ("skip(&b, i + 1); *b = 0;", span(1, 11)),
        ("Cursor own = {b, 3 * i, 1}; for (int k = 0; k < m; k++) put(&own);", span(0, 30)),
        ("Cursor own = {.at = i, .data = b}; add(&own.at, 1); put(&own); put(&own);", span(1, 11)),
        ("int at[2]; at[0] = i; at[1] = 7; b[at[0] + at[1]] = 0;", span(7, 17)),
        ("int at[3] = {i}; b[at[0] + at[2]] = 0;", span(0, 10)),
        ("int at[] = {2 * i + 1, 2 * i}; for (int k = 0; k < 2; k++) b[at[k]] = 0;", span(0, 20)),
        ("int at[2] = {i, i}; at[m - 2] += 4; b[at[1]] = 0;", span(4, 14)),
    ],
)
def test_lent_variables_and_short_arrays_are_followed(body, expected):
    written = footprints(body, before=HELPERS)[B]
    assert written.may_write(0, 0, 10) == written.surely_writes(0, 0, 10) == expected


@pytest.mark.parametrize(
    "body",
    [
        "*same(&i) += 5; b[i] = 0;",
        "int *p = &i; add(&i, 1); *p = 3; b[i] = 0;",
        "low_byte(&i); b[i] = 0;",
        "add(n ? &i : &x, 1); b[i] = 0;",
        "Cursor own = {b, i, 1}; second(&own.at); b[own.step] = 0;",
        "Cursor own = {b, i, 1}; through_field(&own); b[own.at] = 0;",
        "int at[2] = {i, i}; second(at); b[at[1]] = 0;",
        "int at[2] = {i, i}; add(&at[0], 1); b[at[0]] = 0;",
    ],
)
def test_a_variable_whose_address_goes_further_is_not_trusted(body):
    assert footprints(body, before=HELPERS)[B].may_write(0, 0, 1) == EVERYTHING


def test_a_variable_lent_as_another_type_is_refused():
    assert "another type" in analysis("unsigned_add(&i); b[i] = 0;", before=HELPERS).refusal
