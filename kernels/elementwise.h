// The kernel of evaluate(). The generated text before it defines compute() and store().
//
// A work-group owns BLOCK consecutive elements, and its work-items take neighbouring vectors.

#define BATCH 4

KERNEL void evaluate(long n, __global RESULT *out PARAMETERS) {
    const long block = get_group_id(0) * BLOCK, first = block + get_local_id(0) * WIDTH;
#if !SPLITCL_CPU
    // A GPU needs several loads in flight, and no compiler moves a load above a store to out, which may
    // be an operand. So a work-item computes a batch before it stores any of it.
    if (block + BLOCK <= n) {
#pragma unroll 1
        for (int step = 0; step < BLOCK; step += BATCH * GROUP) {
            HELD values[BATCH];
#pragma unroll
            for (int b = 0; b < BATCH; b++) values[b] = compute(first + step + b * GROUP, n ARGUMENTS);
#pragma unroll
            for (int b = 0; b < BATCH; b++) store(values[b], out, first + step + b * GROUP, n);
        }
        return;
    }
#endif
#pragma unroll 1
    for (int step = 0; step < BLOCK; step += GROUP * WIDTH) {
        const long i = first + step;
        if (i < n) store(compute(i, n ARGUMENTS), out, i, n);
    }
}
