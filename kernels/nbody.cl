// The gravitational acceleration of each body by all others, with G = 1. A row of positions or of
// accelerations is (x, y, z). Bodies at one point do not pull on each other.
//
// Launch: local_size = GROUP, and one work-item for each body, rounded up.

#ifndef REAL
#define REAL float
#endif

#include "vectors.h"

#define GROUP 128

__attribute__((vec_type_hint(V(float))))
__kernel void nbody(long n, __global const REAL *positions, __global const REAL *masses,
                    REAL softening_squared, __global REAL *accelerations) {
    const int item = get_local_id(0);
    const long i = get_group_id(0) * GROUP + item * WIDTH;
#if SPLITCL_CPU
    if (item >= GROUP / WIDTH || i >= n) return;
#else
    __local JOIN(REAL, 4) tile[GROUP];
#endif

    REAL lanes[3][WIDTH];
    for (int lane = 0; lane < WIDTH; lane++)
        for (int axis = 0; axis < 3; axis++) lanes[axis][lane] = positions[3 * min(i + lane, n - 1) + axis];
    const V(REAL) x = LOAD(lanes[0]), y = LOAD(lanes[1]), z = LOAD(lanes[2]);
    V(REAL) ax = 0, ay = 0, az = 0;

#define BODY(j) (JOIN(REAL, 4))(positions[3 * (j)], positions[3 * (j) + 1], positions[3 * (j) + 2], masses[j])
    // Summing GROUP bodies at a time keeps the rounding error small.
    for (long first = 0; first < n; first += GROUP) {
        V(REAL) px = 0, py = 0, pz = 0;
#if SPLITCL_CPU
        for (long j = first; j < min(first + GROUP, n); j++) {
            const JOIN(REAL, 4) other = BODY(j);
#else
        // The last tile is filled up with bodies of no mass.
        barrier(CLK_LOCAL_MEM_FENCE);
        tile[item] = first + item < n ? BODY(first + item) : (JOIN(REAL, 4))(0);
        barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll 8
        for (int j = 0; j < GROUP; j++) {
            const JOIN(REAL, 4) other = tile[j];
#endif
            const V(REAL) dx = other.x - x, dy = other.y - y, dz = other.z - z;
            const V(REAL) squared = dx * dx + (dy * dy + dz * dz);
            const V(REAL) inverse = squared > 0 ? rsqrt(squared + softening_squared) : (V(REAL))(0);
            const V(REAL) pull = other.w * inverse * inverse * inverse;
            px += pull * dx;
            py += pull * dy;
            pz += pull * dz;
        }
        ax += px;
        ay += py;
        az += pz;
    }

    STORE(ax, lanes[0]);
    STORE(ay, lanes[1]);
    STORE(az, lanes[2]);
    for (int lane = 0; lane < WIDTH; lane++)
        for (int axis = 0; axis < 3; axis++)
            if (i + lane < n) accelerations[3 * (i + lane) + axis] = lanes[axis][lane];
}
