// Every compiler extension that the code uses, with its form for MSVC or in plain C. Defining
// OM_PLAIN_C takes the plain forms with any compiler, which is how they are tested.
#ifndef OM_BASE_COMPILER_H
#define OM_BASE_COMPILER_H

#include <stdbool.h>
#include <stdint.h>

#if defined(__GNUC__) && !defined(OM_PLAIN_C)
#define OM_GNU_C
#endif

#if defined(OM_GNU_C) && defined(__MINGW32__) && !defined(__clang__)
#define OM_PRINTF(format_index, first_index)                                                       \
    __attribute__((format(gnu_printf, format_index, first_index)))
#elif defined(OM_GNU_C)
#define OM_PRINTF(format_index, first_index)                                                       \
    __attribute__((format(printf, format_index, first_index)))
#else
#define OM_PRINTF(format_index, first_index)
#endif

#ifdef OM_GNU_C
#define OM_NEVER_NULL __attribute__((returns_nonnull))
#define OM_PREFETCH(address) __builtin_prefetch(address)
#else
#define OM_NEVER_NULL
#define OM_PREFETCH(address) ((void)(address))
#endif

// For a function that a process starts in: nothing has called it, so its stack is not aligned.
#if defined(__GNUC__) && (defined(__x86_64__) || defined(__i386__))
#define OM_ENTRY_POINT __attribute__((force_align_arg_pointer))
#else
#define OM_ENTRY_POINT
#endif

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define OM_SANITIZED 1
#endif
#endif
#if defined(__SANITIZE_ADDRESS__) && !defined(OM_SANITIZED)
#define OM_SANITIZED 1
#endif
#ifndef OM_SANITIZED
#define OM_SANITIZED 0
#endif

// These store the result, wrapped around if need be, and say whether it was.
static inline bool om_add_overflows(int64_t a, int64_t b, int64_t *sum) {
#ifdef OM_GNU_C
    return __builtin_add_overflow(a, b, sum);
#else
    *sum = (int64_t)((uint64_t)a + (uint64_t)b);
    return b < 0 ? a < INT64_MIN - b : a > INT64_MAX - b;
#endif
}

static inline bool om_mul_overflows(int64_t a, int64_t b, int64_t *product) {
#ifdef OM_GNU_C
    return __builtin_mul_overflow(a, b, product);
#else
    *product = (int64_t)((uint64_t)a * (uint64_t)b);
    return a == -1 ? b == INT64_MIN : a != 0 && *product / a != b;
#endif
}

// `bits` is not 0.
static inline int om_lowest_bit(uint64_t bits) {
#ifdef OM_GNU_C
    return __builtin_ctzll(bits);
#else
    int position = 0;
    while (!(bits >> position & 1))
        position++;
    return position;
#endif
}

static inline int om_bit_count(uint64_t bits) {
    int count = 0;
    for (; bits; bits &= bits - 1)
        count++;
    return count;
}

#endif
