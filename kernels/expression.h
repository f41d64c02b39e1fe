// The vocabulary of generated expressions: one text serves scalars and vectors of any width.

// NumPy rounds after every operation.
#pragma OPENCL FP_CONTRACT OFF

#ifndef SPLITCL_CPU
#define SPLITCL_CPU 0
#endif
#ifndef SPLITCL_WIDTH
#define SPLITCL_WIDTH 1
#endif

// A CPU gets explicit vectors, whatever its compiler would do.
#if SPLITCL_CPU && SPLITCL_WIDTH == 1
#define WIDTH 16
#elif SPLITCL_CPU
#define WIDTH SPLITCL_WIDTH
#else
#define WIDTH 1
#endif

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)

#if WIDTH > 1
#define V(name) JOIN(name, WIDTH)
#define LOAD(p) V(vload)(0, p)
#define STORE(v, p) V(vstore)(v, 0, p)
#define FIRST(v) (v).s0
#define ANY(mask) any(mask)
#else
#define V(name) name
#define LOAD(p) (p)[0]
#define STORE(v, p) (p)[0] = (v)
#define FIRST(v) (v)
#define ANY(mask) (mask)
#endif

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
