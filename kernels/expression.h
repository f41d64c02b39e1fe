// The vocabulary of generated expressions. It follows vectors.h.

// NumPy rounds after every operation.
#pragma OPENCL FP_CONTRACT OFF

// A processor's own prefetcher starts anew at each page. A kernel that only reads gains by asking for the next.
#if READS_ONLY && SPLITCL_CPU && defined(__clang__)
#define PREFETCH(p) __builtin_prefetch((__global const char *)(p) + 4096, 0, 2)
#else
#define PREFETCH(p)
#endif

// The hint keeps a compiler from vectorising vector code a second time.
#define KERNEL __kernel __attribute__((vec_type_hint(V(float))))
#define INLINE static inline __attribute__((always_inline))
#define CONVERT(type, v) V(convert_##type)(v)

// A true comparison is 1 in a scalar and -1 in a vector. A NumPy bool is always 1.
#define TRUTH(mask) (CONVERT(int, mask) & 1)
