// Holds nodes against their constraints, and reports the breaches.
#include "base/limits.h"
#include "repair/constraints/constraint.h"

bool om_breach(om_probe *probe, om_finding finding, const char *format, ...) {
    static const unsigned REJECTERS[] = {[OM_JUDGE_RUNTIME] = OM_BY_ORT,
                                         [OM_JUDGE_QUIRK] = OM_BY_ORT,
                                         [OM_JUDGE_LOADERS] = OM_BY_BOTH,
                                         [OM_JUDGE_CHECKER] = OM_BY_CHECKER,
                                         [OM_JUDGE_RUN] = OM_BY_RUN};
    const om_node *node = probe->node;
    va_list arguments;
    va_start(arguments, format);
    const char *problem = om_vformat(probe->ctx, format, arguments);
    va_end(arguments);
    finding.node = node;
    finding.message = om_format(probe->ctx, "%s %s", om_node_label(node), problem);
    finding.kind = om_format(probe->ctx, "%s %s", node->schema->name, problem);
    finding.runtime_quirk |= probe->constraint->judge == OM_JUDGE_QUIRK;
    if (!finding.rejected_by)
        finding.rejected_by = REJECTERS[probe->constraint->judge];
    if (probe->is_shared) {
        finding.repair = NULL;
        finding.note = om_format(probe->ctx, "with the attributes that %s passes",
                                 om_node_label(node->graph->function->caller));
    }
    return om_finding_add(probe->findings, finding)->fixed;
}

void om_drop_attribute(om_probe *probe, const char *name, om_grade grade, const char *problem) {
    om_finding finding = {.code = OM_CODE_ATTRIBUTE_VALUE,
                          .repair = om_format(probe->ctx, "remove %s", name),
                          .grade = grade};
    if (om_breach(probe, finding, "%s", problem))
        om_node_remove_attr(probe->node, name);
}

static bool depends_on_caller(const om_node *node, const om_constraint *constraint) {
    if (!node->graph->function)
        return false;
    const om_attr *attr = constraint->attr ? om_node_own_attr(node, constraint->attr) : NULL;
    return attr ? attr->ref.len > 0 : !constraint->attr && om_node_has_refs(node);
}

typedef enum stage { EARLY, LATE, FOR_A_CALL } stage;

static void check_node(om_findings *findings, om_node *node, stage now) {
    const om_constraint *row = node->schema ? om_constraints_of(node->schema) : NULL;
    for (; row && row->check; row++) {
        if (now != (depends_on_caller(node, row) ? FOR_A_CALL : row->is_late ? LATE : EARLY))
            continue;
        const om_attr *attr = row->attr ? om_node_attr(node, row->attr) : NULL;
        const om_target *target = &findings->run->options->target;
        if ((attr || !row->attr) && om_is_as_new_as(target, row->release))
            row->check(
                &(om_probe){findings, findings->ctx, target, node, row, attr, now == FOR_A_CALL});
    }
}

void om_check_attribute_values(om_findings *findings, om_node *node) {
    check_node(findings, node, EARLY);
}

typedef struct walk {
    om_findings findings;
    om_fusions fusions;
    size_t visits; // of nodes in functions, which can be many times their number
} walk;

static void check_call(walk *w, om_node *call, const om_graph *graph) {
    const om_node *usual = call->callee->caller;
    call->callee->caller = call;
    for (om_node *node = graph->first; node && w->visits < OM_MAX_EXPANDED_NODES;
         node = node->next) {
        w->visits++;
        const om_graph *inner;
        for (size_t i = 0; (inner = om_node_graph(node, i)); i++)
            check_call(w, call, inner);
        if (!om_node_has_refs(node))
            continue;
        if (node->callee)
            check_call(w, node, node->callee->body);
        else
            check_node(&w->findings, node, FOR_A_CALL);
    }
    call->callee->caller = usual;
}

static void check_graph(walk *w, const om_graph *graph) {
    OM_EACH_NODE (node, graph) {
        const om_graph *inner;
        for (size_t i = 0; (inner = om_node_graph(node, i)); i++)
            check_graph(w, inner);
        if (node->callee)
            om_check_passed_types(&w->findings, node);
        if (node->callee && !om_node_has_refs(node))
            check_call(w, node, node->callee->body);
        if (!node->op)
            continue;
        check_node(&w->findings, node, LATE);
        om_prevent_fusions(&w->fusions, node);
    }
}

void om_pass_constraints(om_run *run) {
    walk w = {.findings = om_findings_start(run)};
    w.fusions.findings = &w.findings;
    om_graphs bodies = om_model_bodies(run->model);
    for (size_t i = 0; i < bodies.count; i++)
        check_graph(&w, bodies.items[i]);
}
