// c = a b, where a is m by k and b is k by n.
//
// Launch: local_size = (SIDE, SIDE), and one work-group for each TILE by TILE block of c.
// Both versions keep a patch of c in registers while they run along k.

#ifndef REAL
#define REAL float
#endif

#include "vectors.h"

#define SIDE 16
#define TILE 128
#define PATCH (TILE / SIDE)

#if SPLITCL_CPU
// A patch is PATCH rows of VECTORS vectors. DEPTH rows of b under it are packed to stay in the L1 cache.
#define VECTORS (8 / (int)sizeof(REAL))
#define STRIP (VECTORS * WIDTH)
#define DEPTH 128
#define EACH_VECTOR _Pragma("unroll") for (int v = 0; v < VECTORS; v++)
#define EACH_ROW _Pragma("unroll") for (int r = 0; r < PATCH; r++)

__kernel void matmul(long m, long n, long k, __global const REAL *a, __global const REAL *b,
                     __global REAL *c) {
    // Not private: PoCL would put a copy for every work-item on the stack.
    __local V(REAL) sums[TILE][VECTORS], panel[DEPTH][VECTORS];
    // A core runs a work-group's items in turn, so one of them computes the whole tile.
    if (get_local_id(0) != 0 || get_local_id(1) != 0) return;
    const long top = get_group_id(1) * TILE, first = get_group_id(0) * TILE;

    for (long left = first; left < min(first + TILE, n); left += STRIP) {
        for (int row = 0; row < TILE; row++) EACH_VECTOR sums[row][v] = 0;
        for (long near = 0; near < k; near += DEPTH) {
            const int depth = min((long)DEPTH, k - near);
            for (int d = 0; d < depth; d++) {
                if (left + STRIP <= n) {
                    EACH_VECTOR panel[d][v] = V(vload)(v, b + (near + d) * n + left);
                } else {
                    for (int j = 0; j < STRIP; j++)
                        ((__local REAL *)panel[d])[j] = left + j < n ? b[(near + d) * n + left + j] : 0;
                }
            }
            for (int row = 0; row < TILE && top + row < m; row += PATCH) {
                V(REAL) patch[PATCH][VECTORS];
                EACH_ROW EACH_VECTOR patch[r][v] = 0;
                for (int d = 0; d < depth; d++)
                    EACH_ROW EACH_VECTOR
                        patch[r][v] += a[min(top + row + r, m - 1) * k + near + d] * panel[d][v];
                EACH_ROW EACH_VECTOR sums[row + r][v] += patch[r][v];
            }
        }
        for (int row = 0; row < TILE; row++)
            for (int j = 0; j < STRIP; j++)
                if (top + row < m && left + j < n)
                    c[(top + row) * n + left + j] = ((__local REAL *)sums[row])[j];
    }
}

#else

// A work-item's patch is two runs of RUN rows by two runs of RUN columns, half a tile apart, so that
// neighbours read local memory in whole words and without bank conflicts. The next DEPTH steps of k
// are fetched into registers while the present ones are multiplied.
#define DEPTH 8
#define RUN (PATCH / 2)
#define SHARE (TILE * DEPTH / (SIDE * SIDE))
#define WITHIN_TILE(item, p) ((p) / RUN * (TILE / 2) + (item) * RUN + (p) % RUN)

__kernel __attribute__((reqd_work_group_size(SIDE, SIDE, 1)))
void matmul(long m, long n, long k, __global const REAL *a, __global const REAL *b, __global REAL *c) {
    __local REAL a_tile[DEPTH][TILE + RUN] __attribute__((aligned(16)));
    __local REAL b_tile[DEPTH][TILE] __attribute__((aligned(16)));
    const int x = get_local_id(0), y = get_local_id(1), item = y * SIDE + x;
    const long top = get_group_id(1) * TILE, left = get_group_id(0) * TILE;
    const int a_row = item / DEPTH, a_step = item % DEPTH, b_step = item / (TILE / SHARE);
    const int b_column = item % (TILE / SHARE);

    REAL sums[PATCH][PATCH] = {{0}}, a_next[SHARE] = {0}, b_next[SHARE] = {0};
    for (long near = 0; near < k + DEPTH; near += DEPTH) {
#pragma unroll
        for (int s = 0; s < SHARE; s++) {
            const int offset = s * (TILE / SHARE);
            const long row = top + a_row + offset, column = left + b_column + offset;
            a_tile[a_step][a_row + offset] = a_next[s];
            b_tile[b_step][b_column + offset] = b_next[s];
            a_next[s] = row < m && near + a_step < k ? a[row * k + near + a_step] : 0;
            b_next[s] = column < n && near + b_step < k ? b[(near + b_step) * n + column] : 0;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
        for (int d = 0; d < DEPTH; d++) {
#pragma unroll
            for (int i = 0; i < PATCH; i++) {
#pragma unroll
                for (int j = 0; j < PATCH; j++)
                    sums[i][j] += a_tile[d][WITHIN_TILE(y, i)] * b_tile[d][WITHIN_TILE(x, j)];
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

#pragma unroll
    for (int i = 0; i < PATCH; i++) {
#pragma unroll
        for (int j = 0; j < PATCH; j++) {
            const long row = top + WITHIN_TILE(y, i), column = left + WITHIN_TILE(x, j);
            if (row < m && column < n) c[row * n + column] = sums[i][j];
        }
    }
}

#endif
