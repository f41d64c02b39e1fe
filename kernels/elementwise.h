// The kernel of evaluate(). The generated text before it defines compute() and store().
//
// A work-group owns BLOCK consecutive elements, and its work-items take neighbouring vectors.

KERNEL void evaluate(long n, __global RESULT *out PARAMETERS) {
    const long first = get_group_id(0) * BLOCK + get_local_id(0) * WIDTH;
    for (int step = 0; step < BLOCK; step += GROUP * WIDTH) {
        const long i = first + step;
        if (i < n) store(compute(i, n ARGUMENTS), out, i, n);
    }
}
