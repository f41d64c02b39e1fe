// For each pixel c, how many of z = 0, c, c^2 + c, ... come before the first with |z| > 2, up to limit.
//
// Launch: local_size = (GROUP, 1), and one work-group for each GROUP pixels of a row.

// With no fused multiply-add, all devices count alike, and a split picture has no seams.
#pragma OPENCL FP_CONTRACT OFF

#ifndef REAL
#define REAL float
#endif
// The integer of REAL's size.
#ifndef MASK
#define MASK int
#endif

#include "vectors.h"

#define GROUP 64
// Iterations between two tests for the end.
#define BURST 8

// A CPU iterates several vectors at once, to fill the wait for each product.
#if WIDTH > 1
#define CHAINS 2
#else
#define CHAINS 1
#endif
#define PIXELS (CHAINS * WIDTH)

__attribute__((vec_type_hint(V(float))))
__kernel void mandelbrot(long width, REAL left, REAL bottom, REAL dx, REAL dy, int limit,
                         __global int *counts) {
    if (get_local_id(0) >= GROUP / PIXELS) return;
    const long x = get_group_id(0) * GROUP + get_local_id(0) * PIXELS, y = get_global_id(1);
    if (x >= width) return;

    REAL columns[PIXELS];
    for (int p = 0; p < PIXELS; p++) columns[p] = left + (REAL)(x + p) * dx;
    const REAL ci = bottom + (REAL)y * dy;
    V(REAL) cr[CHAINS], zr[CHAINS], zi[CHAINS];
    V(MASK) count[CHAINS], inside[CHAINS];
#pragma unroll
    for (int c = 0; c < CHAINS; c++) {
        cr[c] = LOAD(columns + c * WIDTH);
        zr[c] = zi[c] = 0;
        count[c] = 0;
        inside[c] = 1;
    }

    for (int rest = limit; rest > 0; rest -= BURST) {
#pragma unroll
        for (int step = 0; step < BURST; step++) {
#pragma unroll
            for (int c = 0; c < CHAINS; c++) {
                const V(REAL) rr = zr[c] * zr[c], ii = zi[c] * zi[c];
                inside[c] &= rr + ii <= 4;
                count[c] += inside[c];
                zi[c] = (zr[c] + zr[c]) * zi[c] + ci;
                zr[c] = rr - ii + cr[c];
            }
        }
        if (!ANY((inside[0] | inside[CHAINS - 1]) != 0)) break;
    }

    MASK lanes[PIXELS];
#pragma unroll
    for (int c = 0; c < CHAINS; c++) STORE(count[c], lanes + c * WIDTH);
    for (int p = 0; p < PIXELS; p++)
        if (x + p < width) counts[y * width + x + p] = min((uint)lanes[p], (uint)limit);
}
