// Names that are defined twice. Each use already has its value, so the repair is a new name.
#include "repair/structure/structure.h"

static void rename_apart(om_value *value) {
    om_value_rename(value, om_fresh_name(value->graph->model, value->name));
}

static const char *source_of(const om_value *value) {
    if (value->producer)
        return om_node_label(value->producer);
    return value->kind == OM_VALUE_INPUT ? "an input" : "an initializer";
}

static bool computes_the_same(const om_value *a, const om_value *b) {
    const om_node *x = a->producer, *y = b->producer;
    if (!x || x == y || x->has_graphs || x->callee != y->callee ||
        !om_str_eq(x->op_type, y->op_type) || !om_str_eq(x->domain, y->domain) ||
        x->input_count != y->input_count || x->output_count != y->output_count ||
        x->attr_count != y->attr_count || x->outputs[0] != a || y->outputs[0] != b)
        return false;
    for (uint32_t i = 0; i < x->input_count; i++)
        if (x->inputs[i] != y->inputs[i])
            return false;
    for (uint32_t i = 0; i < x->attr_count; i++)
        if (!om_str_eq(x->attrs[i].source, y->attrs[i].source))
            return false;
    return true;
}

static bool is_model_output(const om_value *value) {
    const om_graph *graph = value->graph->model->graph;
    for (size_t i = 0; value->graph == graph && i < graph->outputs.count; i++)
        if (graph->outputs.items[i]->value == value)
            return true;
    return false;
}

static const char *const MEANINGS[] = {
    "rename one of them; uses after the second definition get the second value",
    "rename the second; every use gets the first value",
};

static void offer_meanings(om_run *run, om_fault *fault, const om_value *later, bool listed) {
    for (int option = !listed; option < 2; option++)
        om_offer(run, (om_alternative){.choice = {om_redefinition_place(later), option},
                                       .fault = fault,
                                       .node = later->producer,
                                       .repair = MEANINGS[option],
                                       .unlikeliness = option,
                                       .listed = listed});
}

static void repair_redefinition(om_findings *findings, const om_clash *clash) {
    om_run *run = findings->run;
    om_value *earlier = clash->earlier, *later = clash->later;
    bool means_first = om_chosen(run, om_redefinition_place(later)) != 0;
    // An earlier value that is renamed already has left the name with the model's input.
    bool name_is_taken = earlier->renamed ||
                         (earlier->kind == OM_VALUE_INPUT && earlier->graph == run->model->graph);
    om_finding finding = {.code = OM_CODE_REDEFINED_NAME,
                          .node = later->producer,
                          .rejected_by = clash->rejected_by,
                          .message =
                              om_format(run->ctx, "'%.*s' is defined twice: by %s, and again by %s",
                                        OM_S(later->name), source_of(earlier), source_of(later))};
    if (name_is_taken && is_model_output(later)) {
        finding.note = "it names both an input and an output, and fix changes neither name";
        finding.advice = "give the output a name of its own";
        om_finding_add(findings, finding);
        return;
    }
    bool is_moot = computes_the_same(earlier, later) ||
                   (!clash->unsorted && !means_first && !om_is_used(findings, later));
    // Code that works in place reads a value before it assigns the name again.
    bool is_in_place = !clash->unsorted && !means_first && om_is_used(findings, earlier);
    om_fault *fault;
    if (is_moot || is_in_place) {
        finding.repair = is_moot ? "rename one of them" : MEANINGS[0];
        finding.grade = is_moot ? OM_EXACT : OM_INFERRED;
        fault = om_finding_add(findings, finding);
        if (!is_moot && run->exploring)
            offer_meanings(run, fault, later, false);
    } else {
        fault = om_finding_add(findings, finding);
        offer_meanings(run, fault, later, true);
        om_fault_repair(run, fault, OM_INFERRED, "%s", MEANINGS[means_first]);
    }
    if (fault->fixed)
        rename_apart(name_is_taken || means_first ? later : earlier);
}

static void repair_shadow(om_findings *findings, const om_clash *clash) {
    om_value *inner = clash->later;
    if (inner->renamed)
        return;
    // A name that the outer graph defines only later was never visible inside.
    bool is_visible = clash->earlier->id < inner->id || !clash->earlier->producer;
    om_finding finding = {
        .code = OM_CODE_SHADOWED_NAME,
        .node = inner->producer,
        .rejected_by = clash->rejected_by,
        .runtime_quirk = clash->rejected_by == OM_BY_ORT,
        .message = om_format(findings->ctx, "%s defines '%.*s', a name that %s has too",
                             om_graph_title(inner->graph), OM_S(inner->name),
                             om_graph_title(clash->earlier->graph)),
        .repair = "rename the inner value, and its uses in the subgraph from there on",
        .grade = is_visible && om_is_used(findings, inner) ? OM_INFERRED : OM_EXACT};
    if (om_finding_add(findings, finding)->fixed)
        rename_apart(inner);
}

void om_repair_clashes(om_findings *findings, const om_name_trouble *trouble) {
    for (size_t i = 0; i < trouble->redefined.count; i++)
        repair_redefinition(findings, &trouble->redefined.items[i]);
    for (size_t i = 0; i < trouble->shadowed.count; i++)
        repair_shadow(findings, &trouble->shadowed.items[i]);
}
