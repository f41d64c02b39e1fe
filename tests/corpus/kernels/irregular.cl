/* Addresses that come from data, or from bit tricks. */

__kernel void spmv_csr(__global const float *values, __global const int *columns, __global const int *starts,
                       __global const float *x, __global float *y)
{
    int row = get_global_id(0);
    float sum = 0;
    for (int j = starts[row]; j < starts[row + 1]; j++)
        sum += values[j] * x[columns[j]];
    y[row] = sum;
}

__kernel void spmv_ellpack(__global float *values, __global int *columns, __global float *x, __global float *y,
                           int rows, int per_row)
{
    int t = get_global_id(0);
    if (t < rows) {
        float sum = 0;
        for (int i = 0; i < per_row; i++)
            sum += values[i * rows + t] * x[columns[i * rows + t]];
        y[t] = sum;
    }
}

__kernel void look_up(__global const uchar *pixels, __global const int *palette, __global int *out)
{
    out[get_global_id(0)] = palette[pixels[get_global_id(0)]];
}

__kernel void lower_bound(__global const int *sorted, int n, __global const int *keys, __global int *places)
{
    int key = keys[get_global_id(0)], low = 0, high = n;
    while (low < high) {
        int middle = (low + high) >> 1;
        if (sorted[middle] < key)
            low = middle + 1;
        else
            high = middle;
    }
    places[get_global_id(0)] = low;
}

__kernel void permute(__global const short *in, __global const uint *ranks, __global short *out)
{
    out[ranks[get_global_id(0)]] = in[get_global_id(0)];
}

__kernel void expand_frontier(__global char *frontier, __global const int *edges, __global const char *visited,
                              __global char *next, __global int *again, int degree)
{
    int node = get_global_id(0);
    if (frontier[node]) {
        frontier[node] = 0;
        for (int e = node * degree; e < (node + 1) * degree; e++)
            if (!visited[edges[e]]) {
                next[edges[e]] = 1;
                *again = 1;
            }
    }
}

__kernel void bitonic_pass(__global uint *keys, uint distance, uint block)
{
    uint id = get_global_id(0);
    uint left = (id % distance) + (id / distance) * 2 * distance, right = left + distance;
    uint a = keys[left], b = keys[right];
    bool rising = (left & block) == 0;
    keys[left] = rising ? min(a, b) : max(a, b);
    keys[right] = rising ? max(a, b) : min(a, b);
}

__kernel void bit_reverse(__global const float *in, __global float *out, int bits)
{
    uint from = get_global_id(0), to = 0;
    for (int b = 0; b < bits; b++)
        to |= ((from >> b) & 1) << (bits - 1 - b);
    out[to] = in[from];
}

__kernel void assign_clusters(__global float *features, __global float *centres, __global int *membership,
                              int points, int clusters, int dimensions)
{
    unsigned int point = get_global_id(0);
    if (point >= points)
        return;
    float least = FLT_MAX;
    int best = 0;
    for (int c = 0; c < clusters; c++) {
        float distance = 0;
        for (int d = 0; d < dimensions; d++) {
            float gap = features[d * points + point] - centres[c * dimensions + d];
            distance += gap * gap;
        }
        if (distance < least) {
            least = distance;
            best = c;
        }
    }
    membership[point] = best;
}
