/* Footprints that must be followed through loops, jumps, helpers and moving pointers. */

__kernel void collatz(__global const uint *seeds, __global ushort *lengths)
{
    uint n = seeds[get_global_id(0)] + 1;
    ushort steps = 0;
    while (n != 1) {
        n = (n & 1) ? 3 * n + 1 : n / 2;
        ++steps;
    }
    lengths[get_global_id(0)] = steps;
}

__kernel void row_checksum(__global const uchar *text, __global uint *sums, int length)
{
    __global const uchar *p = text + get_global_id(0) * length;
    __global const uchar *end = p + length;
    uint hash = 2166136261u;
    do {
        hash = (hash ^ *p++) * 16777619u;
    } while (p < end);
    *(sums + get_global_id(0)) = hash;
}

__kernel void first_above(__global const int *rows, __global int *found, int length, int level)
{
    int row = get_global_id(0), k;
    for (k = 0; k < length; k++) {
        if (rows[row * length + k] == 0)
            continue;
        if (rows[row * length + k] > level)
            break;
    }
    found[row] = k;
}

enum operation { COPY, NEGATE, SHIFTED, CLEAR };

__kernel void dispatch(__global const int *in, __global const int *other, __global int *out, int operation)
{
    int i = get_global_id(0);
    switch (operation) {
    case COPY:
        out[i] = other[i];
        break;
    case NEGATE:
        out[i] = -other[0];
        break;
    case SHIFTED:
        out[i] = in[i + 8];
        break;
    default:
        out[i] = 0;
    }
}

__kernel void countdown(__global const float *in, __global float *out, int length)
{
    int from = get_global_id(0) * length, to = from + length - 1;
    int left = length;
    while (left-- > 0) {
        out[to--] = in[from];
        from += 1;
    }
}

void order(__global int *low, __global int *high)
{
    int a = *low, b = *high;
    *low = min(a, b);
    *high = max(a, b);
}

__kernel void sort_rows(__global int *rows, int length)
{
    __global int *row = &rows[get_global_id(0) * length];
    for (int pass = length - 1; pass > 0; pass--)
        for (int k = 0; k < pass; k++)
            order(row + k, row + k + 1);
}

__kernel void square(__global int *x)
{
    x[get_global_id(0)] *= x[get_global_id(0)];
}

__kernel void square_both(__global int *x, __global int *y)
{
    square(x);
    square(y);
}

__kernel void ping_pong(__global int *a, __global int *b, int rounds)
{
    a += get_global_id(0);
    b += get_global_id(0);
    for (int r = 0; r < rounds; r++) {
        __global int *from = r % 2 ? b : a, *to = r % 2 ? a : b;
        *to += *from;
    }
}

/* The unsigned comparison rejects both ends at once. */
__kernel void unsigned_guard(__global const int *in, __global int *out, uint n, int margin)
{
    int i = (int)get_global_id(0) - margin;
    if (i < n)
        out[i] = in[i] + 1;
}

__kernel void early_exit(__global const int *in, __global int *out, int n)
{
    int i = get_global_id(0), value;
    if (i >= n)
        goto done;
    value = in[i];
    out[i] = value * value;
done:
    return;
}
