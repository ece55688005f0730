#include "diff/contrast.h"

#include "diff/numbers.h"
#include "ops/schema.h"

#include <inttypes.h>
#include <math.h>

#define LACKED "a number that the reference does not have here"

// What an attribute is where it is left out, for those that all operators agree on. Exporters
// differ in which of these they write.
static const struct {
    const char *name, *usual; // a list is as usual if each entry is
} DEFAULTS[] = {
    {"allowzero", "0"},
    {"antialias", "0"},
    {"auto_pad", "NOTSET"},
    {"ceil_mode", "0"},
    {"count_include_pad", "0"},
    {"dilations", "1"},
    {"epsilon", "1e-05"},
    {"exclude_outside", "0"},
    {"group", "1"},
    {"input_forget", "0"},
    {"keepdims", "1"},
    {"layout", "0"},
    {"linear_before_reset", "0"},
    {"noop_with_empty_axes", "0"},
    {"pads", "0"},
    {"saturate", "1"},
    {"stash_type", "1"},
    {"storage_order", "0"},
    {"strides", "1"},
    {"training_mode", "0"},
    {"transA", "0"},
    {"transB", "0"},
    {"approximate", "none"},
    {"coordinate_transformation_mode", "half_pixel"},
    {"cubic_coeff_a", "-0.75"},
    {"extrapolation_value", "0"},
    {"nearest_mode", "round_prefer_floor"},
    {"keep_aspect_ratio_policy", "stretch"},
    {"direction", "forward"},
};

static const char *default_of(om_str name) {
    for (size_t i = 0; i < OM_COUNT(DEFAULTS); i++)
        if (om_str_is(name, DEFAULTS[i].name))
            return DEFAULTS[i].usual;
    return NULL;
}

static const char *entry_text(om_ctx *ctx, const om_attr *attr, size_t i) {
    switch (attr->kind) {
    case OM_ATTR_FLOAT:
    case OM_ATTR_FLOATS:
        return om_format(ctx, "%g", attr->kind == OM_ATTR_FLOAT ? attr->f : attr->floats[i]);
    case OM_ATTR_INT:
    case OM_ATTR_INTS:
        return om_format(ctx, "%" PRId64, attr->kind == OM_ATTR_INT ? attr->i : attr->ints[i]);
    case OM_ATTR_STRING:
    case OM_ATTR_STRINGS:
        return om_cstr(ctx, attr->kind == OM_ATTR_STRING ? attr->s : attr->strings[i]);
    default:
        return "set";
    }
}

static const char *attr_text(om_ctx *ctx, const om_node *node, om_str name) {
    const om_attr *attr = om_node_attr(node, om_cstr(ctx, name));
    const char *usual = default_of(name);
    if (!attr)
        return usual ? usual : "not set";
    if (attr->kind != OM_ATTR_FLOATS && attr->kind != OM_ATTR_INTS && attr->kind != OM_ATTR_STRINGS)
        return entry_text(ctx, attr, 0);
    om_text list = {.ctx = ctx};
    for (size_t i = 0; i < attr->count; i++) {
        const char *entry = entry_text(ctx, attr, i);
        om_text_printf(&list, "%s%s", i ? ", " : "", entry);
        usual = usual && strcmp(entry, usual) == 0 ? usual : NULL;
    }
    return usual ? usual : om_format(ctx, "[%s]", om_text_cstr(&list));
}

static const char *here_and_there(om_ctx *ctx, om_str subject, const char *here,
                                  const char *there) {
    enum { LONGEST = 80 }; // the tables of a tree ensemble
    if (strlen(here) > LONGEST || strlen(there) > LONGEST)
        return om_format(ctx, "%.*s is not the reference's", OM_S(subject));
    return om_format(ctx, "%.*s is %s here, and %s in the reference", OM_S(subject), here, there);
}

static void contrast_attributes(om_ctx *ctx, const om_node *ours, const om_node *theirs,
                                om_notes *notes) {
    for (uint32_t i = 0; i < ours->attr_count + theirs->attr_count; i++) {
        bool is_ours = i < ours->attr_count;
        om_str name = is_ours ? ours->attrs[i].name : theirs->attrs[i - ours->attr_count].name;
        bool on_both = om_node_own_attr(is_ours ? theirs : ours, om_cstr(ctx, name)) != NULL;
        if (on_both ? !is_ours : om_str_is(name, "kernel_shape")) // which the weights imply
            continue;
        const char *here = attr_text(ctx, ours, name), *there = attr_text(ctx, theirs, name);
        if (strcmp(here, there) != 0)
            OM_PUSH(ctx, *notes, here_and_there(ctx, name, here, there));
    }
}

static const char *operand_name(om_ctx *ctx, const om_node *node, size_t index) {
    const om_value *value = node->inputs[index];
    const om_formal *formal = node->schema ? om_schema_input(node->schema, index) : NULL;
    if (formal && strlen(formal->name) > 1 && value->producer)
        return formal->name;
    return om_format(ctx, "the %s '%.*s'",
                     value->producer || om_type_kind(value->type) != OM_KIND_FLOATING ? "constant"
                                                                                      : "weight",
                     OM_S(value->name));
}

// NULL if they agree.
static const char *contrast_operand(om_ctx *ctx, const om_node *node, size_t index,
                                    const om_datum *ours, const om_datum *theirs) {
    if (om_numbers_agree(ours, theirs))
        return NULL;
    const char *relation = om_numbers_relation(ctx, ours, theirs);
    if (!relation)
        relation = om_format(ctx, "differs from the reference's (relative error %.2g)",
                             om_numbers_error(ours, theirs));
    return om_format(ctx, "%s %s", operand_name(ctx, node, index), relation);
}

static void contrast_operands(om_ctx *ctx, const om_node *ours, const om_node *theirs,
                              om_notes *notes) {
    bool commutes = ours->op == OM_OP_Add || ours->op == OM_OP_Mul;
    for (size_t i = 0; i < ours->input_count; i++) {
        om_ctx *scratch = om_ctx_child(ctx);
        const om_datum *own = om_constant_numbers(scratch, ours->inputs[i]);
        const om_datum *other = own ? om_constant_numbers(scratch, om_node_input(theirs, i)) : NULL;
        if (own && !other && commutes)
            other = om_constant_numbers(scratch, om_node_input(theirs, !i));
        const char *contrast = other ? contrast_operand(ctx, ours, i, own, other) : NULL;
        if (contrast)
            OM_PUSH(ctx, *notes, contrast);
        om_ctx_free(scratch);
    }
}

// The operators whose meaning changed between opsets while their form stayed.
static bool flattens(const om_node *node) {
    return (node->op == OM_OP_Softmax || node->op == OM_OP_LogSoftmax ||
            node->op == OM_OP_Hardmax) &&
           node->schema->since < 13;
}

om_notes om_contrast_nodes(om_ctx *ctx, const om_node *ours, const om_node *theirs) {
    om_notes notes = {0};
    contrast_attributes(ctx, ours, theirs, &notes);
    contrast_operands(ctx, ours, theirs, &notes);
    if (flattens(ours) != flattens(theirs))
        OM_PUSH(ctx, notes,
                om_format(
                    ctx, "%s; before opset 13, %.*s works on all axes from `axis` on",
                    here_and_there(
                        ctx, om_str_of("the opset"),
                        om_format(ctx, "%" PRId64, om_graph_opset(ours->graph, ours->domain)),
                        om_format(ctx, "%" PRId64, om_graph_opset(theirs->graph, theirs->domain))),
                    OM_S(ours->op_type)));
    return notes;
}

// The numbers in the formulas of GELU, normalizations and the like, which a fused node has built
// in.
static bool is_built_in(double number) {
    static const double NUMBERS[] = {0,       0.5,        1,          2,        3,         6,
                                     1.0 / 6, 1.41421356, 0.70710678, 0.044715, 0.79788456};
    for (size_t i = 0; i < OM_COUNT(NUMBERS); i++)
        if (fabs(fabs(number) - NUMBERS[i]) <= 1e-4 * NUMBERS[i])
            return true;
    return false;
}

// A divisor may have become a factor.
static bool is_same_number(double real, double number) {
    return fabs(real / number - 1) < 1e-3 || fabs(real * number - 1) < 1e-3;
}

// As an attribute or as a constant.
static bool has_number(om_ctx *ctx, om_nodes nodes, double number) {
    bool found = is_built_in(number);
    for (size_t n = 0; !found && n < nodes.count; n++) {
        const om_node *node = nodes.items[n];
        for (uint32_t i = 0; i < node->attr_count; i++) {
            const om_attr *attr = om_attr_resolve(node, &node->attrs[i]);
            found |= attr && attr->kind == OM_ATTR_FLOAT && is_same_number(attr->f, number);
            for (size_t k = 0; attr && attr->kind == OM_ATTR_FLOATS && k < attr->count; k++)
                found |= is_same_number(attr->floats[k], number);
        }
        for (uint32_t i = 0; i < node->input_count; i++) {
            const om_datum *other = om_constant_numbers(ctx, node->inputs[i]);
            found |= other && other->count == 1 && is_same_number(om_datum_real(other, 0), number);
        }
    }
    return found;
}

// A normalization's epsilon, or an activation's alpha. BatchNormalization's are folded into
// weights.
static const char *contrast_float_attributes(om_ctx *ctx, const om_node *ours, om_nodes theirs) {
    for (uint32_t i = 0; ours->op != OM_OP_BatchNormalization && i < ours->attr_count; i++) {
        const om_attr *attr = om_attr_resolve(ours, &ours->attrs[i]);
        if (!attr || attr->kind != OM_ATTR_FLOAT || has_number(ctx, theirs, attr->f))
            continue;
        const char *text = entry_text(ctx, attr, 0), *usual = default_of(ours->attrs[i].name);
        if (!usual || strcmp(usual, text) != 0)
            return om_format(ctx, "%.*s is %s, " LACKED, OM_S(ours->attrs[i].name), text);
    }
    return NULL;
}

// Whether one of the nodes has it. Otherwise `rival` is a constant of theirs of that size, if any.
static bool find_constant(om_ctx *ctx, const om_datum *own, om_nodes theirs,
                          const om_datum **rival) {
    for (size_t n = 0; n < theirs.count; n++) {
        for (size_t i = 0; i < theirs.items[n]->input_count; i++) {
            const om_datum *other = om_constant_numbers(ctx, theirs.items[n]->inputs[i]);

            if (!other || other->count != own->count ||
                om_type_kind(other->elem) != OM_KIND_FLOATING)
                continue;
            // Gemm and MatMul hold one matrix in two layouts.
            if (om_numbers_agree(own, other) ||
                (own->rank == 2 && om_numbers_are_permuted(own, other)))
                return true;
            *rival = *rival ? *rival : other;
        }
    }
    return own->count == 1 && has_number(ctx, theirs, om_datum_real(own, 0));
}

const char *om_contrast_constants(om_ctx *ctx, const om_node *ours, om_nodes theirs) {
    om_ctx *scratch = om_ctx_child(ctx);
    const char *contrast = NULL;
    for (size_t i = 0; !contrast && i < ours->input_count; i++) {
        const om_datum *own = om_constant_numbers(scratch, ours->inputs[i]), *rival = NULL;
        if (!own || !own->count || om_type_kind(own->elem) != OM_KIND_FLOATING ||
            find_constant(scratch, own, theirs, &rival))
            continue;
        if (rival)
            contrast = contrast_operand(ctx, ours, i, own, rival);
        else if (own->count == 1)
            contrast = om_format(ctx, "%s is %s, " LACKED, operand_name(ctx, ours, i),
                                 om_datum_element_text(ctx, own, 0));
    }
    om_ctx_free(scratch);
    return contrast ? contrast : contrast_float_attributes(ctx, ours, theirs);
}

static bool is_listed(om_ctx *ctx, const char *list, om_str op_type) {
    return strstr(list, om_format(ctx, " %.*s ", OM_S(op_type))) != NULL;
}

bool om_only_moves(const om_node *node) {
    return is_listed(node->graph->model->ctx,
                     " Cast Expand Flatten Reshape Squeeze Transpose Unsqueeze ", node->op_type);
}

// What fused operators are made of, by a part of their names.
static const struct {
    const char *mark, *parts;
} FUSIONS[] = {
    {"Norm",
     " Add Div Mul Pow Reciprocal ReduceMean Sqrt Sub InstanceNormalization LayerNormalization "},
    {"QuickGelu", " Mul Sigmoid "},
    {"Gelu", " Add Div Erf Gelu Mul Pow "},
    {"FastGelu", " Tanh "},
    {"Swish", " Add Clip Div HardSigmoid Mul Sigmoid "},
    {"Mish", " Mul Softplus Tanh "},
    {"Gemm", " Add Gemm MatMul Mul "},
    {"MatMul", " Div Gemm MatMul Mul "},
    {"Conv", " Add BatchNormalization Conv Mul Pad "},
    {"Attention", " Add Concat Div Gather MatMul Mul Slice Softmax Split Where "},
    {"Rotary", " Add Concat Mul Neg Slice Split Sub "},
    {"AveragePool", " Pad ReduceMean "},
    {"ReduceMean", " GlobalAveragePool "},
    {"Split", " Gather Slice "},
    {"Slice", " Gather Split "},
    {"Gather", " Slice Split "},
    {"Div", " Mul Reciprocal "},
};

bool om_is_foreign_to(const om_node *ours, om_nodes theirs) {
    for (size_t n = 0; n < theirs.count; n++) {
        const om_node *node = theirs.items[n];
        if (om_str_eq(node->op_type, ours->op_type) ||
            om_str_eq(om_attr_string(node, "activation", ""), ours->op_type) ||
            (ours->op == OM_OP_Tanh && om_str_is(om_attr_string(node, "approximate", ""), "tanh")))
            return false;
        for (size_t i = 0; i < OM_COUNT(FUSIONS); i++)
            if (om_str_find(node->op_type, FUSIONS[i].mark) != SIZE_MAX &&
                is_listed(ours->graph->model->ctx, FUSIONS[i].parts, ours->op_type))
                return false;
    }
    return !om_only_moves(ours);
}
