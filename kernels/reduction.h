// The kernel of reduce(). The generated text before it defines compute() and fold().
//
// A work-group folds BLOCK consecutive elements into one pair: a value, and what the value alone
// would lose (the rounding error of a sum, the exponent of a product).

KERNEL void reduce(long n, __global RESULT *pairs PARAMETERS) {
    const long group = get_group_id(0), item = get_local_id(0);
    const V(RESULT) identity = (V(RESULT))(IDENTITY), zero = (V(RESULT))(0);
    V(RESULT) value = identity, extra = zero;

#if SPLITCL_CPU
    // A core runs a work-group's items in turn, so one of them streams through the whole block.
    if (item != 0) return;
    RESULT values[WIDTH], extras[WIDTH];
    const long end = min(n, (group + 1) * BLOCK);
    for (long i = group * BLOCK; i < end; i += WIDTH) {
        V(RESULT) next = compute(i, n ARGUMENTS);
        if (i + WIDTH > n) {
            STORE(next, values);
            for (long lane = n - i; lane < WIDTH; lane++) values[lane] = IDENTITY;
            next = LOAD(values);
        }
        fold(&value, &extra, next, zero);
    }
    STORE(value, values);
    STORE(extra, extras);
    for (int lane = 1; lane < WIDTH; lane++)
        fold(&value, &extra, (V(RESULT))(values[lane]), (V(RESULT))(extras[lane]));
#else
    __local RESULT values[GROUP], extras[GROUP];
#pragma unroll 4
    for (int step = 0; step < BLOCK; step += GROUP) {
        const long i = group * BLOCK + step + item;
        fold(&value, &extra, i < n ? compute(i, n ARGUMENTS) : identity, zero);
    }
    for (int active = GROUP / 2; active > 0; active /= 2) {
        if (item >= active && item < 2 * active) {
            values[item] = value;
            extras[item] = extra;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < active) fold(&value, &extra, values[item + active], extras[item + active]);
    }
    if (item != 0) return;
#endif

    pairs[2 * group] = FIRST(value);
    pairs[2 * group + 1] = FIRST(extra);
}
