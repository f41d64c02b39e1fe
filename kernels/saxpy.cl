// y += a * x.
//
// Launch: local_size = GROUP, and one work-group for each BLOCK elements.

#ifndef REAL
#define REAL float
#endif

#include "vectors.h"

#define GROUP 256
#define BLOCK 4096

__attribute__((vec_type_hint(V(float))))
__kernel void saxpy(long n, REAL a, __global const REAL *x, __global REAL *y) {
    const long first = get_group_id(0) * BLOCK + get_local_id(0) * WIDTH;
    for (int step = 0; step < BLOCK; step += GROUP * WIDTH) {
        const long i = first + step;
        if (i + WIDTH <= n) {
            STORE(LOAD(y + i) + a * LOAD(x + i), y + i);
        } else {
            for (int lane = 0; lane < WIDTH - 1; lane++)
                if (i + lane < n) y[i + lane] += a * x[i + lane];
        }
    }
}
