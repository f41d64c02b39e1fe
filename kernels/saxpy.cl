// y += a * x.
//
// Launch: global_size = n. With no guard and no loop, every compiler vectorises this by itself.

#ifndef REAL
#define REAL float
#endif

__kernel void saxpy(REAL a, __global const REAL *x, __global REAL *y) {
    const size_t i = get_global_id(0);
    y[i] += a * x[i];
}
