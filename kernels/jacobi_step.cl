// One Jacobi sweep for Laplace's equation: each inner cell becomes the mean of its four neighbours,
// and the border keeps its values.
//
// Launch: local_size = GROUP, and one work-group for each BLOCK cells, counted in C order.

#ifndef REAL
#define REAL float
#endif

#include "vectors.h"

#define GROUP 256
#define BLOCK 4096

#define ONE(p) (p)[0]
#define MEAN_AROUND(READ, p) (0.25f * (READ(p - width) + READ(p + width) + READ(p - 1) + READ(p + 1)))

__attribute__((vec_type_hint(V(float))))
__kernel void jacobi_step(long height, long width, __global const REAL *restrict grid,
                          __global REAL *restrict out) {
    const long n = height * width, first = get_group_id(0) * BLOCK;
#if SPLITCL_CPU
    // One work-item streams through the block as if rows had no ends, and then restores the ends.
    if (get_local_id(0) != 0) return;
    const long end = min(first + BLOCK, n);
    for (long i = first; i < end; i += WIDTH) {
        if (i >= width && i + WIDTH <= n - width) {
            STORE(MEAN_AROUND(LOAD, grid + i), out + i);
        } else {
            for (long j = i; j < min(i + WIDTH, n); j++)
                out[j] = j >= width && j < n - width ? MEAN_AROUND(ONE, grid + j) : grid[j];
        }
    }
    for (long at = -(first % width); at < BLOCK; at += width) {
        const long left = clamp(at, 0L, BLOCK - 1L), right = clamp(at + width - 1, 0L, BLOCK - 1L);
        if (left == at && first + left < n) out[first + left] = grid[first + left];
        if (right == at + width - 1 && first + right < n) out[first + right] = grid[first + right];
    }
#else
    // Away from the first and last rows no load is conditional, so that several can be in flight.
    const long stride = GROUP % width;
    long column = (first + get_local_id(0)) % width;
    if (first >= width && first + BLOCK <= n - width) {
#pragma unroll 4
        for (int step = 0; step < BLOCK; step += GROUP) {
            const long i = first + step + get_local_id(0);
            const REAL own = grid[i], mean = MEAN_AROUND(ONE, grid + i);
            out[i] = column > 0 && column < width - 1 ? mean : own;
            column += column + stride < width ? stride : stride - width;
        }
    } else {
        for (long i = first + get_local_id(0); i < min(first + BLOCK, n); i += GROUP) {
            const bool inner = i >= width && i < n - width && i % width > 0 && i % width < width - 1;
            out[i] = inner ? MEAN_AROUND(ONE, grid + i) : grid[i];
        }
    }
#endif
}
