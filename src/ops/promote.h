// PyTorch's type promotion, and what each operator does to the numbers that pass through it.
#ifndef OM_OPS_PROMOTE_H
#define OM_OPS_PROMOTE_H

#include "ir/graph.h"

// A weaker operand widens a stronger one only if it is of a higher kind: bool, integer, floating.
typedef enum om_strength { OM_NUMBER, OM_SCALAR, OM_TENSOR, OM_STRENGTHS } om_strength;

// Start from all zeros, add each operand, then ask for the result.
typedef struct om_promotion {
    om_elem widest[OM_STRENGTHS];
    bool impossible;
} om_promotion;

// The common type of two tensors; 0 if there is none.
om_elem om_promote(om_elem a, om_elem b);
void om_promotion_add(om_promotion *promotion, om_elem elem, om_strength strength);
// With `python_numbers`, a number that sets the kind gives int64 or float, whatever it is stored
// as.
om_elem om_promotion_result(const om_promotion *promotion, bool python_numbers);

enum {
    OM_MOVES = 1 << 0,       // copies elements without looking at them
    OM_SELECTS = 1 << 1,     // only compares elements, so any type that holds them will do
    OM_BROADCASTS = 1 << 2,  // elementwise: numbers and 0-d tensors are weak
    OM_KEEPS_WHOLE = 1 << 3, // whole numbers in, whole numbers out
    OM_ROUNDS = 1 << 4,      // whole numbers out
    OM_FLOAT_MATH = 1 << 5,  // PyTorch gives a float for integers
    OM_ACCUMULATES = 1 << 6, // PyTorch gives int64 for bools and integers
    OM_ASSIGNS = 1 << 7,     // the first operand is a destination, which keeps its type
    OM_WRAPS = 1 << 8,       // the same bits for signed and unsigned integers
    OM_CAST_FOR = 1 << 9,    // an exporter may insert Casts to promote its operands
    OM_ONE_TYPE = 1 << 10,   // PyTorch refuses mixed operands, so a mix is a converter's work
    OM_COMPARES = 1 << 11,
};

// Whether the node's operator has any of `traits`.
bool om_node_is(const om_node *node, unsigned traits);

#endif
