/* Kernels that the build options finish. */

#include <precision.h>
#include "complex.h"

#ifndef PER_ITEM
#define PER_ITEM 1
#endif
#ifndef DEGREE
#define DEGREE 2
#endif

#define PASTE(a, b) a##b
#define DEFINE_MAP(name, expression)                                        \
    __kernel void PASTE(map_, name)(__global real *in, __global real *out)  \
    {                                                                       \
        for (int k = 0; k < PER_ITEM; k++) {                                \
            real x = in[get_global_id(0) * PER_ITEM + k];                   \
            out[get_global_id(0) * PER_ITEM + k] = (expression);            \
        }                                                                   \
    }

DEFINE_MAP(cube, x * x * x)

__kernel void horner(__global real *x, __constant real *coefficients)
{
    real value = 0;
#pragma unroll
    for (int k = DEGREE; k >= 0; k--)
        value = value * x[get_global_id(0)] + coefficients[k];
    x[get_global_id(0)] = value;
}

__kernel void butterfly(__global const complex_t *in, __global complex_t *out, complex_t twiddle)
{
    const int i = get_global_id(0), half_size = get_global_size(0);
    complex_t a = in[i], b = times(in[i + half_size], twiddle);
    out[2 * i] = a + b;
    out[2 * i + 1] = a - b;
}

__kernel void coalesced(__global const real *in, __global real *out)
{
    size_t i = get_group_id(0) * get_local_size(0) * PER_ITEM + get_local_id(0);
    for (int k = 0; k < PER_ITEM; k++, i += get_local_size(0))
        out[i] = -in[i];
}
