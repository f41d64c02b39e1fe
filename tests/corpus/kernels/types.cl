/* Vectors, halves, structs and casts. */

typedef struct latLong {
    float lat;
    float lng;
} LatLong;

typedef struct {
    float4 position;
    float4 velocity;
    int age;
    uchar alive;
} Particle;

struct Window {
    int first, pitch;
    float gain;
};

__constant int WEIGHTS[4] = {1, 3, 3, 1};

__kernel void nearest(__global LatLong *places, __global float *distances, const int count, float lat, float lng)
{
    int id = get_global_size(0) * get_global_id(1) + get_global_id(0);
    if (id < count) {
        __global LatLong *place = places + id;
        distances[id] = (lat - place->lat) * (lat - place->lat) + (lng - place->lng) * (lng - place->lng);
    }
}

__kernel void advance(__global Particle *particles, float4 gravity)
{
    Particle p = particles[get_global_id(0)];
    p.velocity += gravity;
    p.position += p.velocity;
    p.alive = ++p.age < 50;
    particles[get_global_id(0)].position = p.position;
    particles[get_global_id(0)].velocity = p.velocity;
    particles[get_global_id(0)].age = p.age;
    particles[get_global_id(0)].alive = p.alive;
}

__kernel void crop(__global const float *image, __global float *out, struct Window window)
{
    size_t x = get_global_id(0), y = get_global_id(1);
    out[y * get_global_size(0) + x] = window.gain * image[window.first + y * window.pitch + x];
}

__kernel void triple_product(__global const float3 *a, __global const float3 *b, __global float *volume)
{
    int i = get_global_id(0);
    volume[i] = dot(cross(a[i], b[i]), (float3)(1, 2, 3));
}

__kernel void packed_points(__global const float *in, __global float *out)
{
    float3 point = vload3(get_global_id(0), in);
    vstore3(point.zxy + 1.0f, get_global_id(0), out);
}

__kernel void sliding_window(__global const int *in, __global int *out)
{
    int i = get_global_id(0);
    int4 v = vload4(0, in + i) * vload4(0, WEIGHTS);
    out[i] = v.s0 + v.s1 + v.s2 + v.s3;
}

__kernel void halves(__global const half *in, __global half *out)
{
    size_t i = get_global_id(0);
    vstore_half4(vload_half4(i, in) * 2.0f, i, out);
}

__kernel void swap_bytes(__global uchar *in, __global uint *out)
{
    uchar4 bytes = ((__global uchar4 *)in)[get_global_id(0)];
    out[get_global_id(0)] = as_uint(bytes.wzyx);
}

__kernel __attribute__((vec_type_hint(float8)))
void wide(__global float8 *x, __global const uchar8 *bias)
{
    size_t i = get_global_id(0);
    x[i] = mad(x[i], (float8)(2.0f), convert_float8(bias[i]));
}

__kernel void brighten(__global uchar4 *pixels, uchar amount)
{
    int i = mad24((int)get_global_id(1), (int)get_global_size(0), (int)get_global_id(0));
    pixels[i] = add_sat(pixels[i], (uchar4)(amount, amount, amount, 0));
}
