"""The exact regions of the kinds of access that kernels make. Ranges here are in 4-byte elements."""

import numpy as np
import pytest

from splitcl.language.footprints import Atomic, NDRange, analyse
from splitcl.language.regions import EMPTY, EVERYTHING, Box, Region
from tests.language.support import analyse_text, read

A, B, C = 0, 1, 2
HEAD = "kernel void k(global float *a, global float *b, global int *c, int n, int m)"
IDS = "int i = get_global_id(0), x = i, y = get_global_id(1), l = get_local_id(0), g = get_group_id(0);"


def analysis(body, size=(1024,), local=None, offset=None, n=1000, m=3, before=""):
    return analyse_text(f"{before} {HEAD} {{ {IDS}\n{body} }}", size, local, offset, n=n, m=m)


def footprints(*arguments, **named):
    return analysis(*arguments, **named).footprints


def box(start, width, *steps):
    return Region((Box(4 * start, 4 * width, tuple((4 * stride, count) for stride, count in steps)),))


def span(start, stop):
    return box(start, stop - start)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("if (i < n) b[i] = 0;", span(512, 1000)),
        ("if (i >= n) return; b[i] = 0;", span(512, 1000)),
        ("if (i >= n) goto end; b[i] = 0; end: ;", span(512, 1000)),
        ("bool in = i > 600 && i < n; if (in) b[i] = 0;", span(601, 1000)),
        ("if ((i > 600) & (i < n)) b[i] = 0;", span(601, 1000)),
        ("if ((uint)(i - 600) < 10u) b[i] = 0;", span(600, 610)),
        ("if (i < n) b[n - 1 - i] = 0;", span(0, 488)),
        ("if (a[i] > 0) b[i] = 1; else if (a[i] < 0) b[i] = 2; else b[i] = 3;", span(512, 1024)),
        ("if (a[i] > 0) { b[i] = 1; return; } b[i] = 2;", span(512, 1024)),
        (
            "switch (c[i]) { case 0: b[i] = 1; break; case 1: case 2: b[i] = 2; break; default: b[i] = 3; }",
            span(512, 1024),
        ),
        ("int k = 0; while (k < n && a[i] < k) k++; b[i] = k;", span(512, 1024)),
        ("b[2 * i] = b[2 * i + 1] = 0;", span(1024, 2048)),
        ("b[3 * i + 1] = 0;", box(1537, 1, (3, 512))),
        ("for (int k = 0; k < 4; k++) if (4 * i + k < 3001) b[(i << 2) + k] = 0;", span(2048, 3001)),
        ("for (int k = 0; k < 4; k++) { if (4 * i + k >= 3001) break; b[4 * i + k] = 0; }", span(2048, 3001)),
        ("for (int j = 16 * i, end = min(j + 16, 9999); j < end; j++) b[j] = 0;", span(8192, 9999)),
        ("int k = 0; do b[i * m + k] = 0; while (++k < m);", span(1536, 3072)),
        (
            "global float *p = b + 6 * i; for (int u = 2; u--;) for (int v = 0; v != m; v++) *p++ = 0;",
            span(3072, 6144),
        ),
        ("for (global float *p = b + m * i, *end = p + m; p < end; p++) *p = 0;", span(1536, 3072)),
        (
            "if (4 * i + 3 < 3001) vstore4((float4)0, i, b); else for (int j = 4 * i; j < 3001; j++) b[j] = 0;",
            span(2048, 3001),
        ),
        ("((global float4 *)b)[i] = 0;", span(2048, 4096)),
        (
            "for (int j = i; j < 2600; j += get_global_size(0)) b[j] = 0;",
            box(512, 512, (1024, 2)) | span(2560, 2600),
        ),
        ("for (int k = 0; k < m; k++) b[k * 1024 + i] = 0;", box(512, 512, (1024, 3))),
        ("int row = i / 10, col = i % 10; if (row < 90) b[mad24(row, 10, col)] = 0;", span(512, 900)),
        ("int row = i / 10, col = i - row * 10; b[row * 10 + col] = 0;", span(512, 1024)),
        ("b[(i + 24) % 1024] = 0;", span(0, 24) | span(536, 1024)),
        ("int2 at = (int2)(i, 2) * 2; b[at.x / 2 + at.y] = 0;", span(516, 1028)),
        ("if (l == 0) b[g] = 0;", span(8, 16)),
        ("b[(g * 8 + l / 8) * 8 + l % 8] = 0;", span(512, 1024)),
        (
            "for (int k = l; k < 4096; k += 64) if (g * 4096 + k < 60001) b[g * 4096 + k] = 0;",
            span(32768, 60001),
        ),
        ("int2 at = (int2)(i, y); if (any(at >= (int2)(n, 1))) return; b[at.x] = 0;", span(512, 1000)),
        ("uint2 at = (uint2)(i, y); if (all(at < (uint2)(n, 1) && at != 7u)) b[at.x] = 0;", span(512, 1000)),
        (
            "bool in; for (int k = 0; k < m; k++) { in = i < n - k; if (k == m - 1) break; } if (in) b[i] = 0;",
            span(512, 998),
        ),
        ("enum { TOP = 0x80000000 }; if (i - 600 < TOP) b[i] = 0;", span(600, 1024)),
        ("b[mul24((ushort)i, (ushort)100)] = 0;", box(51200, 1, (100, 512))),
        ("if (mad24(get_global_id(0), 1, -600) < 0) b[i] = 0;", span(512, 600)),
        ("local float t[64]; async_work_group_copy(b + 64 * g, t, 64, 0);", span(512, 1024)),
    ],
)
def test_writes_that_are_sure_are_exact_and_disjoint(body, expected):
    written = footprints(body, local=(64,))[B]
    assert written.may_write(0, 512, 1024) == written.surely_writes(0, 512, 1024) == expected
    assert written.disjoint(0, 64)


def test_the_ends_of_rows_within_a_block_stay_in_that_block():
    body = "for (int f = 64 * i, j = f - f % n + n - 1; j < min(f + 64, 60000); j += n) b[j] = 0;"
    assert footprints(body, n=11)[B].disjoint(0, 1)


@pytest.mark.parametrize(
    "body",
    [
        "if (a[i] > 0) b[i] = 0;",
        "if (a[i] > 0) return; b[i] = 0;",
        "for (int k = 0; k < n; k++) if (a[k] > 0) return; b[i] = 0;",
        "for (int k = 0; k < c[i]; k++) b[i] = 0;",
        "switch (c[i]) { case 0: b[i] = 1; }",
        "a[i] > 0 && (b[i] = 1);",
    ],
)
def test_a_write_that_depends_on_data_is_not_sure(body):
    written = footprints(body)[B]
    assert written.may_write(0, 100, 200) == span(100, 200)
    assert written.surely_writes(0, 100, 200) == EMPTY


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("b[i] = a[max(i - 1, 0)] + a[i] + a[min(i + 1, n - 1)];", span(99, 201)),
        ("for (int k = -m; k <= m; k++) b[i] += a[clamp(i + k, 0, n - 1)];", span(97, 203)),
        (
            "for (int k = -m; k <= m; k++) { int j = i + k; if (j < 0) j = 0; if (j >= n) j = n - 1; b[i] += a[j]; }",
            span(97, 203),
        ),
        ("for (int j = max(0, i - m); j <= min(n - 1, i + m); j++) b[i] += a[j];", span(97, 203)),
        ("b[i] = a[abs(i - 200)];", span(1, 101)),
        ("b[i] = a[i] + a[i + n];", span(100, 200) | span(1100, 1200)),
        ("b[i] = a[i >> 1];", span(50, 100)),
        ("b[i] = a[i ^ 3];", span(100, 200)),
        (
            "const int step[3] = {-2, 0, 2}; for (int k = 0; k < 3; k++) b[i] += a[i + step[k]];",
            span(98, 202),
        ),
        ("for (int j = 0; j <= i; j++) b[i] += a[i * n + j];", span(100_000, 200_000)),
        ("for (int s = 4; s > 0; s >>= 1) b[i] += a[i + s];", span(101, 204)),
        (
            "int j = 0; for (; j + 4 <= 10; j += 4); for (; j < 10; j++) b[i] += a[10 * i + j];",
            box(1008, 2, (10, 100)),
        ),
        ("for (int k = 0; k < m; k++) b[i] += a[min(i + k, n - 1) / 4];", span(25, 51)),
        ("int2 j = (int2)(i - 1, i); j = select(j, (int2)0, j < 0); b[i] = a[j.x] + a[j.y];", span(99, 200)),
        ("b[i] = (popcount(i) & 1 ? a : a + 1)[i];", span(100, 201)),
        (
            "for (int k = m - 1; k >= 0; k--) b[i] += a[mad24((uint)k, 1000u, (uint)i)];",
            box(100, 100, (1000, 3)),
        ),
        (
            "float w[] = {1, 2, 1}; for (int k = 0; k < sizeof w / sizeof *w; k++) b[i] += a[i + k];",
            span(100, 202),
        ),
        ("b[i] = a[(uchar)c[i]];", span(0, 256)),
        ("b[i] = *(n > 5 ? a + i : b);", span(100, 200)),
    ],
)
def test_reads_are_no_wider_than_they_have_to_be(body, expected):
    assert footprints(body, size=(1000,))[A].reads(0, 100, 200) == expected


@pytest.mark.parametrize(
    "left", ["(i + n - 1) % n", "i == 0 ? n - 1 : i - 1", "(i - 1) & 1023", "((i - 1) % n + n) % n"]
)
def test_a_periodic_halo_reaches_the_far_end_only_from_the_first_chunk(left):
    source = footprints(f"b[i] = a[{left}] + a[i];", n=1024)[A]
    assert source.reads(0, 0, 100) == span(0, 100) | span(1023, 1024)
    assert source.reads(0, 100, 200) == span(99, 200)


def test_a_stencil_has_one_box_for_its_reads_and_its_interior_for_its_writes():
    body = """if (x < 1 || y < 1 || x >= n - 1 || y >= m - 1) return;
        i = y * n + x; b[i] = a[i - 1] + a[i + 1] + a[i - n] + a[i + n];"""
    found = footprints(body, size=(1024, 512), m=500)
    assert found[A].reads(1, 10, 20) == span(9000, 21000)
    assert found[B].surely_writes(1, 0, 20) == box(1001, 998, (1000, 19))
    assert found[B].surely_writes(0, 10, 20) == box(1010, 10, (1000, 498))
    assert found[B].disjoint(0, 1)


def test_a_tiled_product_with_ragged_edges_is_exact_along_both_dimensions():
    body = """int ly = get_local_id(1), row = get_group_id(1) * 16 + ly, col = g * 16 + l;
        for (int t = 0; t < (50 + 15) / 16; t++) if (row < m && t * 16 + l < 50) i += a[row * 50 + t * 16 + l];
        if (row < m && col < n) b[row * n + col] = i;"""
    found = footprints(body, size=(208, 112), local=(16, 16), n=200, m=100)
    assert found[A].reads(1, 96, 112) == span(4800, 5000)
    assert found[B].surely_writes(1, 96, 112) == span(19200, 20000)
    assert found[B].surely_writes(0, 192, 208) == box(192, 8, (200, 100))


def test_a_transpose_and_a_middle_axis_are_strided_and_disjoint():
    transposed = footprints("b[x * m + y] = 0;", size=(100, 50), m=50)[B]
    assert transposed.may_write(1, 10, 20) == box(10, 10, (50, 100))
    middle = footprints("b[(get_global_id(2) * 32 + y) * 16 + x] = 0;", size=(16, 32, 8))[B]
    assert middle.surely_writes(1, 4, 8) == box(64, 64, (512, 8))
    assert transposed.disjoint(1, 1)
    assert middle.disjoint(1, 1)


def test_gaps_within_a_guarded_row_are_not_surely_written():
    body = "for (int k = 0; k < 2; k++) if (3 * x + k < 100) b[y * n + 3 * x + k] = 0;"
    written = footprints(body, size=(64, 8))[B]
    assert not written.surely_writes(1, 0, 8).clip(8, 12)
    assert written.disjoint(1, 1)


def test_a_pivot_row_is_read_apart_from_the_rows_that_change():
    matrix = footprints("if (y > m) a[y * n + x] -= a[m * n + x];", size=(1000, 1000))[A]
    assert matrix.reads(1, 100, 200) == span(3000, 4000) | span(100_000, 200_000)


@pytest.mark.parametrize(
    ("body", "granule", "disjoint"),
    [
        ("b[i] = b[i + 1] = 0;", 64, False),
        ("b[0] = 0;", 64, False),
        ("for (int j = i; j < i + 2; j++) if (j < n) b[j] = 0;", 64, False),
        ("b[c[i]] = 0;", 64, False),
        ("b[i % 100] = 0;", 100, False),
        ("b[i / 8] = 0;", 4, False),
        ("b[i / 8] = 0;", 16, True),
        ("int j = i ^ 4; if (j > i) b[i] = b[j] = 0;", 4, False),
        ("int j = i ^ 4; if (j > i) b[i] = b[j] = 0;", 8, True),
        ("for (int k = 0, j = 8 * i; k < 8; k++) if (a[k] > 0) b[j++] = 0;", 1, True),
        ("for (int k = 0, j = 8 * i; k < 8; k++) if (a[k] > 0) b[++j] = b[8 * i] = 0;", 1, False),
        ("for (int k = 0, j = i; k < 4; k++) if (a[k] > 0) { b[j] = 0; j += 1024; }", 1, True),
        ("int best = 0; for (int k = 0; k < 8; k++) if (a[k] > 0) best = k; b[8 * i + best] = 0;", 1, True),
        ("for (int d = 1; d < 8; d *= 2) b[8 * i + d / 2] = 0;", 1, True),
        ("b[i + 1] = 0; if (i == 0) b[0] = 0;", 1, True),
        ("b[i] = b[i + 1024] = b[4095 - i] = 0;", 1, True),
        ("int j = 2 * i - (i & 7); b[j] = b[j + 8] = 0;", 8, True),
        ("int j = i / 16 * 32 + i % 16; b[j] = b[j + 16] = 0;", 16, True),
    ],
)
def test_disjointness_is_proved_only_where_it_holds(body, granule, disjoint):
    assert footprints(body)[B].disjoint(0, granule) is disjoint


@pytest.mark.parametrize("index", ["i % 48 * 100 + i / 48", "(i / 48 + 1) * 50 + i % 48 + 1"])
def test_a_flat_id_taken_apart_is_disjoint_between_its_rows(index):
    written = footprints(f"b[{index}] = 0;", size=(4800,))[B]
    assert written.period(0) == 48
    assert (written.disjoint(0, 16), written.disjoint(0, 48)) == (False, True)


def test_an_unknown_index_widens_to_everything_and_says_why():
    source = footprints("for (int j = c[i]; j < c[i + 1]; j++)\nb[i] += a[j];")[A]
    assert source.reads(0, 0, 1) == EVERYTHING
    assert source.note == "line 3: the index is read from 'c'"


@pytest.mark.parametrize("index", ["(long long)i << 40 >> 70", "(i * 3ULL - 1) >> 64"])
def test_long_long_has_no_width_to_count_on_but_still_splits(index):
    found = analysis(f"b[i] = a[{index}];")
    assert (found.refusal, found.footprints[A].reads(0, 0, 1)) == (None, EVERYTHING)


def test_a_users_function_that_shadows_a_builtin_is_the_one_followed():
    found = footprints("b[min(i, 3)] = 0;", before="int min(int p, int q) { return p + q; }")
    assert found[B].may_write(0, 0, 10) == span(3, 13)


def test_indices_wrap_as_their_types_do():
    assert footprints("b[(uint)i - 1] = 0;")[B].may_write(0, 0, 3) == span(0, 2) | span(2**32 - 1, 2**32)
    assert footprints("if (i - 5 < 3u) b[i] = 0;")[B].may_write(0, 0, 1024) == span(5, 8)
    assert footprints("b[i] = 0;", size=(2**32,))[B].may_write(0, 2**31, 2**31 + 4) == box(-(2**31), 4)
    assert footprints("b[get_global_id(0)] = 0;", size=(2**40,))[B].surely_writes(0, 2**39, 2**40) == span(
        2**39, 2**40
    )


def test_a_loop_bound_is_guessed_without_forgetting_that_earlier_values_wrap():
    body = """if (1 - (uint)i >= 64) { if (i > n) return; } else i += 4;
        for (int j = i; j < i + m; j++) b[j] = 0;"""
    assert footprints(body)[B].may_write(0, 0, 1) == span(4, 7)


def test_chunks_are_counted_without_the_global_offset():
    assert footprints("b[i] = 0;", offset=(7,))[B].may_write(0, 0, 10) == span(7, 17)


def test_only_accesses_that_are_sure_are_certain():
    assert footprints("b[i] = a[i - 1];")[A].certain() == (-4, 4092)
    assert footprints("if (i < n) b[i] = 0;")[B].certain() == (0, 4000)
    assert footprints("if (c[i]) b[i] = a[i - 1];")[A].certain() is None


def test_integers_in_structs_and_vectors_by_value_are_followed():
    text = """typedef struct { float f; short n; } P;
        kernel void k(global int *a, P p, int2 v) { if (get_global_id(0) < p.n) a[get_global_id(0) + v.y] = 0; }"""
    record = np.array((0.5, 10), read(text).parameters[1].dtype)[()]
    found = analyse_text(text, (64,), p=record, v=np.array([1, 2], np.int32)).footprints
    assert found[0].surely_writes(0, 0, 64) == span(2, 12)


def test_one_array_given_twice_has_both_footprints_and_a_null_pointer_has_none():
    translation = read(f"{HEAD} {{ {IDS} b[i] = a[i + 1]; if (c) b[i + 5000] = c[i]; }}")
    found = analyse([translation], {}, NDRange((100,), None, (0,)), {A: 7, B: 7, C: None}).footprints
    assert list(found) == [7]
    assert (found[7].reads(0, 0, 10), found[7].may_write(0, 0, 10)) == (span(1, 11), span(0, 10))


def test_variants_may_write_their_union_and_surely_write_what_they_share():
    variants = [read(f"{HEAD} {{ {IDS} if (i < {end}) b[i] = 0; }}") for end in (50, 80)]
    written = analyse(variants, {}, NDRange((100,), None, (0,)), {A: 0, B: 1, C: 2}).footprints[B]
    assert (written.may_write(0, 0, 100), written.surely_writes(0, 0, 100)) == (span(0, 80), span(0, 50))


def test_atomics_of_one_kind_are_an_accumulator():
    found = analysis("atomic_inc(&c[(uchar)a[i]]); atomic_sub(c + 256, 2);")
    assert found.refusal is None
    assert found.footprints[C].atomic == Atomic("add", np.dtype("i4"))
    assert found.footprints[C].may_write(0, 0, 1) == span(0, 257)
    assert found.footprints[C].surely_writes(0, 0, 1) == EMPTY


def test_an_atomic_whose_result_is_only_handed_on_and_dropped_is_an_accumulator():
    bump = "int bump(global int *p) { return atomic_inc(p); }"
    assert analysis("bump(c); i & 1 ? bump(c + 1) : atomic_dec(c);", before=bump).refusal is None
    assert "result used" in analysis("b[i] = bump(c);", before=bump).refusal


@pytest.mark.parametrize(
    "body",
    [
        "atomic_inc(c); atomic_max(c + 1, i);",
        "atomic_inc(c); a[i] = c[1];",
        "atomic_min(c, 1); atomic_min((global uint *)c, 1);",
        "a[i] = atomic_inc(c);",
    ],
)
def test_any_other_use_of_atomics_is_refused(body):
    found = analysis(body)
    assert "'c'" in found.refusal
    assert found.footprints[C].atomic is None


@pytest.mark.parametrize(
    ("body", "cells"),
    [
        ("b[c[i]] = 0;", (4,)),
        ("((global float4 *)b)[c[i]] = 0;", (16,)),
        ("((global float4 *)b)[c[i]].w = 0;", (12, 4)),
        ("vstore4((float4)0, 0, b + c[i]);", (4,)),
        ("b[i] = 0; ((global char *)b)[c[i]] = 0;", (1,)),
    ],
)
def test_cells_are_as_wide_as_the_stores_allow(body, cells):
    assert footprints(body)[B].cells == cells


def test_the_fields_of_a_struct_are_cells_of_their_own():
    text = "typedef struct { char flag; int count; } S; kernel void k(global S *s, global int *c) { %s }"
    assert analyse_text(text % "s[*c].flag = s[c[1]].count = 1;", (8,)).footprints[0].cells == (1, 3, 4)
    assert analyse_text(text % "s[*c] = s[0];", (8,)).footprints[0].cells == (8,)


def test_a_store_to_one_lane_or_with_padding_is_sure_only_of_its_own_bytes():
    lane = footprints("((global float4 *)b)[i].y = 0;")[B]
    assert (lane.may_write(0, 0, 8), lane.surely_writes(0, 0, 8)) == (span(0, 32), box(1, 1, (4, 8)))
    assert footprints("((global float3 *)b)[i] = 0;")[B].surely_writes(0, 0, 8) == box(0, 3, (4, 8))


def test_cost_counts_trips_and_maths():
    loop = "for (int k = 0; k < %s; k++) b[i] += %s;"
    plain, longer = (analysis(loop % ("n", "a[i]"), n=n).cost for n in (1000, 10**9))
    assert longer / plain == pytest.approx(10**6, rel=0.1)
    assert 3 * plain < analysis(loop % ("n", "exp(a[i])")).cost < 10 * plain
    assert plain / 20 < analysis(loop % ("c[i]", "a[i]")).cost < plain / 5
    assert analysis("if (i == 1023) for (int j = i; j < 1026; j++) b[j] = 0;").cost < 50
