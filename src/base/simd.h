// Loops over many floats, with vector instructions where the processor has them. Every processor
// gives the same bytes. The arrays are little-endian, as in raw_data, and need no alignment.
#ifndef OM_BASE_SIMD_H
#define OM_BASE_SIMD_H

#include <stddef.h>

// To the nearest float16, ties to even. What is too large becomes infinite.
void om_floats_to_halves(char *halves, const char *floats, size_t count);
// The largest finite magnitude, or 0.
float om_floats_largest(const char *floats, size_t count);

// Each float as float16 would hold it, if its range were `headroom` times narrower at both ends.
// That is a power of two, and 1 for the real float16. `to` may be `from`.
void om_floats_round_half(char *to, const char *from, size_t count, float headroom);
// The same for bfloat16, which has the range of float.
void om_floats_round_bfloat(char *to, const char *from, size_t count);

#endif
