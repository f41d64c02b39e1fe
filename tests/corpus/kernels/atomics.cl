/* Global atomics: first those that commute, then those whose order shows. */

#pragma OPENCL EXTENSION cl_khr_global_int32_base_atomics : enable

__kernel void histogram(__global const uchar *data, __global uint *bins)
{
    __local uint own[256];
    for (int b = get_local_id(0); b < 256; b += get_local_size(0))
        own[b] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(own + data[get_global_id(0)]);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int b = get_local_id(0); b < 256; b += get_local_size(0))
        atomic_add(bins + b, own[b]);
}

__kernel void count_inside(__global const int2 *points, volatile __global int *hits, int radius)
{
    int2 p = points[get_global_id(0)];
    if (p.x * p.x + p.y * p.y <= radius * radius)
        atom_inc(hits);
}

__kernel void extremes(__global const int *x, __global int *lowest, __global int *highest)
{
    atomic_min(lowest, x[get_global_id(0)] - 50);
    atomic_max(highest, x[get_global_id(0)] * (int)get_global_id(0));
}

__kernel void bloom(__global const uint *keys, __global uint *filter, uint bits)
{
    uint hash = (keys[get_global_id(0)] * 2654435761u + get_global_id(0)) % bits;
    atomic_or(&filter[hash / 32], 1u << (hash % 32));
}

/* Every ticket holder stores the same value, so the order of the tickets does not show in the result. */
__kernel void take_tickets(__global const int *x, __global int *queue, __global int *length)
{
    if (x[get_global_id(0)] > 50)
        queue[atomic_inc(length)] = 7;
}

__kernel void float_sum(__global const float *x, volatile __global float *total)
{
    union { uint bits; float value; } seen, wanted;
    do {
        seen.value = *total;
        wanted.value = seen.value + x[get_global_id(0)];
    } while (atomic_cmpxchg((volatile __global uint *)total, seen.bits, wanted.bits) != seen.bits);
}

__kernel void mark_owners(__global const int *slots, __global int *taken)
{
    atomic_xchg(&taken[slots[get_global_id(0)]], 1);
}
