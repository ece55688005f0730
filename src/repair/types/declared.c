// Declared element types against the meant ones: which gives way.
#include "repair/types/engine.h"

typedef struct declarations {
    om_engine *engine;
    om_map converted; // subgraph outputs that an edit replaces, with their declarations
    om_map stale;     // causes, by declared and actual type
} declarations;

static void redeclare(om_engine *engine, om_cause *cause, om_graph *graph, om_decl *decl) {
    om_cause_edit(engine, (om_type_edit){OM_EDIT_DECLARE, cause, .graph = graph, .decl = decl});
}

static const char *declared_name(om_ctx *ctx, const om_decl *decl) {
    return decl->type ? om_type_name(ctx, decl->type) : "without a type";
}

// A tool that leaves one declaration stale leaves many.
static om_cause *blame_stale(declarations *d, const om_decl *decl) {
    om_engine *engine = d->engine;
    om_ctx *ctx = engine->ctx;
    const om_value *value = decl->value;
    uint64_t pair = om_hash_mix(om_hash_mix(1, decl->type), value->type);
    void **slot = om_map_slot_id(ctx, &d->stale, pair);
    const char *message = om_format(ctx, "'%.*s' is declared %s, but is %s", OM_S(value->name),
                                    declared_name(ctx, decl), om_type_name(ctx, value->type));
    if (!*slot)
        *slot = om_cause_at(engine, OM_CODE_DECLARED_TYPE, value->producer, value);
    om_cause *cause = *slot;
    om_cause_describe(engine, cause, value->meant->is_converted ? OM_INFERRED : OM_EXACT, message,
                      value->type ? om_format(ctx, "declare it %s", om_type_name(ctx, value->type))
                                  : "drop the empty type",
                      NULL);
    cause->rejected_by |= decl->type ? OM_BY_BOTH : OM_BY_ORT;
    OM_PUSH(ctx, cause->symptoms, ((om_symptom){value->producer, message}));
    return cause;
}

// After a conflict, the exporter may have believed in either operand's type.
static om_cause *cause_of(om_engine *engine, om_value *value) {
    const om_meant *meant = om_meant_of(engine, value);
    if (!meant->cause && om_blame_converter(engine, value))
        return om_blame_converter(engine, value);
    bool is_near =
        meant->upstream && (om_exporter_would(engine, value->producer, OM_TRUST_BELIEFS) ||
                            meant->upstream->node == value->producer);
    return meant->cause || !is_near ? meant->cause : meant->upstream;
}

static void plan_inner(declarations *d, om_graph *graph, const om_decls *decls) {
    for (size_t i = 0; i < decls->count; i++) {
        om_decl *decl = decls->items[i];
        if (!om_decl_is_wrong(decl) || om_map_get_id(&d->converted, (uintptr_t)decl))
            continue;
        om_cause *cause = cause_of(d->engine, decl->value);
        redeclare(d->engine, cause ? cause : blame_stale(d, decl), graph, decl);
    }
}

static void plan_untyped(om_engine *engine, om_graph *graph, om_decl *decl, const char *role) {
    om_ctx *ctx = engine->ctx;
    om_value *value = decl->value;
    om_cause *cause = om_cause_at(engine, OM_CODE_DECLARED_TYPE, NULL, value);
    cause->rejected_by = decl->has_type ? OM_BY_ORT : OM_BY_CHECKER;
    om_cause_describe(
        engine, cause, OM_EXACT,
        om_format(ctx, "the %s '%.*s' has no element type", role, OM_S(value->name)),
        value->type ? om_format(ctx, "declare it %s", om_type_name(ctx, value->type)) : NULL, NULL);
    redeclare(engine, cause, graph, decl);
}

static void plan_input(om_engine *engine, om_graph *graph, om_decl *decl) {
    om_ctx *ctx = engine->ctx;
    om_value *value = decl->value;
    if (!decl->has_type || decl->type == 0) {
        plan_untyped(engine, graph, decl, "input");
    } else if (om_decl_is_wrong(decl)) {
        om_cause *cause = om_cause_at(engine, OM_CODE_DECLARED_TYPE, NULL, value);
        const char *type = om_type_name(ctx, value->type);
        cause->rejected_by = OM_BY_BOTH;
        om_cause_describe(engine, cause, OM_INFERRED,
                          om_format(ctx,
                                    "the input '%.*s' is declared %s, but its initializer is %s",
                                    OM_S(value->name), declared_name(ctx, decl), type),
                          om_format(ctx, "declare it %s", type), NULL);
        redeclare(engine, cause, graph, decl);
    }
}

static bool can_cast(const om_value *value, om_type type) {
    return om_type_is_tensor(value->type) && om_type_is_tensor(type) &&
           om_type_kind(value->type) != OM_KIND_OTHER && om_type_kind(type) != OM_KIND_OTHER &&
           value->kind != OM_VALUE_INPUT;
}

static void offer_output(om_engine *engine, om_cause *cause, const om_decl *decl, om_type likeliest,
                         om_type type) {
    om_ctx *ctx = engine->ctx;
    const char *name = om_type_name(ctx, type);
    om_cause_offer(
        engine, cause,
        (om_alternative){{om_output_place(decl->name), type == likeliest ? 0 : (int)type},
                         .node = decl->value->producer,
                         .listed = true,
                         .unlikeliness = 3,
                         .repair = om_format(ctx,
                                             type == decl->type ? "cast the output '%.*s' to %s"
                                                                : "declare the output '%.*s' %s",
                                             OM_S(decl->name), name),
                         .source = om_format(ctx, "a program that returns %s", name)});
}

static om_cause *blame_output(om_engine *engine, const om_decl *decl, om_type type) {
    om_ctx *ctx = engine->ctx;
    const om_value *value = decl->value;
    bool is_valid = decl->type == value->type;
    const char *actual = om_type_name(ctx, value->type), *name = om_type_name(ctx, type);
    om_cause *cause = om_cause_at(engine, is_valid ? OM_CODE_WRONG_RESULT : OM_CODE_DECLARED_TYPE,
                                  value->producer, value);
    cause->rejected_by |= is_valid ? 0 : OM_BY_BOTH;
    om_cause_describe(engine, cause, OM_INFERRED,
                      is_valid ? om_format(ctx, "the output '%.*s' is %s, but the program's was %s",
                                           OM_S(value->name), actual, name)
                               : om_format(ctx, "the output '%.*s' is declared %s, but is %s",
                                           OM_S(value->name), declared_name(ctx, decl), actual),
                      om_format(ctx, type == value->type ? "declare it %s" : "cast it to %s", name),
                      NULL);
    return cause;
}

static void plan_output(om_engine *engine, om_graph *graph, om_decl *decl) {
    om_value *value = decl->value;
    om_cause *cause = cause_of(engine, value);
    int chosen = om_chosen(engine->run, om_output_place(decl->name));
    bool is_untyped = !decl->has_type || decl->type == 0;
    bool is_wrong = !is_untyped && om_decl_is_wrong(decl);
    bool is_belief = om_exporter_would(engine, value->producer, OM_TRUST_BELIEFS);
    bool is_trusted = !is_belief || !cause;
    om_type likeliest =
        is_wrong && is_trusted && can_cast(value, decl->type) ? decl->type : value->type;
    om_type type = chosen && can_cast(value, (om_type)chosen) ? (om_type)chosen : likeliest;
    if (is_untyped && type == value->type)
        plan_untyped(engine, graph, decl, "output");
    if (!is_wrong && cause && decl->type != value->meant->was && !cause->symptoms.count)
        cause->rejected_by |= OM_BY_BOTH;
    if (!is_wrong && type == value->type)
        return;
    bool loses_kind = om_type_kind(decl->type) < om_type_kind(value->type) ||
                      (om_type_kind(decl->type) == OM_KIND_INTEGER && !cause &&
                       !om_elem_holds(om_type_elem(decl->type), om_type_elem(value->type)));
    cause = cause ? cause : blame_output(engine, decl, type);
    if (likeliest != value->type &&
        !om_exporter_would(engine, value->producer, OM_DECLARE_RESULTS) &&
        (loses_kind || is_belief)) {
        offer_output(engine, cause, decl, likeliest, likeliest);
        offer_output(engine, cause, decl, likeliest, value->type);
    }
    // A declaration that is no copy of a type in the file may be the program's own.
    if (likeliest == value->type && is_belief && value->meant->is_contradicted && is_wrong &&
        !loses_kind && can_cast(value, decl->type)) {
        offer_output(engine, cause, decl, likeliest, likeliest);
        offer_output(engine, cause, decl, likeliest, decl->type);
    }
    om_cause_edit(engine, (om_type_edit){OM_EDIT_INTERFACE, cause, .graph = graph, .decl = decl,
                                         .elem = om_type_elem(type)});
}

static void plan_graph(declarations *d, om_graph *graph) {
    bool is_main = graph == graph->model->graph;
    for (size_t i = 0; is_main && i < graph->inputs.count; i++)
        if (graph->inputs.items[i]->value)
            plan_input(d->engine, graph, graph->inputs.items[i]);
    for (size_t i = 0; is_main && i < graph->outputs.count; i++)
        if (graph->outputs.items[i]->value &&
            graph->outputs.items[i]->value->kind != OM_VALUE_UNDEFINED)
            plan_output(d->engine, graph, graph->outputs.items[i]);
    if (!is_main) {
        plan_inner(d, graph, &graph->inputs);
        plan_inner(d, graph, &graph->outputs);
    }
    plan_inner(d, graph, &graph->value_infos);
    OM_EACH_NODE (node, graph) {
        om_graph *inner;
        for (size_t i = 0; (inner = om_node_graph(node, i)); i++)
            plan_graph(d, inner);
    }
}

void om_plan_declarations(om_engine *engine) {
    declarations d = {.engine = engine};
    for (size_t i = 0; i < engine->edits.count; i++) {
        const om_type_edit *edit = &engine->edits.items[i];
        if (edit->kind == OM_EDIT_OUTPUT)
            *om_map_slot_id(engine->ctx, &d.converted,
                            (uintptr_t)edit->graph->outputs.items[edit->index]) = &d;
    }
    om_graphs bodies = om_model_bodies(engine->run->model);
    for (size_t i = 0; i < bodies.count; i++)
        plan_graph(&d, bodies.items[i]);
}
