// For a few operators TorchScript's exporter casts an operand down, where PyTorch promotes.
#include "repair/types/engine.h"

// How many operators above the node that cannot run a Cast is still suspect.
enum { DEPTH = 2 };

static bool is_cast(const om_value *value) {
    return value && value->producer && value->producer->op == OM_OP_Cast;
}

// `use` is the operator that gets the Cast's result, directly or on a detour through another type.
static bool is_exporters(om_value *cast, om_use use) {
    const om_value *source = om_cast_source(cast), *result = om_node_output(use.node, 0);
    om_elem from = om_type_elem(source->type), to = om_type_elem(cast->type);
    om_elem promoted = om_promote(from, to);
    if (!result || !promoted || promoted == to || (source->meant->is_plain && to != OM_BOOL))
        return false;
    // It takes a 0-d tensor for a Python number, even beside another 0-d tensor.
    if (source->meant->strength == OM_SCALAR && result->meant->strength == OM_SCALAR)
        return om_node_is(use.node, OM_CAST_FOR) &&
               !(source->producer && om_node_is(source->producer, OM_CAST_FOR));
    if (source->meant->strength != OM_TENSOR && om_type_kind(from) == om_type_kind(to))
        return false;
    // No program casts a number to bool to compute with it, but x << 1 on a mask is exported so.
    if (source->meant->is_plain && om_node_is(use.node, OM_CAST_FOR))
        return true;
    // clamp casts its bounds, a tensor bound twice over, and outer its second operand.
    bool is_doubled = cast->producer->inputs[0] != source;
    bool is_outer = use.node->op == OM_OP_Einsum && use.node->input_count == 2 &&
                    om_str_is(om_attr_string(use.node, "equation", ""), "i,j->ij");
    return use.index > 0 && (is_doubled || is_outer || use.node->op == OM_OP_Clip);
}

static void suspect(om_engine *engine, const om_node *troubled, om_value *cast) {
    om_ctx *ctx = engine->ctx;
    om_cause *cause = om_cause_at(engine, OM_CODE_NARROWING_CAST, troubled, NULL);
    cast->meant->suspect = cause;
    cause->grade = OM_INFERRED;
    cause->message = om_format(
        ctx, "an operand on the way to %.*s was cast from %s down to %s", OM_S(troubled->op_type),
        om_type_name(ctx, om_cast_source(cast)->type), om_type_name(ctx, cast->type));
    cause->repair = om_chosen(engine->run, om_place("cast", cast->producer, NULL))
                        ? "keep the Cast"
                        : "drop the Cast and promote the operands";
    cause->advice = "convert the operands to one type with .to()";
}

// Before opset 12 it runs max and min in float, and casts back to the first operand's type.
static bool ends_in_first_type(om_value *cast) {
    const om_node *node = om_cast_source(cast)->producer;
    if (!node || (node->op != OM_OP_Max && node->op != OM_OP_Min) || node->schema->since >= 12 ||
        node->input_count != 2 || !is_cast(node->inputs[0]) ||
        om_cast_source(node->inputs[0])->type != cast->type)
        return false;
    om_promotion promotion = {0};
    for (size_t i = 0; i < 2; i++) {
        const om_value *source = om_cast_source(node->inputs[i]);
        om_promotion_add(&promotion, om_type_elem(source->type), source->meant->strength);
    }
    return om_type_kind(om_promotion_result(&promotion, true)) == OM_KIND_FLOATING &&
           om_type_kind(cast->type) != OM_KIND_FLOATING && !om_value_tensor(node->inputs[1]);
}

static void search_above(om_engine *engine, const om_node *troubled, om_value *value, om_use use,
                         int depth) {
    enum { MOST_OPERANDS = 3, MOST_CASTS = 3 };
    for (int casts = 0; casts < MOST_CASTS && is_cast(value); casts++) {
        if ((use.node && is_exporters(value, use)) || ends_in_first_type(value))
            suspect(engine, troubled, value);
        value = om_cast_source(value);
    }
    om_node *node =
        value && depth && om_node_is(value->producer, OM_CAST_FOR) ? value->producer : NULL;
    for (uint32_t i = 0; node && i < node->input_count && i < MOST_OPERANDS; i++)
        search_above(engine, troubled, node->inputs[i], (om_use){node, node->graph, i}, depth - 1);
}

static void search_branches(om_engine *engine, const om_node *node) {
    const om_graph *first = om_node_graph(node, 0), *second = om_node_graph(node, 1);
    for (size_t i = 0; first && second && i < node->output_count; i++) {
        om_value *a = om_decls_value(&first->outputs, i), *b = om_decls_value(&second->outputs, i);
        if (a && b && a->type != b->type) {
            search_above(engine, node, a, (om_use){0}, DEPTH);
            search_above(engine, node, b, (om_use){0}, DEPTH);
        }
    }
}

void om_suspect_narrowing(om_engine *engine) {
    om_nodes nodes = om_model_nodes(engine->run->model);
    for (size_t i = 0; i < nodes.count; i++) {
        om_node *node = nodes.items[i];
        om_binding binding;
        if (node->op == OM_OP_If)
            search_branches(engine, node);
        if (!node->schema || node->has_graphs ||
            om_types_infer_node(engine->target, node, &binding))
            continue;
        for (uint32_t k = 0; k < node->input_count; k++)
            search_above(engine, node, node->inputs[k], (om_use){node, node->graph, k}, DEPTH);
    }
}
