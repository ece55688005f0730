// What the type repair knows about a value, beside the type that it has worked out. The exporters'
// habits read it too.
#ifndef OM_OPS_MEANT_H
#define OM_OPS_MEANT_H

#include "ir/uses.h"
#include "ops/promote.h"

typedef struct om_cause om_cause;
// The sequences and optionals that flow into each other, and so share an element type.
typedef struct om_list om_list;

struct om_meant {
    om_type was;          // in the file, which is what the exporter believed
    om_type declared;     // by value_info or a graph output
    om_cause *cause;      // of its type differing from `was`
    om_cause *behind;     // for a Cast's result, the cause of its input
    om_cause *upstream;   // the nearest one before it, whether or not it changed the type
    om_cause *suspect;    // for a Cast that the exporter is known to add wrongly
    const om_value *from; // the previous value on the way from the cause
    om_list *list;
    om_promotion carried; // for a loop body's input, all that is ever passed to it
    om_strength strength;
    om_elem expected;     // what a declaration or a use after it wants, where it is not that yet
    bool is_contradicted; // and the file's own types do not lead to that declaration either
    bool is_plain;        // computed from sizes and constants alone, as Python numbers are
    bool is_converted;    // a 16-bit float, in a part of the model that a tool has converted
    bool left_detour;     // its node skips the exporter's detour through another type
    uint32_t bypassed;    // uses that now skip the Cast that gives it

    // From the analysis of sizes.
    om_cause *size_cause;
    bool is_cut;    // int() stood here
    om_elem forced; // the type that its node must compute in
};

typedef struct om_operand {
    uint32_t index;
    om_value *value;  // as the node has it
    om_value *source; // the same, or what lies behind a Cast that is to go
} om_operand;

// The operands of one node that must share a type.
typedef struct om_group {
    om_node *node;
    int var;
    om_operand *operands;
    size_t count;
    bool is_tainted; // some operand's type, or the type behind its Cast, has changed
} om_group;

// Whether the value, which may be NULL, is the Cast of a tensor.
bool om_is_cast(const om_value *value);
// The value behind a run of Casts to one type, or the value itself.
om_value *om_cast_source(om_value *value);
// The constant of which the value is a CastLike, or NULL.
om_value *om_literal_behind(const om_value *value);
// The one node that reads the first result of `node`, or NULL.
const om_node *om_only_user(const om_uses *uses, const om_node *node);
// The number in a constant of one element, or in a tensor that is filled with one.
bool om_read_fill(om_ctx *ctx, const om_value *value, double *number);
// A constant, or a tensor filled with one, whose elements are all whole numbers.
bool om_is_whole_constant(om_ctx *ctx, const om_value *value);
// Whether the value is a small constant that `elem` holds exactly.
bool om_constant_fits(om_ctx *ctx, const om_value *value, om_elem elem);

#endif
