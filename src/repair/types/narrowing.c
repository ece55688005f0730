// For a few operators TorchScript's exporter casts an operand down, where PyTorch promotes.
#include "repair/types/engine.h"

static bool is_cast(const om_value *value) {
    return value && value->producer && value->producer->op == OM_OP_Cast;
}

// `use` is the operator that gets the Cast's result, directly or on a detour through another type.
static bool is_exporters(om_value *cast, om_use use) {
    const om_value *source = om_cast_source(cast), *result = om_node_output(use.node, 0);
    om_elem from = om_type_elem(source->type), to = om_type_elem(cast->type);
    om_elem promoted = om_promote(from, to);
    if (!result || !promoted || promoted == to || (source->note->is_plain && to != OM_BOOL))
        return false;
    // It takes a 0-d tensor for a Python number, even beside another 0-d tensor.
    if (source->note->strength == OM_SCALAR && result->note->strength == OM_SCALAR)
        return om_node_is(use.node, OM_CAST_FOR) && !(source->producer && om_node_is(source->producer, OM_CAST_FOR));
    if (source->note->strength != OM_TENSOR && om_type_kind(from) == om_type_kind(to))
        return false;
    // clamp casts its bounds, a tensor bound twice over, and outer its second operand.
    bool is_doubled = cast->producer->inputs[0] != source;
    bool is_outer = use.node->op == OM_OP_Einsum && use.node->input_count == 2 &&
                    om_str_is(om_attr_string(use.node, "equation", ""), "i,j->ij");
    return use.index > 0 && (is_doubled || is_outer || use.node->op == OM_OP_Clip);
}

static void suspect(om_engine *engine, const om_node *troubled, om_value *cast) {
    om_ctx *ctx = engine->ctx;
    om_finding *finding = om_finding_at(engine, OM_CODE_NARROWING_CAST, troubled, NULL);
    cast->note->suspect = finding;
    finding->grade = OM_INFERRED;
    finding->message = om_format(ctx, "an operand on the way to %.*s was cast from %s down to %s",
                                 OM_S(troubled->op_type),
                                 om_type_name(ctx, om_cast_source(cast)->type),
                                 om_type_name(ctx, cast->type));
    finding->repair = om_chosen(engine->run, om_place("cast", cast->producer, NULL))
                          ? "keep the Cast"
                          : "drop the Cast and promote the operands";
    finding->advice = "convert the operands to one type with .to()";
}

static void search_above(om_engine *engine, const om_node *troubled, om_node *node, int depth) {
    enum { MOST_OPERANDS = 3, MOST_CASTS = 3 };
    for (uint32_t i = 0; i < node->input_count && i < MOST_OPERANDS; i++) {
        om_value *value = node->inputs[i];
        for (int casts = 0; casts < MOST_CASTS && is_cast(value); casts++) {
            om_value *source = om_cast_source(value);
            if (source == value)
                break;
            if (is_exporters(value, (om_use){node, node->graph, i}))
                suspect(engine, troubled, value);
            value = source;
        }
        if (value && depth && om_node_is(value->producer, OM_CAST_FOR))
            search_above(engine, troubled, value->producer, depth - 1);
    }
}

void om_suspect_narrowing(om_engine *engine) {
    enum { DEPTH = 2 };
    om_nodes nodes = om_model_nodes(engine->run->model);
    for (size_t i = 0; i < nodes.count; i++) {
        om_node *node = nodes.items[i];
        om_binding binding;
        if (node->schema && !node->has_graphs && !om_types_infer_node(engine->target, node, &binding))
            search_above(engine, node, node, DEPTH);
    }
}
