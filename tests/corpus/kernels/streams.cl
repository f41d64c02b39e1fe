/* One pass over flat arrays. As in most real code, few inputs are marked const. */

__kernel void triad(__global float *a, __global float *b, __global float *c, float s, int n)
{
    int gid = get_global_id(0);
    if (gid >= n)
        return;
    c[gid] = a[gid] + s * b[gid];
}

kernel void reverse(global const int *restrict in, global int *restrict out)
{
    const size_t i = get_global_id(0);
    out[get_global_size(0) - 1 - i] = in[i];
}

__kernel void grid_stride(__global const float *x, __global float *y, const uint n)
{
    for (uint i = get_global_id(0); i < n; i += get_global_size(0))
        y[i] = 2.0f * x[i] + y[i];
}

__kernel void blocked(__global const int *in, __global int *out, int n)
{
    int per_item = (n + get_global_size(0) - 1) / get_global_size(0);
    int first = get_global_id(0) * per_item;
    int last = min(first + per_item, n);
    for (int i = first; i < last; ++i)
        out[i] = in[i] ^ i;
}

__kernel void rgb_to_grey(__global uchar *rgb, __global uchar *grey)
{
    int p = get_global_id(0);
    grey[p] = (77 * rgb[3 * p] + 150 * rgb[3 * p + 1] + 29 * rgb[3 * p + 2]) >> 8;
}

__kernel void haar_step(__global const int *signal, __global int *bands, unsigned int half_length)
{
    unsigned int i = get_global_id(0);
    int even = signal[i << 1], odd = signal[(i << 1) + 1];
    bands[i] = even + odd;
    bands[half_length + i] = even - odd;
}

__kernel void unpack_bits(__global const uint *words, __global uchar *bits)
{
    uint i = get_global_id(0);
    bits[i] = (words[i >> 5] >> (i & 31)) & 1u;
}

__kernel void threshold(__global const float *x, __global float *y, float level)
{
    size_t i = get_global_id(0);
    if (x[i] > level)
        y[i] = x[i];
}

__kernel void difference(__global const long *x, __global long *dx)
{
    size_t i = get_global_id(0);
    dx[i] = x[i] - x[i - 1];
}

__kernel void add(__global const int *a, __global const int *b, __global int *sum)
{
    sum[get_global_id(0)] = a[get_global_id(0)] + b[get_global_id(0)];
}
