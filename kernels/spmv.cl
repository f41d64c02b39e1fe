// y = A x, for a matrix A in compressed sparse rows.
//
// Launch: local_size = GROUP, and one work-group for each GROUP / LANES rows. Which of data and
// indices a work-group reads depends on indptr, so the caller declares it with access=, for each run of
// "stretch" work-groups. The kernel keeps to that range and to x whatever the matrix holds, and sets
// *malformed where it had to.

#ifndef REAL
#define REAL float
#endif
#ifndef INDEX
#define INDEX int
#endif
// The work-items that share a row on a GPU: a power of two.
#ifndef LANES
#define LANES 1
#endif

#include "vectors.h"

#define GROUP 128
#define ROWS (GROUP / LANES)

__kernel void spmv(long rows, long columns, long stretch, __global const REAL *data,
                   __global const INDEX *indices, __global const INDEX *indptr, __global const REAL *x,
                   __global REAL *y, __global int *malformed) {
#if SPLITCL_CPU
    // A core runs a work-group's items in turn, so one of them streams through all its rows.
    if (get_local_id(0) != 0) return;
#endif
    const long first = get_group_id(0) * ROWS, end = min(first + ROWS, rows);
    const long outset = get_group_id(0) / stretch * stretch * ROWS;
    const long lowest = indptr[outset], highest = indptr[min(outset + stretch * ROWS, rows)];
    bool sound = true;

#define BOUNDS(row)                                                    \
    long k = indptr[row], stop = indptr[(row) + 1];                    \
    sound &= lowest <= k && k <= stop && stop <= highest;              \
    k = clamp(k, lowest, highest);                                     \
    stop = min(stop, highest);
#define ADD(sum, k)                                                    \
    {                                                                  \
        const ulong column = indices[k];                               \
        if (column < columns) sum += data[k] * x[column];              \
        else sound = false;                                            \
    }

#if SPLITCL_CPU
    for (long row = first; row < end; row++) {
        BOUNDS(row)
#ifdef __clang__
        // A processor's own prefetcher starts anew at each page.
        __builtin_prefetch(data + k + 512, 0, 2);
        __builtin_prefetch(indices + k + 512, 0, 2);
#endif
        REAL sum = 0, other = 0;
        for (; k + 4 <= stop; k += 4) {
            ADD(sum, k) ADD(other, k + 1) ADD(sum, k + 2) ADD(other, k + 3)
        }
        for (; k < stop; k++) ADD(sum, k)
        y[row] = sum + other;
    }
#else
    __local REAL sums[GROUP];
    const int item = get_local_id(0);
    REAL sum = 0;
    if (first + item / LANES < rows) {
        BOUNDS(first + item / LANES)
        for (k += item % LANES; k < stop; k += LANES) ADD(sum, k)
    }
    sums[item] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < ROWS && first + item < rows) {
        sum = 0;
        for (int lane = 0; lane < LANES; lane++) sum += sums[item * LANES + lane];
        y[first + item] = sum;
    }
#endif

    if (!sound) atomic_or(malformed, 1);
}
