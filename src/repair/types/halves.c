// Models that a tool has converted, not quite all the way, to float16 or bfloat16.
#include "repair/types/engine.h"

static bool is_half(om_type type) {
    return om_type_elem(type) == OM_FLOAT16 || om_type_elem(type) == OM_BFLOAT16;
}

static bool is_half_and_full(om_type a, om_type b) {
    return is_half(a) != is_half(b) && om_type_kind(a) == OM_KIND_FLOATING &&
           om_type_kind(b) == OM_KIND_FLOATING;
}

// Things that PyTorch's exporters do not write.
static bool shows_conversion(const om_node *node) {
    const om_value *first = om_node_input(node, 0), *result = om_node_output(node, 0);
    if (!first || !result)
        return false;
    if (node->op == OM_OP_Cast)
        return om_str_starts(node->name, "graph_input_cast") ||
               is_half_and_full(result->type, result->meant->declared);
    if (node->op == OM_OP_DynamicQuantizeLinear)
        return is_half(first->type);
    if (node->op == OM_OP_Resize)
        return om_node_input(node, 2) && is_half(node->inputs[2]->type);
    bool is_promoted = node->op == OM_OP_Add || node->op == OM_OP_Mul || node->op == OM_OP_Sub;
    if (!is_promoted && !om_node_is(node, OM_ONE_TYPE))
        return false;
    const om_value *second = om_node_input(node, 1);
    return second && is_half_and_full(first->type, second->type);
}

bool om_looks_converted(const om_engine *engine) {
    om_nodes nodes = om_model_nodes(engine->run->model);
    for (size_t i = 0; i < nodes.count; i++)
        if (shows_conversion(nodes.items[i]))
            return true;
    return false;
}

static bool is_relabelled(const om_value *value) {
    return value && om_type_elem(value->meant->was) == OM_FLOAT && is_half(value->meant->declared);
}

om_cause *om_blame_converter(om_engine *engine, const om_value *value) {
    const om_meant *meant = value->meant;
    if (!engine->converted || !is_relabelled(value))
        return NULL;
    om_cause *cause = om_cause_at(engine, OM_CODE_HALF_CONVERSION, NULL, NULL);
    if (!cause->message) {
        const char *half = om_type_name(engine->ctx, om_type_elem(meant->declared));
        while (value->producer && value->producer->op != OM_OP_Cast &&
               is_relabelled(om_node_input(value->producer, 0)))
            value = value->producer->inputs[0];
        cause->node = value->producer;
        cause->value = value;
        cause->grade = OM_INFERRED;
        cause->rejected_by = OM_BY_BOTH;
        cause->message = om_format(engine->ctx, "a conversion to %s left some values float", half);
        cause->repair =
            om_format(engine->ctx, "keep them float, and return to %s where weights need it", half);
    }
    return cause;
}

static void keep_float(om_value *value, om_cause *cause, int depth) {
    om_node *node = value ? value->producer : NULL;
    if (!node || !depth || !is_half(value->type) || !om_type_is_tensor(value->type) ||
        value->meant->forced || !value->meant->is_plain || node->output_count != 1 ||
        !om_node_is(node, OM_MOVES | OM_BROADCASTS | OM_ROUNDS))
        return;
    value->meant->forced = OM_FLOAT;
    value->meant->size_cause = cause;
    for (uint32_t i = 0; i < node->input_count; i++)
        keep_float(node->inputs[i], cause, depth - 1);
}

// A scale such as 37 / 24, rounded to 11 bits, gives an image of another size.
void om_keep_scales_float(om_engine *engine) {
    enum { DEPTH = 8 };
    om_nodes nodes = om_model_nodes(engine->run->model);
    for (size_t i = 0; i < nodes.count; i++) {
        om_node *node = nodes.items[i];
        if (node->op != OM_OP_Resize && node->op != OM_OP_Upsample)
            continue;
        om_value *scales = om_node_input(node, node->schema->since < 11 ? 1 : 2);
        if (!scales || !is_half(scales->type))
            continue;
        om_cause *cause = om_cause_at(engine, OM_CODE_OPERAND_TYPE, scales->producer, scales);
        keep_float(scales, cause, DEPTH);
        if (!scales->meant->forced)
            continue;
        cause->node = node;
        cause->grade = OM_INFERRED;
        cause->message = om_format(engine->ctx, "%.*s's scales are %s, but must be float",
                                   OM_S(node->op_type), om_type_name(engine->ctx, scales->type));
        cause->repair = "compute the scales in float";
    }
}
