// Single elements, as bits and as numbers.
#ifndef OM_IR_NUMBER_H
#define OM_IR_NUMBER_H

#include "ir/type.h"

// Bool, the integers, and floats of 16 bits or more: the types that the rest of this file handles.
bool om_elem_is_number(om_elem elem);

// Element `index` of raw_data, which is little-endian and packs narrow types from the lowest bit.
uint64_t om_bits_get(const char *raw, unsigned width, size_t index);
// `raw` starts as zeros.
void om_bits_put(char *raw, unsigned width, size_t index, uint64_t bits);

double om_real_of_bits(om_elem elem, uint64_t bits);
// Truncates and saturates floats. A uint64 keeps its bits.
int64_t om_int_of_bits(om_elem elem, uint64_t bits);
// These convert as Cast does.
uint64_t om_bits_of_real(om_elem elem, double real);
uint64_t om_bits_of_int(om_elem elem, int64_t integer);

#endif
