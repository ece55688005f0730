#include "run/findings.h"

enum { MAX_SHOWN = 5 };

typedef struct group {
    om_fault *fault;
    size_t count;
    size_t tally; // the index of the note that counts those not shown
} group;

om_findings om_findings_start(om_run *run) {
    om_findings findings = {.run = run, .ctx = run->ctx};
    om_graphs bodies = om_model_bodies(run->model);
    for (size_t i = 0; i < bodies.count; i++) {
        om_function *function = bodies.items[i]->function;
        if (function && function->definition)
            function = function->definition;
        if (function)
            *om_map_slot_id(run->ctx, &findings.called, (uintptr_t)function) = function;
    }
    return findings;
}

unsigned om_rejecters(const om_findings *findings, const om_graph *graph, unsigned by) {
    // An instance is there because something calls it.
    const om_function *function = graph ? graph->function : NULL;
    if (function && !function->definition && !om_map_get_id(&findings->called, (uintptr_t)function))
        return by & OM_BY_CHECKER;
    return by;
}

static om_fault *open_fault(om_run *run, const om_finding *finding, unsigned by) {
    om_fault *fault =
        by ? om_fault_add(run, finding->code, finding->node, by, "%s", finding->message)
           : om_warning_add(run, finding->code, finding->node, "%s", finding->message);
    fault->advice = finding->advice;
    if (finding->note)
        om_fault_note(run, fault, "%s", finding->note);
    if (finding->repair)
        om_fault_repair(run, fault, finding->grade, "%s", finding->repair);
    return fault;
}

static void join_group(om_run *run, group *alike, const om_finding *finding) {
    om_fault *fault = alike->fault;
    if (++alike->count <= MAX_SHOWN) {
        om_fault_note(run, fault, "likewise, %s", finding->message);
        return;
    }
    if (alike->count == MAX_SHOWN + 1) {
        alike->tally = fault->notes.count;
        OM_PUSH(run->ctx, fault->notes, NULL);
    }
    fault->notes.items[alike->tally] =
        om_format(run->ctx, "and so on, in %zu places in all", alike->count);
}

om_fault *om_finding_add(om_findings *findings, om_finding finding) {
    om_run *run = findings->run;
    const om_graph *graph = finding.node ? finding.node->graph : finding.graph;
    unsigned by = om_rejecters(findings, graph, finding.rejected_by);
    if ((finding.rejected_by && !by) ||
        (finding.runtime_quirk && !om_target_has(&run->options->target, OM_LOADS_AS_ORT)))
        return OM_NEW(run->ctx, om_fault);
    const char *kind = finding.kind ? finding.kind : finding.repair;
    if (!kind)
        return open_fault(run, &finding, by);
    const char *key = om_format(run->ctx, "%d %d %d %s", (int)finding.code, (int)finding.grade,
                                (by != 0) + 2 * (finding.repair != NULL), kind);
    group *alike = om_map_get(&findings->groups, om_str_of(key));
    if (alike) {
        alike->fault->rejected_by |= by;
        join_group(run, alike, &finding);
        return alike->fault;
    }
    alike = OM_NEW(run->ctx, group);
    *alike = (group){.fault = open_fault(run, &finding, by), .count = 1};
    *om_map_slot(run->ctx, &findings->groups, om_str_of(key)) = alike;
    return alike->fault;
}

static void mark_uses(bool *used, const om_graph *graph) {
    for (const om_node *node = graph->first; node; node = node->next) {
        for (uint32_t i = 0; i < node->input_count; i++)
            if (node->inputs[i])
                used[node->inputs[i]->id] = true;
        const om_graph *subgraph;
        for (size_t i = 0; (subgraph = om_node_graph(node, i)); i++)
            mark_uses(used, subgraph);
    }
    for (size_t i = 0; i < graph->outputs.count; i++)
        if (graph->outputs.items[i]->value)
            used[graph->outputs.items[i]->value->id] = true;
}

bool om_is_used(om_findings *findings, const om_value *value) {
    om_model *model = findings->run->model;
    if (!findings->used) {
        findings->used_count = model->value_count;
        findings->used = OM_ARRAY(findings->ctx, bool, model->value_count);
        const om_graph *body;
        for (size_t i = 0; (body = om_written_body(model, i)); i++)
            mark_uses(findings->used, body);
    }
    if (!value)
        return false;
    const om_function *function = value->graph->function;
    bool is_covered = value->id < findings->used_count && !(function && function->definition);
    return !is_covered || findings->used[value->id];
}

om_graph *om_written_body(const om_model *model, size_t index) {
    if (index == 0)
        return model->graph;
    return index <= model->functions.count ? model->functions.items[index - 1]->body : NULL;
}

const char *om_graph_title(const om_graph *graph) {
    om_ctx *ctx = graph->model->ctx;
    const om_node *owner = graph->owner;
    if (!owner)
        return graph->function ? om_format(ctx, "function %.*s", OM_S(graph->function->name))
                               : "the graph";
    for (uint32_t i = 0; i < owner->attr_count; i++) {
        const om_attr *attr = &owner->attrs[i];
        if (attr->kind == OM_ATTR_GRAPH && attr->g == graph)
            return om_format(ctx, "the %.*s of %s", OM_S(attr->name), om_node_label(owner));
    }
    return om_format(ctx, "a subgraph of %s", om_node_label(owner));
}
