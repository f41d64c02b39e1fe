/* Neighbourhoods, with each usual treatment of the edge. */

#define AT(r, c) ((r) * cols + (c))

__kernel void fir(__global const float *samples, __constant float *taps, __global float *out, int num_taps)
{
    int t = get_global_id(0);
    float acc = 0.0f;
    #pragma unroll 4
    for (int k = 0; k < num_taps; k++)
        acc += taps[k] * samples[t + k];
    out[t] = acc;
}

__kernel void jacobi(__global float *A, __global float *B, int rows, int cols)
{
    int j = get_global_id(0);
    int i = get_global_id(1);
    if ((i >= 1) && (i < (rows - 1)) && (j >= 1) && (j < (cols - 1))) {
        B[AT(i, j)] = 0.25f * (A[AT(i, j - 1)] + A[AT(i, j + 1)] + A[AT(i + 1, j)] + A[AT(i - 1, j)]);
    }
}

__kernel void box_blur(__global const uchar *src, __global ushort *dst, int rows, int cols, int radius)
{
    const int2 at = (int2)(get_global_id(0), get_global_id(1));
    ushort sum = 0;
    for (int dy = -radius; dy <= radius; dy++)
        for (int dx = -radius; dx <= radius; dx++)
            sum += src[AT(clamp(at.y + dy, 0, rows - 1), clamp(at.x + dx, 0, cols - 1))];
    dst[AT(at.y, at.x)] = sum;
}

__kernel void hotspot(__global float *power, __global float *temp, __global float *next, int rows, int cols)
{
    int c = get_global_id(0), r = get_global_id(1);
    int centre = AT(r, c);
    int north = (r == 0) ? centre : centre - cols;
    int south = (r == rows - 1) ? centre : centre + cols;
    int west = (c == 0) ? centre : centre - 1;
    int east = (c == cols - 1) ? centre : centre + 1;
    next[centre] = power[centre] + temp[north] + temp[south] + temp[west] + temp[east] - 4 * temp[centre];
}

__kernel void life(__global const int *board, __global int *next, int rows, int cols)
{
    int x = get_global_id(0), y = get_global_id(1);
    int up = (y + rows - 1) % rows, down = (y + 1) % rows;
    int left = (x + cols - 1) % cols, right = (x + 1) % cols;
    int alive = board[AT(up, left)] + board[AT(up, x)] + board[AT(up, right)] + board[AT(y, left)]
              + board[AT(y, right)] + board[AT(down, left)] + board[AT(down, x)] + board[AT(down, right)];
    next[AT(y, x)] = alive == 3 || (alive == 2 && board[AT(y, x)]);
}

__kernel void ring(__global const int *u, __global int *v, uint mask)
{
    uint i = get_global_id(0);
    v[i] = u[(i - 1) & mask] - 2 * u[i] + u[(i + 1) & mask];
}

#define INDEX3(i, j, k) ((i) + nx * ((j) + ny * (k)))

__kernel void seven_point(__global float *in, __global float *out, int nx, int ny, int nz)
{
    int i = get_global_id(0) + 1, j = get_global_id(1) + 1, k = get_global_id(2) + 1;
    if (i < nx - 1)
        out[INDEX3(i, j, k)] = in[INDEX3(i, j, k + 1)] + in[INDEX3(i, j, k - 1)] + in[INDEX3(i, j + 1, k)]
                             + in[INDEX3(i, j - 1, k)] + in[INDEX3(i + 1, j, k)] + in[INDEX3(i - 1, j, k)]
                             - 6.0f * in[INDEX3(i, j, k)];
}

__kernel void max_pool(__global const float *in, __global float *out, int cols)
{
    int x = get_global_id(0), y = get_global_id(1);
    __global const float *corner = in + mad24(2 * y, cols, 2 * x);
    out[mul24(y, cols / 2) + x] = fmax(fmax(corner[0], corner[1]), fmax(corner[cols], corner[cols + 1]));
}

__kernel void flat_gradient(__global const int *f, __global int *g, int rows, int cols)
{
    int id = get_global_id(0);
    int r = id / cols, c = id % cols;
    bool inside = r + 1 < rows && c + 1 < cols;
    g[id] = inside ? f[AT(r + 1, c)] + f[AT(r, c + 1)] - 2 * f[id] : 0;
}
