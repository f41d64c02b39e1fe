"""What is known of a kernel from its source alone."""

import numpy as np
import pyopencl as cl
import pytest

from splitcl.errors import ArgumentValueError
from splitcl.language.signature import Parameter, builtin_parameter
from splitcl.language.translation import Unreadable
from tests.language.support import queues, read


def body(text, before=""):
    head = "__kernel void k(__global float *a, __global float *b, __global int *c, int n)"
    return read(f"{before}\n{head} {{\nint i = get_global_id(0); {text} }}")


def test_parameters_have_their_spaces_types_and_sizes():
    translation = read(
        """typedef float real; typedef __global const real *input;
        kernel void k(input a, global float3 *restrict const b, constant half *c, local void *d,
                      unsigned long e, int2 f, __global short g[][4], read_only image2d_t h, sampler_t s) {}"""
    )
    assert translation.parameters == (
        Parameter("a", "global", "input", np.dtype("f4"), 1, 4, True),
        Parameter("b", "global", "float3", np.dtype("f4"), 3, 16, False),
        Parameter("c", "constant", "half", np.dtype("f2"), 1, 2, True),
        Parameter("d", "local", "void", None, 1, 0, False),
        Parameter("e", "private", "unsigned long", np.dtype("u8"), 1, 8, False),
        Parameter("f", "private", "int2", np.dtype("i4"), 2, 8, False),
        Parameter("g", "global", "short", np.dtype("i2"), 1, 2, False),
        Parameter("h", "image", "image2d_t", None, 1, 0, False),
        Parameter("s", "sampler", "sampler_t", None, 1, 0, False),
    )


def test_a_drivers_type_names_give_the_same_parameters():
    assert builtin_parameter("x", "global", "float4*", True) == Parameter(
        "x", "global", "float4", np.dtype("f4"), 4, 16, True
    )
    assert builtin_parameter("x", "private", "unsigned int", False).dtype == np.uint32
    assert builtin_parameter("x", "global", "Particle", False).dtype is None


@pytest.mark.parametrize(
    "definition",
    [
        "typedef struct { char a; float3 z; } T;",
        "typedef struct S { char a, b[3][2]; struct { short p; long q; } r; char z; } T;",
        "typedef union { char a[5]; int z; } T;",
        "typedef struct __attribute__((packed)) { char a; int z; } T;",
        "typedef struct { char a; int z; } __attribute__((packed, aligned(2))) T;",
        "typedef struct { char a; short z __attribute__((aligned(2 * sizeof(long)))), y; } T;",
        "typedef struct { char a __attribute__((aligned(8))), z; } T;",
        "typedef struct { char a; __attribute__((aligned(8))) char y, z; } T;",
        "typedef int wide __attribute__((aligned(16))); typedef struct { char a; wide z; } T;",
        "enum { N = 3, M }; typedef struct { char a[M + sizeof(int)]; enum { X } e; char z; } T;",
        "struct I { char a; int b; } __attribute__((packed)); typedef struct { char a; struct I z; } T;",
    ],
)
@pytest.mark.filterwarnings("ignore::pyopencl.CompilerWarning")
def test_a_struct_is_laid_out_as_by_the_compiler(definition):
    text = (
        definition
        + """kernel void k(global T *t, global int *out) {
            out[0] = sizeof(T); out[1] = (global char *)&t->z - (global char *)t;
        }"""
    )
    queue, out = queues()[0], np.zeros(2, np.int32)
    buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 256)
    cl.Program(queue.context, text).build().k(queue, (1,), None, buffer, buffer)
    cl.enqueue_copy(queue, out, buffer)
    dtype = read(text).parameters[0].dtype
    assert [dtype.itemsize, dtype.fields["z"][1]] == out.tolist()


def test_a_kernel_is_chosen_by_name_or_the_choices_are_listed():
    text = """void helper(void) {} kernel void one(int a) {}
        __attribute__((reqd_work_group_size(8, 2 * 2, 1))) kernel void two(void) {}"""
    assert read(text, "one").required_local_size is None
    assert read(text, "two").required_local_size == (8, 4, 1)
    for name in (None, "helper"):
        with pytest.raises(ArgumentValueError, match="one, two"):
            read(text, name)


@pytest.mark.parametrize(
    ("text", "reads", "writes"),
    [
        ("b[i] = a[i];", "a", "b"),
        ("b[i]++;", "b", "b"),
        ("b[i] = sizeof(a[i]++);", "", "b"),
        ("atomic_inc(c);", "c", "c"),
        ("__global float *p = n ? a : b; p[i] = 0;", "", "ab"),
        (
            "__global float *p = a, *q = b; while (n--) { q[i] = p[i]; __global float *t = p; p = q; q = t; }",
            "ab",
            "ab",
        ),
        ("struct { __global float *in, *out; } s = {a, b}; s.out[i] = s.in[i];", "a", "b"),
        ("__global float *both[2] = {a, b}; c[i] = both[n][i];", "ab", "c"),
        ("__global float *p = a, **q = &p; (*q)[i] = 0;", "", "a"),
        ("*(__global float *)((ulong)b + 4 * i) = a[i];", "a", "b"),
        ("union { __global float *p; ulong u; } v; v.p = b; v.p[i] = 0;", "", "b"),
        ("a[i] = sincos(1.f, b + i) + frexp(1.f, &c[i]);", "", "abc"),
        ("vstore_half(a[i], i, (__global half *)b);", "a", "b"),
        ("((__global float4 *)b)[i].xy = 0;", "", "b"),
        ("n > 0 && (b[i] = 1); n ? a[i] : c[i]++;", "ac", "bc"),
        ("if (0) a[i] = 1; return; b[i] = 1;", "", ""),
        (
            "__local float t[8]; async_work_group_copy(t, a, 8, 0); async_work_group_copy(b, t, 8, 0);",
            "a",
            "b",
        ),
    ],
)
def test_reads_and_writes_are_followed_through_pointers(text, reads, writes):
    translation = body(text)
    assert translation.refusal is None
    assert translation.read == {"abc".index(name) for name in reads}
    assert translation.written == {"abc".index(name) for name in writes}


@pytest.mark.parametrize(
    ("text", "before", "reason"),
    [
        ("a[atomic_inc(c)] = 1;", "", "line 3: atomic_inc on 'c' has its result used"),
        ("atomic_cmpxchg(c, 0, 1);", "", "atomic_cmpxchg on 'c' depends on the order"),
        ("total += i;", "__global int total;", "'total' is a program-scope variable"),
        ('asm volatile("nop" : : "r"(a));', "", "inline assembly"),
        ("again: a[i] = 1; if (n--) goto again;", "", "goto"),
        ("goto inside; while (n--) { inside: a[i] = 1; }", "", "goto"),
        ("switch (n) { case 0: while (n--) { case 1: a[i] = 1; } }", "", "case label"),
        ("mystery(a);", "void mystery(__global float *p);", "'mystery' is not known"),
        ("a[i] = f(n);", "int f(int n) { return n ? f(n - 1) : 0; }", "calls itself"),
    ],
)
def test_a_kernel_that_cannot_be_split_says_why(text, before, reason):
    assert reason in body(text, before).refusal


def test_a_body_that_cannot_be_followed_may_write_all_but_its_const_arrays():
    text = "kernel void k(global const int *a, global int *b, global int *c) { mystery(%s); }"
    assert (read(text % "a").read, read(text % "a").written) == ({0, 1, 2}, {1, 2})
    assert read(text % "(global int *)a").written == {0, 1, 2}
    assert not read(text % "a").trace.followed


def test_an_image_is_refused_and_local_atomics_and_unused_globals_are_not():
    assert (
        read("kernel void k(write_only image2d_t m) { write_imagef(m, (int2)(0), 0.f); }").refusal
        == "'m' is an image"
    )
    assert body("__local int t; c[i] = atomic_inc(&t);", "__global int unused;").refusal is None


@pytest.mark.parametrize(
    ("text", "observes"),
    [
        ("a[i] = get_global_size(0);", False),
        ("a[f()] = 0;", True),
        ("barrier(0);", True),
        ("local int t[4];", True),
        ("a[i] = sub_group_reduce_add(1);", True),
    ],
)
def test_work_groups_are_observed_only_by_code_that_the_kernel_reaches(text, observes):
    assert body(text, "int f(void) { return get_group_id(0); }").observes_groups is observes


@pytest.mark.parametrize(
    ("text", "needs"),
    [
        ("a[i] *= 1.0;", False),
        ("real x = a[i];", True),
        ("a[i] = convert_double(n);", True),
        ("a[i] = ((__global S *)b)->d;", True),
    ],
)
def test_double_precision_is_needed_only_where_it_is_used(text, needs):
    before = "typedef double real; typedef struct { double d; } S; kernel void other(global double *d) {}"
    text = f"{before} kernel void k(global float *a, global float *b, int n) {{ int i = 0; {text} }}"
    assert read(text, "k").uses_double is needs


def test_alignment_is_that_of_the_widest_access():
    assert body("((__global float8 *)a)[i] = vload8(i, b);").alignment == {0: 32, 1: 4, 2: 4}
    assert read(
        "typedef struct { int a[4]; } T __attribute__((aligned(16))); kernel void k(global T *t) {}"
    ).alignment == {0: 16}


def test_only_integers_that_steer_accesses_or_loops_are_deciding():
    translation = read(
        """kernel void k(global float *a, float scale, uint seed, int n, int steps, int stride) {
            int i = get_global_id(0);
            for (int s = 0; s < steps; s++) seed = seed * 1664525u + i;
            if (i < n) a[i * stride] = seed * scale;
        }"""
    )
    assert translation.deciding == (3, 4, 5)


@pytest.mark.parametrize(
    "text",
    [
        "kernel void k(int a) { a = 1 2; }",
        "kernel void k(mystery a) {}",
        "typedef int v __attribute__((ext_vector_type(4))); kernel void k(v a) {}",
        "kernel void k(int a) { ^{ }(); }",
    ],
)
def test_syntax_that_is_not_understood_is_unreadable_with_its_line(text):
    with pytest.raises(Unreadable, match="line 1"):
        read(text)
