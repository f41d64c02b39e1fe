/* Kernels that work by the group: barriers, local memory and one result for each group. */

#define BLOCK 64

__kernel void reduce(__global const int *in, __global int *partial, __local int *scratch, unsigned int n)
{
    unsigned int tid = get_local_id(0);
    unsigned int i = get_group_id(0) * (get_local_size(0) * 2) + tid;
    scratch[tid] = (i < n) ? in[i] : 0;
    if (i + get_local_size(0) < n)
        scratch[tid] += in[i + get_local_size(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (unsigned int s = get_local_size(0) / 2; s > 0; s >>= 1) {
        if (tid < s)
            scratch[tid] += scratch[tid + s];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (tid == 0)
        partial[get_group_id(0)] = scratch[0];
}

__kernel void strided_dot(__global const float *x, __global const float *y, __global float *partial, int n)
{
    __local float sums[BLOCK];
    const int lid = get_local_id(0), grid = BLOCK * get_num_groups(0);
    int i = get_group_id(0) * BLOCK + lid;
    float sum = 0;
    while (i < n) {
        sum += x[i] * y[i];
        i += grid;
    }
    sums[lid] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (!lid) {
        for (int k = 1; k < BLOCK; k++)
            sum += sums[k];
        partial[get_group_id(0)] = sum;
    }
}

inline uint scan_in_group(uint value, __local uint *line)
{
    uint at = get_local_id(0);
    line[at] = 0;
    at += get_local_size(0);
    line[at] = value;
    for (uint offset = 1; offset < get_local_size(0); offset <<= 1) {
        barrier(CLK_LOCAL_MEM_FENCE);
        uint sum = line[at] + line[at - offset];
        barrier(CLK_LOCAL_MEM_FENCE);
        line[at] = sum;
    }
    return line[at];
}

__kernel void scan(__global uint *data, __global uint *totals, __local uint *line)
{
    uint sum = scan_in_group(data[get_global_id(0)], line);
    data[get_global_id(0)] = sum;
    if (get_local_id(0) == get_local_size(0) - 1)
        totals[get_group_id(0)] = sum;
}

__kernel void add_offsets(__global uint *data, __global const uint *offsets)
{
    __local uint offset;
    if (get_local_id(0) == 0)
        offset = offsets[get_group_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    data[get_global_id(0)] += offset;
}

__kernel void digit_counts(__global const uint *keys, __global uint *counts, int shift)
{
    __local uint digits[16];
    int lid = get_local_id(0);
    if (lid < 16)
        digits[lid] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(&digits[(keys[get_global_id(0)] >> shift) & 0xF]);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lid < 16)
        counts[lid * get_num_groups(0) + get_group_id(0)] = digits[lid];
}

__kernel void staged_copy(__global const float *in, __global float *out)
{
    __local float tile[BLOCK];
    size_t first = get_group_id(0) * BLOCK;
    event_t done = async_work_group_copy(tile, in + first, BLOCK, 0);
    wait_group_events(1, &done);
    tile[get_local_id(0)] *= get_local_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    done = async_work_group_copy(&out[first], tile, BLOCK, 0);
    wait_group_events(1, &done);
}

__kernel void pathfinder(__global int *wall, __global int *costs, __global int *results, int cols)
{
    __local int before[BLOCK];
    int tx = get_local_id(0);
    int x = (BLOCK - 2) * (int)get_group_id(0) - 1 + tx;
    bool valid = x >= 0 && x < cols;
    before[tx] = valid ? costs[x] : INT_MAX;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (valid && tx > 0 && tx < BLOCK - 1)
        results[x] = wall[x] + min(before[tx], min(before[tx - 1], before[tx + 1]));
}

__kernel void all_pairs(__global const float4 *bodies, __global float4 *pull, __local float4 *cache)
{
    int lid = get_local_id(0), size = get_local_size(0);
    float4 mine = bodies[get_global_id(0)], total = (float4)(0.0f);
    for (int tile = 0; tile < get_num_groups(0); tile++) {
        cache[lid] = bodies[tile * size + lid];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int j = 0; j < size; j++)
            total.xyz += (cache[j].xyz - mine.xyz) * cache[j].w;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    pull[get_global_id(0)] = total;
}
