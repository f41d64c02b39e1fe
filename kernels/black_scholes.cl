// Prices of European calls and puts.
//
// Launch: local_size = GROUP, and one work-group for each BLOCK options.

#ifndef REAL
#define REAL float
#endif

#include "vectors.h"

#define GROUP 256
#define BLOCK 4096

// Lanes past the end repeat the last element.
static inline V(REAL) load(__global const REAL *p, long i, long n) {
    if (WIDTH == 1 || i + WIDTH <= n) return LOAD(p + i);
    REAL lanes[WIDTH];
    for (int lane = 0; lane < WIDTH; lane++) lanes[lane] = p[min(i + lane, n - 1)];
    return LOAD(lanes);
}

static inline void store(V(REAL) v, __global REAL *p, long i, long n) {
    if (WIDTH == 1 || i + WIDTH <= n) {
        STORE(v, p + i);
    } else {
        REAL lanes[WIDTH];
        STORE(v, lanes);
        for (int lane = 0; lane < WIDTH; lane++)
            if (i + lane < n) p[i + lane] = lanes[lane];
    }
}

// The smaller of N(d) and N(-d), which 1 - N(d) would lose to rounding.
static inline V(REAL) normal_tail(V(REAL) d) {
    return 0.5f * erfc(fabs(d) * sqrt((REAL)0.5f));
}

__attribute__((vec_type_hint(V(float))))
__kernel void black_scholes(long n, __global const REAL *spot, __global const REAL *strike,
                            __global const REAL *years, REAL rate, REAL volatility,
                            __global REAL *call, __global REAL *put) {
    const long first = get_group_id(0) * BLOCK + get_local_id(0) * WIDTH;
    for (int step = 0; step < BLOCK; step += GROUP * WIDTH) {
        const long i = first + step;
        if (i < n) {
            const V(REAL) s = load(spot, i, n), k = load(strike, i, n), t = load(years, i, n);
            const V(REAL) spread = volatility * sqrt(t), discounted = k * exp(-rate * t);
            const V(REAL) moneyness = log(s / k) + rate * t;
            // At the money and at expiry, the limit of 0 / 0 is 0.
            const V(REAL) d1 = (moneyness == 0 ? moneyness : moneyness / spread) + 0.5f * spread;
            const V(REAL) d2 = d1 - spread;
            const V(REAL) tail1 = normal_tail(d1), tail2 = normal_tail(d2);
            store(s * (d1 > 0 ? 1 - tail1 : tail1) - discounted * (d2 > 0 ? 1 - tail2 : tail2), call, i, n);
            store(discounted * (d2 > 0 ? tail2 : 1 - tail2) - s * (d1 > 0 ? tail1 : 1 - tail1), put, i, n);
        }
    }
}
