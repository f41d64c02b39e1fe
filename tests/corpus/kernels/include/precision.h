#ifndef PRECISION_H
#define PRECISION_H

#if defined(DOUBLE_PRECISION) && defined(cl_khr_fp64)
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double real;
typedef double2 complex_t;
#else
typedef float real;
typedef float2 complex_t;
#endif

#endif
