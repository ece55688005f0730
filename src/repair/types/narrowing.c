// For a few operators an exporter casts an operand down, where the program promoted.
#include "repair/types/engine.h"

// How many operators above the node that cannot run a Cast is still suspect.
enum { DEPTH = 2 };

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
    cause->advice = om_advise_cast(engine, "the operands", OM_UNKNOWN);
}

static void search_above(om_engine *engine, const om_node *troubled, om_value *value, om_use use,
                         int depth) {
    enum { MOST_OPERANDS = 3, MOST_CASTS = 3 };
    for (int casts = 0; casts < MOST_CASTS && om_is_cast(value); casts++) {
        if (om_habit_at(engine, OM_ASK_NARROWING, &(om_scene){.node = value->producer, .use = use}))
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
