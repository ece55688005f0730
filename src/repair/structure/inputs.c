// A graph's inputs and initializers: each needs a name of its own.
#include "repair/structure/structure.h"

typedef struct definer {
    om_findings *findings;
    om_graph *graph;
    om_ctx *scratch;
    om_map *names;
} definer;

static bool same_declaration(const om_decl *a, const om_decl *b) {
    if (a->type != b->type || a->rank != b->rank)
        return false;
    for (int32_t i = 0; i < a->rank; i++) {
        const om_decl_dim *x = &a->dims[i], *y = &b->dims[i];
        if (x->has_size != y->has_size || (x->has_size && x->size != y->size))
            return false;
    }
    return true;
}

// Callers feed the main graph by name, so a second entry or a nameless one can get no value.
static bool drops_main_input(const definer *d, const om_decl *decl, const om_value *first) {
    om_ctx *ctx = d->findings->ctx;
    if (!first)
        return om_finding_add(d->findings,
                              (om_finding){.code = OM_CODE_MISSING_NAME,
                                           .rejected_by = OM_BY_CHECKER,
                                           .message = "an input of the graph has no name",
                                           .repair = "remove the input, which no node can use"})
            ->fixed;
    bool same = same_declaration(first->decl, decl);
    om_finding finding = {
        .code = OM_CODE_DUPLICATE_INPUT,
        .rejected_by = OM_BY_BOTH,
        .message = om_format(ctx, "the graph lists its input '%.*s' more than once%s",
                             OM_S(decl->name), same ? "" : ", with different types or shapes"),
        .repair = "keep the first entry",
        .grade = same ? OM_EXACT : OM_GUESS};
    return om_finding_add(d->findings, finding)->fixed;
}

// Other graphs are fed by position, so the entry stays, as one that nothing uses.
static void set_aside(const definer *d, om_value *value, bool is_duplicate) {
    om_ctx *ctx = d->findings->ctx;
    const char *title = om_graph_title(d->graph);
    om_finding finding = {.code = OM_CODE_MISSING_NAME,
                          .graph = d->graph,
                          .rejected_by = OM_BY_BOTH,
                          .message = om_format(ctx, "an input of %s has no name", title),
                          .repair = "give the input a name"};
    if (is_duplicate) {
        finding.code = OM_CODE_DUPLICATE_INPUT;
        finding.rejected_by = d->graph->owner ? OM_BY_BOTH : OM_BY_CHECKER;
        finding.message =
            om_format(ctx, "%s has two inputs named '%.*s'", title, OM_S(value->name));
        finding.repair = "rename the earlier input, so that the name means the later one";
        finding.grade = OM_GUESS;
    } else if (!d->graph->owner) {
        return; // a function may leave an input unnamed
    }
    if (om_finding_add(d->findings, finding)->fixed)
        om_value_rename(value, om_fresh_name(d->graph->model, om_str_of("unused")));
}

static void define_inputs(const definer *d) {
    om_graph *graph = d->graph;
    bool is_main = graph == graph->model->graph;
    size_t kept = 0;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        om_decl *decl = graph->inputs.items[i];
        om_value *first = om_map_get(d->names, decl->name);
        if (is_main && (first || !decl->name.len) && drops_main_input(d, decl, first)) {
            om_touch_graph(graph);
            continue;
        }
        decl->value = om_value_new(graph, decl->name, OM_VALUE_INPUT);
        decl->value->decl = decl;
        graph->inputs.items[kept++] = decl;
        if (decl->name.len)
            *om_map_slot(d->scratch, d->names, decl->name) = decl->value;
        if (!is_main && (first || !decl->name.len))
            set_aside(d, first ? first : decl->value, first != NULL);
    }
    graph->inputs.count = kept;
}

static bool same_tensor(const om_tensor *a, const om_tensor *b) {
    if (om_str_eq(a->source, b->source))
        return true;
    return a->elem == b->elem && a->rank == b->rank && a->raw.ptr && b->raw.ptr &&
           (a->rank == 0 || memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims) == 0) &&
           om_str_eq(a->raw, b->raw);
}

static unsigned rejecters_of_initializers(const definer *d) {
    return om_rejecters(d->findings, d->graph, d->graph->owner ? OM_BY_BOTH : OM_BY_CHECKER);
}

// Returns whether `holder` now stands for both.
static bool merge_initializers(const definer *d, om_value *holder, const om_value *again) {
    om_run *run = d->findings->run;
    if (same_tensor(holder->initializer, again->initializer)) {
        om_finding finding = {.code = OM_CODE_DUPLICATE_INITIALIZER,
                              .graph = d->graph,
                              .rejected_by = rejecters_of_initializers(d),
                              .message = om_format(run->ctx, "%s stores '%.*s' more than once",
                                                   om_graph_title(d->graph), OM_S(again->name)),
                              .repair = "keep one of the equal copies"};
        return om_finding_add(d->findings, finding)->fixed;
    }
    static const char *const REPAIRS[] = {"keep the last, as ONNX Runtime does", "keep the first"};
    om_fault *fault =
        om_fault_add(run, OM_CODE_DUPLICATE_INITIALIZER, d->graph->owner,
                     rejecters_of_initializers(d), "%s stores two different tensors named '%.*s'",
                     om_graph_title(d->graph), OM_S(again->name));
    fault->value = holder;
    uint64_t place = om_hash_mix(om_place("initializer", d->graph->owner, again), again->id);
    for (int option = 0; option < 2; option++)
        om_offer(run, (om_alternative){.choice = {place, option},
                                       .fault = fault,
                                       .repair = REPAIRS[option],
                                       .unlikeliness = option,
                                       .listed = true});
    bool keeps_first = om_chosen(run, place) == 1;
    if (!om_fault_repair(run, fault, OM_INFERRED, "%s", REPAIRS[keeps_first]))
        return false;
    if (!keeps_first)
        holder->initializer = again->initializer;
    return true;
}

static bool drops_nameless_initializer(const definer *d) {
    om_finding finding = {.code = OM_CODE_MISSING_NAME,
                          .graph = d->graph,
                          .rejected_by = rejecters_of_initializers(d),
                          .message = om_format(d->findings->ctx, "an initializer of %s has no name",
                                               om_graph_title(d->graph)),
                          .repair = "remove the initializer, which no node can use"};
    return om_finding_add(d->findings, finding)->fixed;
}

// The value that takes the initializer's place in the list, or NULL to drop it.
static om_value *define_initializer(const definer *d, om_value *value) {
    if (!value->name.len)
        return drops_nameless_initializer(d) ? NULL : value;
    void **slot = om_map_slot(d->scratch, d->names, value->name);
    om_value *holder = *slot;
    if (!holder)
        return *slot = value;
    if (holder->initializer)
        return merge_initializers(d, holder, value) ? NULL : value;
    holder->initializer = value->initializer;
    return holder;
}

void om_define_inputs(om_findings *findings, om_graph *graph, om_ctx *scratch, om_map *names) {
    definer d = {findings, graph, scratch, names};
    define_inputs(&d);
    size_t kept = 0;
    for (size_t i = 0; i < graph->initializers.count; i++) {
        om_value *value = define_initializer(&d, graph->initializers.items[i]);
        if (value)
            graph->initializers.items[kept++] = value;
        else
            om_touch_graph(graph);
    }
    graph->initializers.count = kept;
}
