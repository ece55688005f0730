// Whether the subgraphs of If, Loop, Scan and SequenceMap take and give what their node does.
#include "ops/build.h"
#include "repair/versions/versions.h"

static om_fault *report(om_versions *v, const om_node *node, const char *message,
                        const char *repair, om_grade grade) {
    return om_finding_add(v->findings, (om_finding){.code = OM_CODE_SUBGRAPH_MISMATCH,
                                                    .node = node,
                                                    .rejected_by = OM_BY_BOTH,
                                                    .message = message,
                                                    .repair = repair,
                                                    .grade = grade});
}

static void unlist_initializers(om_graph *graph, size_t count) {
    for (size_t i = count; i < graph->inputs.count; i++) {
        om_value *value = graph->inputs.items[i]->value;
        value->kind = OM_VALUE_INITIALIZER;
        value->decl = NULL;
    }
    graph->inputs.count = count;
    om_touch_graph(graph);
}

static bool check_inputs(om_versions *v, om_graph *graph, size_t given, bool had_ir_3) {
    size_t listed = graph->inputs.count, needed = listed;
    while (needed > given && graph->inputs.items[needed - 1]->value->initializer)
        needed--;
    if (needed != given) {
        report(v, graph->owner,
               om_format(v->ctx, "%s takes %zu input%s, and is given %zu", om_graph_title(graph),
                         listed, om_plural(listed), given),
               NULL, OM_EXACT);
        return false;
    }
    // Up to IR version 3 initializers had to be listed as inputs; later, in a subgraph, they may
    // not.
    if (listed == given || v->model->ir_version <= 3)
        return true;
    om_finding finding = {.code = OM_CODE_SUBGRAPH_MISMATCH,
                          .node = graph->owner,
                          .rejected_by = OM_BY_CHECKER,
                          .message = om_format(v->ctx, "%s lists initializers among its inputs",
                                               om_graph_title(graph)),
                          .repair = "take them off the list"};
    if (had_ir_3 || om_finding_add(v->findings, finding)->fixed)
        unlist_initializers(graph, given);
    return true;
}

static const char *mismatch_text(om_versions *v, const om_graph *graph, size_t wanted) {
    size_t count = graph->outputs.count;
    return om_format(v->ctx, "%s gives %zu output%s, and %s needs %zu", om_graph_title(graph),
                     count, om_plural(count), om_node_label(graph->owner), wanted);
}

// A Loop's body gives its condition first. One that has forgotten it was meant to run to the count.
static bool supply_condition(om_versions *v, om_graph *body) {
    if (!report(v, body->owner, mismatch_text(v, body, body->outputs.count + 1),
                "pass the loop's condition on as the body's first output", OM_INFERRED)
             ->fixed)
        return false;
    om_value *condition = om_emit((om_site){body, NULL, body->owner}, "Identity", OM_BOOL,
                                  OM_IN(body->inputs.items[1]->value));
    om_decl *decl = om_decl_new(condition);
    OM_PUSH(v->ctx, body->outputs, decl);
    memmove(body->outputs.items + 1, body->outputs.items,
            (body->outputs.count - 1) * sizeof *body->outputs.items);
    body->outputs.items[0] = decl;
    return true;
}

static bool lacks_condition(const om_node *node, const om_graph *body) {
    om_type first = body->outputs.count ? body->outputs.items[0]->type : 0;
    return node->op == OM_OP_Loop && body->outputs.count == node->output_count && first &&
           first != OM_BOOL;
}

// `skipped` outputs of the graph come before those of the node, which has at least `least`.
static bool check_outputs(om_versions *v, om_node *node, om_graph *graph, size_t skipped,
                          size_t least) {
    if (lacks_condition(node, graph) && !supply_condition(v, graph))
        return false;
    size_t count = graph->outputs.count < skipped ? 0 : graph->outputs.count - skipped;
    if (count == node->output_count && count >= least)
        return true;
    const char *repair = NULL;
    if (count >= least && count > node->output_count)
        repair = "give the node further outputs that nothing uses";
    else if (count >= least && !om_uses_outputs_from(v, node, count))
        repair = "remove the node's unused outputs at the end";
    size_t wanted = (count < least ? least : node->output_count) + skipped;
    // Outputs go by position, but the one that went missing need not have been the last.
    if (!report(v, node, mismatch_text(v, graph, wanted), repair, OM_GUESS)->fixed)
        return false;
    om_fill_outputs(node, count);
    node->output_count = (uint32_t)count;
    om_touch_node(node);
    return true;
}

static bool check_if(om_versions *v, om_node *node, bool had_ir_3) {
    om_graph *then = om_attr_graph(node, "then_branch"),
             *other = om_attr_graph(node, "else_branch");
    if (!then || !other)
        return true;
    if (!check_inputs(v, then, 0, had_ir_3) || !check_inputs(v, other, 0, had_ir_3))
        return false;
    if (then->outputs.count == other->outputs.count)
        return check_outputs(v, node, then, 0, 1);
    om_graph *odd = then->outputs.count == node->output_count ? other : then;
    report(v, node, mismatch_text(v, odd, node->output_count), NULL, OM_EXACT);
    return false;
}

static bool check_body(om_versions *v, om_node *node, bool had_ir_3) {
    om_graph *body = om_attr_graph(node, "body");
    if (!body)
        return true;
    size_t given = node->input_count, states = 0;
    if (node->op == OM_OP_Loop) {
        states = given - 2;
    } else if (node->op == OM_OP_Scan && !om_node_has_refs(node)) {
        int64_t scanned = om_attr_int(node, "num_scan_inputs", 0);
        given -= node->schema->since < 9;
        if (scanned < 1 || (uint64_t)scanned > given) {
            report(v, node,
                   om_format(v->ctx, "%s has num_scan_inputs %lld, and %zu input%s",
                             om_node_label(node), (long long)scanned, given, om_plural(given)),
                   NULL, OM_EXACT);
            return false;
        }
        states = given - (size_t)scanned;
    }
    return check_inputs(v, body, given, had_ir_3) &&
           check_outputs(v, node, body, node->op == OM_OP_Loop, states ? states : 1);
}

void om_check_subgraphs(om_versions *v, bool had_ir_3) {
    for (size_t i = 0; i < v->holders.count; i++) {
        om_node *node = v->holders.items[i];
        bool has_body =
            node->op == OM_OP_Loop || node->op == OM_OP_Scan || node->op == OM_OP_SequenceMap;
        if (node->op == OM_OP_If ? !check_if(v, node, had_ir_3)
                                 : has_body && !check_body(v, node, had_ir_3))
            om_unbind(node);
    }
}
