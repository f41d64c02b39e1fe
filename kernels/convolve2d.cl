// Two-dimensional convolution:
// out[y][x] is the sum over i and j of image[y + top + i][x + left + j] times the flipped weights[i][j].
//
// Launch: local_size = (GROUP, 1), and one work-group for each GROUP columns and ROWS rows of out.
// A work-item slides ROWS sums down its columns, so each value that it loads is used ROWS times.

#ifndef REAL
#define REAL float
#endif
// Beyond its edges the image is fill (0), periodic (1) or mirrored (2).
#ifndef BOUNDARY
#define BOUNDARY 0
#endif

#include "vectors.h"

#define GROUP 128
#define ROWS 8

static inline long extended(long i, long size) {
#if BOUNDARY
    if (i < 0 || i >= size) {
        const long period = BOUNDARY * size, phase = (i % period + period) % period;
        return phase < size ? phase : period - 1 - phase;
    }
#endif
    return i;
}

static inline REAL pixel(__global const REAL *image, long height, long width, long y, long x, REAL fill) {
    y = extended(y, height);
    x = extended(x, width);
    return y >= 0 && y < height && x >= 0 && x < width ? image[y * width + x] : fill;
}

static inline V(REAL) pixels(__global const REAL *image, long height, long width, long y, long x, REAL fill) {
    if (WIDTH > 1 && y >= 0 && y < height && x >= 0 && x + WIDTH <= width) return LOAD(image + y * width + x);
    REAL lanes[WIDTH];
    for (int lane = 0; lane < WIDTH; lane++) lanes[lane] = pixel(image, height, width, y, x + lane, fill);
    return LOAD(lanes);
}

#define UNROLLED _Pragma("unroll")
// Unrolling by ROWS turns the sliding of the window into a renaming of registers. A CPU renames by itself.
#if SPLITCL_CPU
#define BY_ROWS
#else
#define BY_ROWS _Pragma("unroll 8")
#endif

// FETCH(row, column) reads the image. The loop is a macro so that the interior's copy has no checks.
#define ACCUMULATE(FETCH, UNROLLING)                                                       \
    for (int j = 0; j < filter_width; j++) {                                               \
        V(REAL) window[ROWS];                                                              \
        UNROLLED for (int r = 1; r < ROWS; r++) window[r] = FETCH(r - 1, j);               \
        UNROLLING for (int i = 0; i < filter_height; i++) {                                \
            const REAL weight = weights[(long)(filter_height - i) * filter_width - 1 - j]; \
            UNROLLED for (int r = 1; r < ROWS; r++) window[r - 1] = window[r];             \
            window[ROWS - 1] = FETCH(i + ROWS - 1, j);                                     \
            UNROLLED for (int r = 0; r < ROWS; r++) sums[r] += weight * window[r];         \
        }                                                                                  \
    }
#define INTERIOR(row, column) LOAD(image + (y + top + (row)) * width + x + left + (column))
#define ANYWHERE(row, column) pixels(image, height, width, y + top + (row), x + left + (column), fill)

__attribute__((vec_type_hint(V(float))))
__kernel void convolve2d(long height, long width, __global const REAL *image,
                         int filter_height, int filter_width, __global const REAL *weights,
                         long top, long left, REAL fill,
                         long out_height, long out_width, __global REAL *out) {
    if (get_local_id(0) >= GROUP / WIDTH) return;
    const long x = get_group_id(0) * GROUP + get_local_id(0) * WIDTH, y = get_global_id(1) * ROWS;
    if (x >= out_width) return;

    V(REAL) sums[ROWS];
#pragma unroll
    for (int r = 0; r < ROWS; r++) sums[r] = 0;
    if (y + top >= 0 && y + top + filter_height + ROWS - 1 <= height &&
        x + left >= 0 && x + left + filter_width + WIDTH - 1 <= width) {
        ACCUMULATE(INTERIOR, BY_ROWS)
    } else {
        ACCUMULATE(ANYWHERE, _Pragma("unroll 1"))
    }

#pragma unroll
    for (int r = 0; r < ROWS; r++) {
        if (y + r < out_height) {
            if (WIDTH == 1 || x + WIDTH <= out_width) {
                STORE(sums[r], out + (y + r) * out_width + x);
            } else {
                REAL lanes[WIDTH];
                STORE(sums[r], lanes);
                for (int lane = 0; lane < WIDTH; lane++)
                    if (x + lane < out_width) out[(y + r) * out_width + x + lane] = lanes[lane];
            }
        }
    }
}
