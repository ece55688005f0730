// Meant types through If, Loop, Scan, SequenceMap and calls.
#include "repair/types/engine.h"

#include "check/instances.h"

static om_elem elem_was(const om_value *value) {
    return value ? om_type_elem(value->meant->was) : OM_UNKNOWN;
}

static bool differed(const om_value *a, const om_value *b) {
    return elem_was(a) && elem_was(b) && elem_was(a) != elem_was(b);
}

static om_cause *cause_of(const om_value *a, const om_value *b) {
    if (a && a->meant->cause)
        return a->meant->cause;
    return b ? b->meant->cause : NULL;
}

static void want_output(om_engine *engine, om_cause *cause, om_graph *graph, size_t index,
                        om_elem elem) {
    om_value *value = om_decls_value(&graph->outputs, index);
    if (value && om_type_is_tensor(value->type) && elem && value->type != elem)
        om_cause_edit(engine, (om_type_edit){OM_EDIT_OUTPUT, cause, .graph = graph, .value = value,
                                             .index = (uint32_t)index, .elem = elem});
}

static void describe_branches(om_engine *engine, om_cause *cause, const om_node *node,
                              const om_value *a, const om_value *b, om_elem elem) {
    om_ctx *ctx = engine->ctx;
    if (!engine->is_final)
        return;
    const char *types =
        om_format(ctx, "%s in one branch and %s in the other", om_type_name(ctx, a->meant->was),
                  om_type_name(ctx, b->meant->was));
    if (cause->code == OM_CODE_BRANCH_TYPES)
        om_cause_describe(
            engine, cause, OM_INFERRED, om_format(ctx, "an If gives %s", types),
            elem ? om_format(ctx, "make both branches give %s", om_type_name(ctx, elem)) : NULL,
            "give the variable one type in both branches");
    if (a->meant->was != b->meant->was)
        om_cause_symptom(engine, cause, node, OM_BY_BOTH,
                         om_format(ctx, "%s gives %s", om_node_label(node), types));
}

// Where neither type holds the other, and the program goes on in one that holds both, as in
// y.double(), the branches meet in that.
static om_elem meeting_type(const om_engine *engine, om_elem a, om_elem b, const om_value *result) {
    om_elem promoted = om_promote(a, b), wide = OM_UNKNOWN;
    if (!result || (om_elem_holds(promoted, a) && om_elem_holds(promoted, b)))
        return promoted;
    om_use_list uses = om_uses_of(engine->uses, result);
    for (size_t i = 0; i < uses.count; i++) {
        const om_value *cast = uses.items[i].node ? om_node_output(uses.items[i].node, 0) : NULL;
        if (!cast || !om_is_cast(cast) || (wide && cast->meant->was != wide))
            return promoted;
        wide = om_type_elem(cast->meant->was);
    }
    bool is_lossless = om_elem_holds(wide, a) && om_elem_holds(wide, b);
    return promoted && is_lossless ? wide : promoted;
}

static void join_branches(om_engine *engine, om_node *node, om_graph *const branches[2],
                          uint32_t index) {
    om_value *a = om_decls_value(&branches[0]->outputs, index), *result = node->outputs[index];
    om_value *b = om_decls_value(&branches[1]->outputs, index);
    if (!a || !b)
        return;
    bool known = om_type_elem(a->type) && om_type_elem(b->type);
    bool same_form =
        om_type_with_elem(a->type, OM_UNKNOWN) == om_type_with_elem(b->type, OM_UNKNOWN);
    bool conflict = known && a->meant->was != b->meant->was;
    om_cause *cause = cause_of(a, b);
    if (conflict && (!cause || !same_form || (a->type != b->type && a->type <= 0xff)))
        cause = om_cause_at(engine, OM_CODE_BRANCH_TYPES, node, result);
    om_elem elem = same_form
                       ? meeting_type(engine, om_type_elem(a->type), om_type_elem(b->type), result)
                       : OM_UNKNOWN;
    if (conflict)
        describe_branches(engine, cause, node, a, b, elem);
    if (om_is_container(a->type)) {
        om_lists_join(engine, a, b, cause);
        om_lists_join(engine, a, result, NULL);
        if (result)
            om_list_settle(engine, result);
        return;
    }
    for (size_t i = 0; cause && i < 2; i++)
        want_output(engine, cause, branches[i], index, elem);
    om_settle_value(engine, result, known ? elem : 0, cause, a->meant->cause ? a : b);
}

// A body's input, whose declaration may already disagree with what is passed.
static void pass_input(om_engine *engine, om_node *node, om_value *input, om_type type,
                       om_cause *cause) {
    if (!input)
        return;
    if (!om_type_elem(type))
        type = 0;
    if (type && type != input->meant->was && !cause) {
        om_ctx *ctx = engine->ctx;
        cause = om_cause_at(engine, OM_CODE_DECLARED_TYPE, node, input);
        if (engine->is_final) {
            const char *name = om_type_name(ctx, type);
            cause->rejected_by = OM_BY_BOTH;
            om_cause_describe(engine, cause, OM_INFERRED,
                              om_format(ctx, "%.*s passes %s to '%.*s', which is declared %s",
                                        OM_S(node->op_type), name, OM_S(input->name),
                                        om_type_name(ctx, input->meant->was)),
                              om_format(ctx, "declare it %s", name), NULL);
        }
    }
    om_settle_value(engine, input, type, cause, NULL);
}

// One loop-carried variable.
typedef struct state {
    om_value *initial, *input, *output, *result;
} state;

static state state_of(const om_node *node, om_loop_layout layout, size_t k) {
    return (state){om_node_input(node, layout.first_input + k),
                   om_decls_value(&layout.body->inputs, layout.first_body_input + k),
                   om_decls_value(&layout.body->outputs, layout.first_body_output + k),
                   om_node_output(node, k)};
}

static bool is_tensor_state(state s) {
    return s.initial && s.input && s.output && om_type_is_tensor(s.initial->type);
}

static om_elem carried_elem(const om_engine *engine, state s) {
    om_elem elem = om_promotion_result(&s.input->meant->carried, false);
    bool is_number =
        !s.input->meant->carried.widest[OM_SCALAR] && !s.input->meant->carried.widest[OM_TENSOR];
    if (elem && !is_number)
        elem = om_promotion_result(&s.input->meant->carried,
                                   om_exporter_would(engine, NULL, OM_PROMOTE));
    return elem ? elem : om_type_elem(s.initial->type);
}

static om_cause *state_cause(om_engine *engine, const om_node *node, state s) {
    om_cause *inherited = cause_of(s.initial, s.output);
    // The output's cause may be this very variable, from the last round.
    if (inherited && inherited->code != OM_CODE_LOOP_TYPES)
        return inherited;
    if (differed(s.initial, s.output))
        return om_cause_at(engine, OM_CODE_LOOP_TYPES, node, s.input);
    return inherited;
}

static void enter_state(om_engine *engine, om_node *node, state s) {
    if (s.initial && s.input && om_is_container(s.initial->type)) {
        om_lists_join(engine, s.initial, s.input, NULL);
        om_list_settle(engine, s.input);
    }
    if (!is_tensor_state(s))
        return;
    om_meant *meant = s.input->meant;
    om_cause *cause = state_cause(engine, node, s);
    om_promotion_add(&meant->carried, om_type_elem(s.initial->type), s.initial->meant->strength);
    pass_input(engine, node, s.input, carried_elem(engine, s), cause);
    meant->strength = OM_NUMBER;
    for (int strength = OM_SCALAR; strength <= OM_TENSOR; strength++)
        if (meant->carried.widest[strength])
            meant->strength = (om_strength)strength;
    meant->is_plain = meant->strength == OM_NUMBER;
    // Even if its type stays, the Casts that the exporter put on it are what changed the output's.
    if (cause && differed(s.initial, s.output))
        meant->cause = cause;
}

// Says whether the body must be walked again.
static bool leave_state(om_engine *engine, state s) {
    if (s.input && s.output && om_is_container(s.input->type))
        om_lists_join(engine, s.input, s.output, NULL);
    if (!is_tensor_state(s) || !om_type_is_tensor(s.output->type))
        return false;
    om_promotion_add(&s.input->meant->carried, om_type_elem(s.output->type),
                     s.output->meant->strength);
    return carried_elem(engine, s) != s.input->type;
}

static void describe_state(om_engine *engine, om_cause *cause, const om_node *node, state s) {
    om_ctx *ctx = engine->ctx;
    const char *change = om_format(ctx, "starts as %s and is %s after a round",
                                   om_type_name(ctx, s.initial->meant->was),
                                   om_type_name(ctx, s.output->meant->was));
    const char *repair = om_format(ctx, "carry it as %s", om_type_name(ctx, s.input->type));
    if (cause->code == OM_CODE_LOOP_TYPES)
        om_cause_describe(
            engine, cause, OM_INFERRED,
            om_format(ctx, "the loop variable '%.*s' %s", OM_S(s.input->name), change),
            s.input->meant->carried.impossible ? NULL : repair,
            "give the variable its final type before the loop");
    om_cause_symptom(engine, cause, node, OM_BY_BOTH,
                     om_format(ctx, "a variable of %s %s", om_node_label(node), change));
}

static void finish_state(om_engine *engine, om_node *node, om_loop_layout layout, size_t k) {
    state s = state_of(node, layout, k);
    if (s.output && s.result && om_is_container(s.output->type)) {
        om_lists_join(engine, s.output, s.result, NULL);
        om_list_settle(engine, s.result);
    }
    if (!is_tensor_state(s))
        return;
    om_cause *cause = state_cause(engine, node, s);
    om_elem elem = om_type_elem(s.input->type);
    if (!cause)
        cause = s.input->meant->cause;
    if (cause && engine->is_final && differed(s.initial, s.output))
        describe_state(engine, cause, node, s);
    if (cause && s.initial->type != elem)
        om_cause_edit(engine,
                      (om_type_edit){OM_EDIT_INPUT, cause, node, .value = s.initial,
                                     .index = (uint32_t)(layout.first_input + k), .elem = elem});
    if (cause)
        want_output(engine, cause, layout.body, layout.first_body_output + k, elem);
    om_settle_value(engine, s.result, elem, cause, s.output);
    if (s.result && s.input->meant->strength == OM_NUMBER)
        s.result->meant->strength = OM_NUMBER;
}

static void want_bool_condition(om_engine *engine, om_node *node, om_graph *body) {
    om_value *condition = om_decls_value(&body->outputs, 0);
    if (!engine->is_final || !condition || !om_type_is_tensor(condition->type) ||
        condition->type == OM_BOOL)
        return;
    om_cause *cause = om_cause_at(engine, OM_CODE_OPERAND_TYPE, node, condition);
    cause->rejected_by = OM_BY_BOTH;
    om_cause_describe(engine, cause, OM_INFERRED,
                      om_format(engine->ctx, "a Loop's body gives a condition of %s, not bool",
                                om_type_name(engine->ctx, condition->type)),
                      "cast it to bool", NULL);
    want_output(engine, cause, body, 0, OM_BOOL);
}

static void pass_loop_inputs(om_engine *engine, om_node *node, om_loop_layout layout) {
    const om_decls *inputs = &layout.body->inputs;
    if (node->op == OM_OP_Loop && inputs->count >= 2) {
        om_value *trips = om_node_input(node, 0), *counter = om_decls_value(inputs, 0);
        pass_input(engine, node, counter, OM_INT64, cause_of(trips, NULL));
        pass_input(engine, node, om_decls_value(inputs, 1), OM_BOOL, NULL);
        if (counter) {
            counter->meant->strength = OM_NUMBER;
            counter->meant->is_plain = true;
        }
    }
    for (size_t k = layout.states; layout.first_input + k < node->input_count; k++) {
        state s = state_of(node, layout, k);
        if (s.initial)
            pass_input(engine, node, s.input, s.initial->type, s.initial->meant->cause);
    }
}

// What a loop has carried is kept between visits, so nested loops do not multiply their rounds.
static void walk_loop(om_engine *engine, om_node *node, om_loop_layout layout) {
    enum { MOST_ROUNDS = 8 };
    pass_loop_inputs(engine, node, layout);
    bool again = true;
    for (int round = 0; again && round < MOST_ROUNDS; round++) {
        for (size_t k = 0; k < layout.states; k++)
            enter_state(engine, node, state_of(node, layout, k));
        om_walk_graph(engine, layout.body);
        again = false;
        for (size_t k = 0; k < layout.states && !engine->is_final; k++)
            again |= leave_state(engine, state_of(node, layout, k));
    }
    engine->unstable |= again;
    if (node->op == OM_OP_Loop)
        want_bool_condition(engine, node, layout.body);
    for (size_t k = 0; k < layout.states; k++)
        finish_state(engine, node, layout, k);
    for (size_t k = layout.states; k < node->output_count; k++) {
        state s = state_of(node, layout, k);
        if (s.output)
            om_settle_value(engine, s.result, s.output->type, s.output->meant->cause, s.output);
    }
}

// A result whose type is decided inside `body`.
static void receive(om_engine *engine, om_value *result, const om_value *inner) {
    if (!result || !inner || !om_type_elem(inner->type))
        return;
    om_type type = om_type_with_elem(result->meant->was, om_type_elem(inner->type));
    if (om_is_container(type))
        om_list_pin(engine, result, type, inner->meant->cause);
    om_settle_value(engine, result, type, inner->meant->cause, inner);
}

static void walk_sequence_map(om_engine *engine, om_node *node, om_graph *body) {
    for (uint32_t i = 0; i < node->input_count; i++)
        if (node->inputs[i])
            pass_input(engine, node, om_decls_value(&body->inputs, i),
                       om_type_elem(node->inputs[i]->type), node->inputs[i]->meant->cause);
    om_walk_graph(engine, body);
    for (uint32_t i = 0; i < node->output_count; i++)
        receive(engine, node->outputs[i], om_decls_value(&body->outputs, i));
}

void om_walk_control_flow(om_engine *engine, om_node *node) {
    om_graph *branches[] = {om_attr_graph(node, "then_branch"), om_attr_graph(node, "else_branch")};
    om_graph *body = om_attr_graph(node, "body"), *inner;
    om_loop_layout layout = om_loop_layout_of(node);
    for (uint32_t i = 0; node->op != OM_OP_SequenceMap && node->schema && i < node->input_count;
         i++)
        if (om_input_var(node, i) >= 0)
            om_meet_role(engine, node, om_input_var(node, i), NULL);
    if (layout.body) {
        walk_loop(engine, node, layout);
        return;
    }
    if (node->op == OM_OP_SequenceMap && body) {
        walk_sequence_map(engine, node, body);
        return;
    }
    for (size_t i = 0; (inner = om_node_graph(node, i)); i++)
        om_walk_graph(engine, inner);
    if (node->op == OM_OP_If && branches[0] && branches[1])
        for (uint32_t i = 0; i < node->output_count; i++)
            join_branches(engine, node, branches, i);
}

// The instance for the call's meant types: the one for its types in the file, or a copy of that.
static om_function *meant_instance(om_engine *engine, om_node *call) {
    void **slot = om_map_slot_id(engine->ctx, &engine->written_callees, call->id);
    if (!*slot) {
        // A call inside a copy may already lead to a copy, which must not be copied in turn.
        om_function *original = om_map_get_id(&engine->instances, (uintptr_t)call->callee);
        *slot = original ? original : call->callee;
    }
    om_function *written = *slot;
    uint64_t signature = (uintptr_t)written;
    bool changed = false;
    for (uint32_t i = 0; i < call->input_count; i++) {
        const om_value *input = call->inputs[i];
        signature = om_hash_mix(signature + 1, input ? input->type : 0);
        changed |= input && input->type != input->meant->was;
    }
    if (!changed)
        return written;
    om_function *instance = om_map_get_id(&engine->instances, signature);
    if (!instance) {
        instance = om_copy_instance(engine->run, written);
        om_copy_meant(engine, instance->body);
        *om_map_slot_id(engine->ctx, &engine->instances, signature) = instance;
        *om_map_slot_id(engine->ctx, &engine->instances, (uintptr_t)instance) = written;
    }
    return instance;
}

void om_walk_call(om_engine *engine, om_node *node) {
    om_function *instance = node->callee = meant_instance(engine, node);
    om_graph *body = instance->body;
    uint64_t visit = om_hash_mix((uintptr_t)instance, engine->round);
    if (!om_map_get_id(&engine->visited, visit)) {
        *om_map_slot_id(engine->ctx, &engine->visited, visit) = instance;
        instance->caller = node;
        for (size_t i = 0; i < body->inputs.count; i++) {
            om_value *input = om_decls_value(&body->inputs, i);
            const om_value *passed = om_node_input(node, i);
            if (!input || !passed)
                continue;
            if (om_is_container(passed->type))
                om_list_pin(engine, input, passed->type, passed->meant->cause);
            om_settle_value(engine, input, passed->type, passed->meant->cause, passed);
        }
        om_walk_graph(engine, body);
    }
    for (uint32_t i = 0; i < node->output_count; i++)
        receive(engine, node->outputs[i], om_decls_value(&body->outputs, i));
}
