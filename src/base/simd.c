#include "base/simd.h"

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { INFINITE = 0x7f800000, MAGNITUDE = 0x7fffffff, QUIET = 0x400000 };
// From here on, a number rounds to infinity.
#define HALF_OVERFLOW 65520.0F

static uint32_t load(const char *bytes, size_t index) {
    const unsigned char *at = (const unsigned char *)bytes + 4 * index;
    return at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
}

static void store(char *bytes, size_t width, size_t index, uint32_t bits) {
    for (size_t i = 0; i < width; i++)
        bytes[width * index + i] = (char)(bits >> 8 * i);
}

static float float_of(uint32_t bits) {
    float real;
    memcpy(&real, &bits, sizeof real);
    return real;
}

static uint32_t bits_of(float real) {
    uint32_t bits;
    memcpy(&bits, &real, sizeof bits);
    return bits;
}

// Drops the lowest `shift` bits, ties to even.
static uint32_t shift_rounded(uint32_t bits, unsigned shift) {
    return (bits + (1U << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

static uint32_t half_of(uint32_t bits) {
    uint32_t sign = bits >> 16 & 0x8000, magnitude = bits & MAGNITUDE, exponent = magnitude >> 23;
    if (magnitude > INFINITE)
        return sign | 0x7e00 | (magnitude >> 13 & 0x3ff);
    if (magnitude >= bits_of(HALF_OVERFLOW))
        return sign | 0x7c00;
    if (exponent > 112)
        return sign | shift_rounded(magnitude - (112U << 23), 13);
    if (exponent < 102)
        return sign;
    return sign | shift_rounded((magnitude & 0x7fffff) | 0x800000, 126 - exponent);
}

static float float_of_half(uint32_t half) {
    uint32_t magnitude = half & 0x7fff;
    float real = magnitude >= 0x7c00  ? float_of(INFINITE | magnitude << 13)
                 : magnitude >= 0x400 ? float_of((magnitude << 13) + (112U << 23))
                                      : (float)magnitude * 0x1p-24F;
    return float_of(bits_of(real) | (half & 0x8000) << 16);
}

// Each vector loop returns how many elements it did, and leaves the rest to the portable one.
#if defined(__x86_64__) && defined(__GNUC__) && !defined(OM_NO_SIMD)
#include <immintrin.h>

#define VECTOR __attribute__((target("avx2,f16c")))
// Every processor with AVX2 has F16C, for which older compilers have no test.
#define VECTOR_PART(call) (__builtin_cpu_supports("avx2") ? (call) : 0)
enum { LANES = 8 };

VECTOR static __m256 load_lanes(const char *floats, size_t index) {
    return _mm256_loadu_ps((const void *)(floats + 4 * index));
}

VECTOR static __m256 magnitudes(__m256 lanes) {
    return _mm256_andnot_ps(_mm256_set1_ps(-0.0F), lanes);
}

VECTOR static size_t vector_halves(char *halves, const char *floats, size_t count) {
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        _mm_storeu_si128((void *)(halves + 2 * i),
                         _mm256_cvtps_ph(load_lanes(floats, i), _MM_FROUND_TO_NEAREST_INT));
    return i;
}

VECTOR static size_t vector_largest(const char *floats, size_t count, uint32_t *largest) {
    __m256i best = _mm256_setzero_si256(), infinite = _mm256_set1_epi32(INFINITE);
    size_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        __m256i size = _mm256_castps_si256(magnitudes(load_lanes(floats, i)));
        best = _mm256_max_epi32(best, _mm256_and_si256(size, _mm256_cmpgt_epi32(infinite, size)));
    }
    uint32_t lanes[LANES];
    _mm256_storeu_si256((void *)lanes, best);
    for (size_t k = 0; k < LANES; k++)
        *largest = lanes[k] > *largest ? lanes[k] : *largest;
    return i;
}

VECTOR static size_t vector_round(char *to, const char *from, size_t count, float headroom) {
    __m256 up = _mm256_set1_ps(headroom), down = _mm256_set1_ps(1 / headroom);
    __m256 limit = _mm256_set1_ps(HALF_OVERFLOW / headroom), infinite = _mm256_set1_ps(INFINITY);
    size_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        __m256 lanes = load_lanes(from, i);
        __m256 too_large = _mm256_cmp_ps(magnitudes(lanes), limit, _CMP_GE_OQ);
        lanes = _mm256_mul_ps(lanes, _mm256_blendv_ps(down, infinite, too_large));
        lanes = _mm256_cvtph_ps(_mm256_cvtps_ph(lanes, _MM_FROUND_TO_NEAREST_INT));
        _mm256_storeu_ps((void *)(to + 4 * i), _mm256_mul_ps(lanes, up));
    }
    return i;
}
#else
#define VECTOR_PART(call) 0
#endif

void om_floats_to_halves(char *halves, const char *floats, size_t count) {
    for (size_t i = VECTOR_PART(vector_halves(halves, floats, count)); i < count; i++)
        store(halves, 2, i, half_of(load(floats, i)));
}

float om_floats_largest(const char *floats, size_t count) {
    uint32_t largest = 0;
    for (size_t i = VECTOR_PART(vector_largest(floats, count, &largest)); i < count; i++) {
        uint32_t size = load(floats, i) & MAGNITUDE;
        largest = size < INFINITE && size > largest ? size : largest;
    }
    return float_of(largest);
}

void om_floats_round_half(char *to, const char *from, size_t count, float headroom) {
    for (size_t i = VECTOR_PART(vector_round(to, from, count, headroom)); i < count; i++) {
        float real = float_of(load(from, i));
        real *= fabsf(real) >= HALF_OVERFLOW / headroom ? INFINITY : 1 / headroom;
        store(to, 4, i, bits_of(float_of_half(half_of(bits_of(real))) * headroom));
    }
}

void om_floats_round_bfloat(char *to, const char *from, size_t count) {
    for (size_t i = 0; i < count; i++) {
        uint32_t bits = load(from, i);
        bool is_nan = (bits & MAGNITUDE) > INFINITE;
        store(to, 4, i, (is_nan ? (bits | QUIET) >> 16 : shift_rounded(bits, 16)) << 16);
    }
}
