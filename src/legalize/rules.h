// A rule is one way to write an operator with others. The driver tries it wherever an opset or a
// target does not take a node, and keeps it if all that it emits can be made to fit.
#ifndef OM_LEGALIZE_RULES_H
#define OM_LEGALIZE_RULES_H

#include "legalize/builder.h"

typedef struct om_rewrite {
    const char *op_type;
    const char *domain; // only for an operator of ONNX Runtime's own, outside the default domain
    // Returns what stands for the first output of `b->node`, whose first input is `x`; or that
    // output itself, having edited the node. NULL, or om_obstruct, where it does not apply. The
    // node is in its form of OM_RULE_OPSET or later. The rule is exact unless it calls om_weaken.
    om_value *(*write)(om_builder *b, om_value *x);
    const char *as;   // for the report, after "write it as"; NULL if it leaves the node out
    unsigned kinds;   // 1 << om_kind for each that `x` may have; 0 for any
    uint8_t inputs;   // that the node must have, where no schema says so
    bool is_leftover; // for an operator of TensorFlow's, which has no schema
} om_rewrite;

enum {
    OM_FLOATS = 1 << OM_KIND_FLOATING,
    OM_INTEGERS = 1 << OM_KIND_INTEGER | 1 << OM_KIND_BOOL,
    OM_NUMBERS = 1 << OM_KIND_FLOATING | 1 << OM_KIND_INTEGER,
};

#define OM_RULE(name, function, text) {.op_type = #name, .write = (function), .as = (text)}
#define OM_RULE_ON(on, name, function, text)                                                       \
    {.op_type = #name, .write = (function), .as = (text), .kinds = (on)}
#define OM_LEFTOVER(name, count, function, text)                                                   \
    {.op_type = #name, .write = (function), .as = (text), .inputs = (count), .is_leftover = true}

// Each file of rules/ has a table that ends with {0}, and a line in rules/all.def.
#define OM_RULES(file) extern const om_rewrite om_##file##_rules[];
#include "legalize/rules/all.def"
#undef OM_RULES

// All rules in turn, then NULL.
const om_rewrite *om_rule_at(size_t index);
// The same for those of the node's operator.
const om_rewrite *om_rule_for(const om_node *node, size_t index);

#endif
