// What many exporters get wrong, and people who write graphs by hand.
#include "exporters/exporter.h"

static om_elem expected(const om_scene *s) {
    return s->node->outputs[0]->meant->expected;
}

// The operands are integers, and what follows wants a float. Where the program promotes, that is
// no sign: its own rules say what integers give.
static bool wants_fraction(om_scene *s) {
    om_kind kind = om_type_kind(s->elem);
    s->elem = expected(s);
    return (kind == OM_KIND_INTEGER || kind == OM_KIND_BOOL) &&
           om_type_kind(s->elem) == OM_KIND_FLOATING && !(s->exporter->manners & OM_PROMOTE);
}

static bool interpolates(om_scene *s) {
    return wants_fraction(s) && !om_str_is(om_attr_string(s->node, "mode", "nearest"), "nearest");
}

// ONNX Script gives a literal the other operand's type, so x * 0.5 on integers is x * 0.
static bool has_float_literal(om_scene *s) {
    for (size_t i = 0; om_node_is(s->node, OM_BROADCASTS) && i < s->group->count; i++) {
        const om_value *literal = om_literal_behind(s->group->operands[i].value);
        if (literal && om_type_kind(literal->type) == OM_KIND_FLOATING)
            return wants_fraction(s);
    }
    return false;
}

static bool may_overflow(om_scene *s) {
    om_elem narrow = s->elem;
    s->elem = expected(s);
    return om_node_is(s->node, OM_WRAPS) && om_node_is(s->node, OM_ACCUMULATES | OM_ONE_TYPE) &&
           om_elem_about(narrow)->bits < 32 && om_type_kind(narrow) == OM_KIND_INTEGER &&
           s->elem != narrow && om_elem_holds(s->elem, narrow) &&
           !(s->exporter->manners & OM_PROMOTE);
}

static bool gives_bits(om_scene *s) {
    return om_type_kind(s->elem) == OM_KIND_INTEGER && s->elem == expected(s) &&
           om_graph_opset(s->node->graph, s->node->domain) >= 18;
}

static bool overwrites(om_scene *s) {
    return om_str_is(om_attr_string(s->node, "reduction", "none"), "none");
}

// Despite its name, this mode takes the first pixel where PyTorch takes the middle.
static bool samples_corner(om_scene *s) {
    return om_str_is(om_attr_string(s->node, "coordinate_transformation_mode", ""),
                     "pytorch_half_pixel");
}

// clang-format off
const om_habit om_common_habits[] = {
    {OM_ASK_TYPE, OM_OP_OTHER, has_float_literal, .skips_casts = true,
     .program = "arithmetic with a float"},
    {OM_ASK_TYPE, OM_OP_Div, wants_fraction, .program = "a / b", .rival = "a // b"},
    {OM_ASK_TYPE, OM_OP_Mean, wants_fraction, .program = "a mean"},
    {OM_ASK_TYPE, OM_OP_ReduceMean, wants_fraction, .program = "a mean"},
    {OM_ASK_TYPE, OM_OP_AveragePool, wants_fraction, .program = "a mean"},
    {OM_ASK_TYPE, OM_OP_GlobalAveragePool, wants_fraction, .program = "a mean"},
    {OM_ASK_TYPE, OM_OP_Resize, interpolates, .program = "an interpolation"},
    {OM_ASK_TYPE, OM_OP_Upsample, interpolates, .program = "an interpolation"},
    {OM_ASK_TYPE, OM_OP_OTHER, may_overflow,
     .program = "a sum in the wider type", .rival = "a sum that wraps around"},
    {OM_ASK_OPERATOR, OM_OP_And, gives_bits, .op_type = "BitwiseAnd",
     .program = "a & b", .rival = "logical_and(a, b), as 0 or 1"},
    {OM_ASK_OPERATOR, OM_OP_Or, gives_bits, .op_type = "BitwiseOr",
     .program = "a | b", .rival = "logical_or(a, b), as 0 or 1"},
    {OM_ASK_OPERATOR, OM_OP_Xor, gives_bits, .op_type = "BitwiseXor",
     .program = "a ^ b", .rival = "logical_xor(a, b), as 0 or 1"},
    {OM_ASK_SETTING, OM_OP_ScatterElements, overwrites, .setting = {"reduction", "add", 16},
     .program = "scatter_add or index_add",
     .fault = "a scatter overwrites at a repeated index, where the program added"},
    {OM_ASK_SETTING, OM_OP_ScatterND, overwrites, .setting = {"reduction", "add", 16},
     .program = "index_put with accumulate=True",
     .fault = "a scatter overwrites at a repeated index, where the program added"},
    {OM_ASK_SETTING, OM_OP_Resize, samples_corner,
     .setting = {"coordinate_transformation_mode", "half_pixel", 11},
     .program = "interpolate to a size of 1",
     .fault = "a resize to one pixel takes the first pixel, where the program took the middle"},
    {0},
};
// clang-format on
