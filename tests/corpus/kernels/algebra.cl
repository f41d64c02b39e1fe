/* Dense linear algebra: rows, columns, pivots and middle axes. */

typedef float DATA_TYPE;
#define TILE 8

__kernel void gemm(__global DATA_TYPE *a, __global DATA_TYPE *b, __global DATA_TYPE *c,
                   DATA_TYPE alpha, DATA_TYPE beta, int ni, int nj, int nk)
{
    int j = get_global_id(0);
    int i = get_global_id(1);
    if ((i < ni) && (j < nj)) {
        c[i * nj + j] *= beta;
        int k;
        for (k = 0; k < nk; k++)
            c[i * nj + j] += alpha * a[i * nk + k] * b[k * nj + j];
    }
}

__kernel __attribute__((reqd_work_group_size(TILE, TILE, 1)))
void tiled_product(__global float *C, __global float *A, __global float *B, int wA, int wB)
{
    __local float As[TILE][TILE], Bs[TILE][TILE];
    int bx = get_group_id(0), by = get_group_id(1), tx = get_local_id(0), ty = get_local_id(1);
    int aBegin = wA * TILE * by, aEnd = aBegin + wA - 1;
    float sum = 0;
    for (int a = aBegin, b = TILE * bx; a <= aEnd; a += TILE, b += TILE * wB) {
        As[ty][tx] = A[a + wA * ty + tx];
        Bs[ty][tx] = B[b + wB * ty + tx];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < TILE; ++k)
            sum += As[ty][k] * Bs[k][tx];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    C[get_global_id(1) * get_global_size(0) + get_global_id(0)] = sum;
}

__kernel void matvec(__global const float *M, __global const float *v, uint width, __global float *w)
{
    const __global float *row = M + get_global_id(0) * width;
    float dot = 0;
    for (uint x = 0; x < width; ++x)
        dot += row[x] * v[x];
    w[get_global_id(0)] = dot;
}

__kernel void column_sums(__global DATA_TYPE *sums, __global DATA_TYPE *data, int m, int n)
{
    int j = get_global_id(0);
    if (j < m) {
        sums[j] = 0.0f;
        for (int i = 0; i < n; i++)
            sums[j] += data[i * m + j];
    }
}

__kernel void column_scan(__global int *table, int rows, int cols)
{
    int c = get_global_id(0);
    for (int r = 1; r < rows; r++)
        table[r * cols + c] += table[(r - 1) * cols + c];
}

__kernel void transpose(__global float *odata, __global float *idata, int width, int height, __local float *block)
{
    unsigned int x = get_global_id(0), y = get_global_id(1);
    if (x < width && y < height)
        block[get_local_id(1) * (TILE + 1) + get_local_id(0)] = idata[y * width + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    x = get_group_id(1) * TILE + get_local_id(0);
    y = get_group_id(0) * TILE + get_local_id(1);
    if (x < height && y < width)
        odata[y * height + x] = block[get_local_id(0) * (TILE + 1) + get_local_id(1)];
}

__kernel void eliminate(__global float *a, __global const float *factors, int size, int pivot)
{
    int col = get_global_id(0), row = get_global_id(1) + pivot + 1;
    if (row < size)
        a[row * size + col] -= factors[row] * a[pivot * size + col];
}

/* Row k and column k cannot improve in step k, so nothing that is read is also written. */
__kernel void shortest_paths(__global uint *dist, uint nodes, uint k)
{
    int x = get_global_id(0), y = get_global_id(1);
    uint through = dist[y * nodes + k] + dist[k * nodes + x];
    if (through < dist[y * nodes + x])
        dist[y * nodes + x] = through;
}

__kernel void channel_bias(__global float *batch, __global const float *bias, int images, int pixels)
{
    int channel = get_global_id(0), channels = get_global_size(0);
    for (int n = 0; n < images; n++)
        for (int p = 0; p < pixels; p++)
            batch[(n * channels + channel) * pixels + p] += bias[channel];
}

__kernel void row_first(__global const int *a, __global int *b, int cols)
{
    int row = get_global_id(0), col = get_global_id(1);
    b[row * cols + col] = a[row * cols + col] * (row - col);
}
