// One text for scalars and for vectors of the width that suits a device.
// splitcl defines SPLITCL_CPU and SPLITCL_WIDTH for each device. Without them, this is code for a GPU.

#ifndef SPLITCL_CPU
#define SPLITCL_CPU 0
#endif
#ifndef SPLITCL_WIDTH
#define SPLITCL_WIDTH 1
#endif

// A CPU gets explicit vectors, whatever its compiler would do.
#if SPLITCL_CPU && SPLITCL_WIDTH == 1
#define WIDTH 16
#else
#define WIDTH SPLITCL_WIDTH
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
