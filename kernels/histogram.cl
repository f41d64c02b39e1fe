// Counts the values with edges[b] <= value < edges[b + 1], for each bin b. The last bin is closed.
//
// Launch: local_size = GROUP, and one work-group for each BLOCK values. counts holds "copies" rows
// of bins, which the caller adds up: work-groups that run together add to different rows.
//
// (value - edges[0]) * scale guesses the bin. It never falls as the value grows, and the caller has
// measured that at no edge is it further than "margin" from the edge's number. So a guess further
// than that from any integer is right, and only the others are compared with the edges.

#pragma OPENCL FP_CONTRACT OFF

// The values' type, and the type that they are compared with the edges in.
#ifndef VALUE
#define VALUE float
#endif
#ifndef REAL
#define REAL float
#endif
// A work-group counts up to this many bins in local memory. With 0, it counts straight into counts.
#ifndef LOCAL_BINS
#define LOCAL_BINS 1024
#endif

#include "vectors.h"

#define GROUP 256
#define BLOCK 32768

// Slot 0 is for values below the edges or NaN, slot b + 1 for bin b, and slot bins + 1 for values above.
static inline int exact_slot(REAL value, int guess, int bins, __global const REAL *edges) {
    int low = clamp(guess, 1, bins) - 1;
    if (edges[low] <= value && value < edges[low + 1]) return low + 1;
    if (!(edges[0] <= value && value <= edges[bins])) return 0;
    low = 0;
    for (int rest = bins; rest > 1; rest -= rest / 2)
        low += edges[low + rest / 2] <= value ? rest / 2 : 0;
    return low + 1;
}

// Returns the guessed slots, each with its bits flipped where it is in doubt.
#define GUESS(name, T, I, to_T, to_I)                                               \
    static inline I name(T value, REAL lowest, REAL scale, REAL margin, int bins) { \
        T at = (value - lowest) * scale;                                            \
        at = at > -0.5f ? at : (T)(-0.5f);                                          \
        at = at < bins + 0.5f ? at : (T)(bins + 0.5f);                              \
        const I slot = to_I(at + 1);                                                \
        const T above = at - to_T(slot - 1);                                        \
        return to_I(above > margin && above < 1 - margin) != 0 ? slot : ~slot;      \
    }
GUESS(guess, REAL, int, (REAL), (int))
#if SPLITCL_CPU
GUESS(guesses, V(REAL), V(int), V(JOIN(convert_, REAL)), V(convert_int))
#endif

#if !LOCAL_BINS
#define COUNT(slot) if ((slot) >= 1 && (slot) <= bins) atomic_inc(counts + row + (slot) - 1)
#elif SPLITCL_CPU
#define COUNT(slot) slots[slot]++
#else
#define COUNT(slot) atomic_inc(slots + (slot))
#endif

__attribute__((vec_type_hint(V(float))))
__kernel void histogram(long n, __global const VALUE *values, int bins, __global const REAL *edges,
                        REAL scale, REAL margin, int copies, __global uint *counts) {
    const long first = get_group_id(0) * BLOCK, row = get_group_id(0) % copies * bins;
    const REAL lowest = edges[0];
    __local uint slots[LOCAL_BINS + 2];
#if SPLITCL_CPU
    // A core runs a work-group's items in turn, so one of them counts the block, with no atomics.
    if (get_local_id(0) != 0) return;
    const int item = 0, items = 1;
#define WAIT()
#else
    const int item = get_local_id(0), items = GROUP;
#define WAIT() barrier(CLK_LOCAL_MEM_FENCE)
#endif

#if LOCAL_BINS
    for (int slot = item; slot < bins + 2; slot += items) slots[slot] = 0;
    WAIT();
#endif

#if SPLITCL_CPU
    if (first + BLOCK <= n) {
        for (long i = first; i < first + BLOCK; i += GROUP) {
            int guessed[GROUP];
            for (int j = 0; j < GROUP; j += WIDTH) {
                const V(REAL) some = V(JOIN(convert_, REAL))(LOAD(values + i + j));
                STORE(guesses(some, lowest, scale, margin, bins), guessed + j);
            }
#pragma unroll 4
            for (int j = 0; j < GROUP; j++) {
                int slot = guessed[j];
                if (slot < 0) slot = exact_slot(values[i + j], ~slot, bins, edges);
                COUNT(slot);
            }
        }
    } else
#endif
    {
        for (long i = first + item; i < min(first + BLOCK, n); i += items) {
            const REAL value = values[i];
            int slot = guess(value, lowest, scale, margin, bins);
            if (slot < 0) slot = exact_slot(value, ~slot, bins, edges);
            COUNT(slot);
        }
    }

#if LOCAL_BINS
    WAIT();
    for (int bin = item; bin < bins; bin += items)
        if (slots[bin + 1]) atomic_add(counts + row + bin, slots[bin + 1]);
#endif
}
