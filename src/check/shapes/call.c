// Calls of local functions. A function is inferred once for each signature: the shapes of its
// inputs and the values of its attributes.
#include "check/shapes/rule.h"

// A longer attribute is told apart by its address, so that no signature holds weights.
enum { MAX_ATTRIBUTE_BYTES = 512 };

typedef struct outcome {
    const om_shape **results;
    om_flaws flaws;
    bool fails;
} outcome;

// What has held for a value, or for the If that gives it, in all calls so far.
typedef struct summary {
    const om_shape *shape;
    om_ruling ruling;
    bool seen;
} summary;

struct om_calls {
    om_map outcomes; // by signature
    om_map entered;  // by function
    OM_VEC(const om_function *) functions;
    summary *summaries; // by value id
    om_text signature;
};

static void add_address(om_text *signature, const void *address) {
    om_text_add(signature, (om_str){(const char *)&address, sizeof address});
}

static void add_attribute(om_text *signature, const om_node *call, const om_attr *own) {
    const om_attr *attr = om_attr_resolve(call, own);
    om_text_add(signature, (om_str){(const char *)&own->name.len, sizeof own->name.len});
    om_text_add(signature, own->name);
    bool by_bytes =
        attr && !attr->edited && attr->source.len && attr->source.len <= MAX_ATTRIBUTE_BYTES;
    add_address(signature, by_bytes ? NULL : attr);
    om_str bytes = by_bytes ? attr->source : om_str_of("");
    om_text_add(signature, (om_str){(const char *)&bytes.len, sizeof bytes.len});
    om_text_add(signature, bytes);
}

static const om_shape *argument(const om_node *call, size_t index) {
    const om_value *value = call ? om_node_input(call, index) : NULL;
    return value ? value->shape : NULL;
}

// `call` is NULL for the signature that fits every call.
static om_str signature_of(om_infer *at, const om_function *function, const om_node *call) {
    om_text *signature = &at->calls->signature;
    signature->len = 0;
    add_address(signature, function);
    for (size_t i = 0; call && i <= function->body->inputs.count; i++)
        add_address(signature, argument(call, i));
    for (uint32_t i = 0; call && i < call->attr_count; i++)
        add_attribute(signature, call, &call->attrs[i]);
    return (om_str){signature->bytes, signature->len};
}

static bool is_if_result(const om_value *value) {
    return value->producer && value->producer->op == OM_OP_If;
}

static void summarize(void *user, om_value *value) {
    om_infer *at = user;
    summary *all = &at->calls->summaries[value->id];
    om_ruling ruling = is_if_result(value) ? at->rulings[value->producer->id] : (om_ruling){0};
    if (!all->seen) {
        *all = (summary){value->shape, ruling, true};
        return;
    }
    all->shape = om_shape_join(at->dims, all->shape, value->shape);
    all->ruling.proven &= ruling.proven;
    if (all->ruling.branch != ruling.branch)
        all->ruling = (om_ruling){0};
}

static void restore(void *user, om_value *value) {
    om_infer *at = user;
    const summary *all = &at->calls->summaries[value->id];
    value->shape = all->shape;
    if (is_if_result(value))
        at->rulings[value->producer->id] = all->ruling;
}

// Without a call, the function's attributes are unknown: nodes that refer to them get no rule.
static outcome *infer_body(om_infer *at, om_function *function, const om_node *call) {
    om_calls *calls = at->calls;

    const om_graph *body = function->body;
    const om_node *caller = function->caller;
    om_flaws outer = at->flaws;
    bool outer_blind = at->blind;
    uint32_t outside = at->dims->last_id;
    function->caller = at->node;
    at->blind = !call;
    at->flaws = (om_flaws){0};
    for (size_t i = 0; i < body->inputs.count; i++)
        om_infer_assign(at, om_decl_value(&body->inputs, i), argument(call, i));
    om_infer_graph(at, body);

    outcome *result = OM_NEW(at->ctx, outcome);
    *result = (outcome){OM_ARRAY(at->ctx, const om_shape *, body->outputs.count), at->flaws,
                        om_infer_failed(at, 0)};
    // A size that depends on the data is another number in each call.
    for (size_t i = 0; i < body->outputs.count; i++)
        result->results[i] = om_shape_forget(at->dims, om_decl_shape(&body->outputs, i), outside);
    om_each_value(body, summarize, at);
    void **entered = om_map_slot_id(at->ctx, &calls->entered, (uintptr_t)function);
    if (!*entered)
        OM_PUSH(at->ctx, calls->functions, function);
    *entered = function;
    at->flaws = outer;
    at->blind = outer_blind;
    function->caller = caller;

    return result;
}

static outcome *outcome_of(om_infer *at, om_function *function, const om_node *call) {
    om_str signature = signature_of(at, function, call);
    outcome *known = om_map_get(&at->calls->outcomes, signature);
    // A tuner may read the body differently each time.
    if (known && !(call && at->tuner && at->tuner->visit && at->visits_left > 0))
        return known;
    if (call && at->visits_left <= 0)
        return outcome_of(at, function, NULL);
    signature.ptr = om_copy(at->ctx, signature.ptr, signature.len, 1);
    known = infer_body(at, function, call);
    *om_map_slot(at->ctx, &at->calls->outcomes, signature) = known;
    return known;
}

void om_infer_call(om_infer *at) {
    const om_node *call = at->node;
    if (!call->callee->body)
        return;
    if (!at->calls) {
        at->calls = OM_NEW(at->ctx, om_calls);
        at->calls->summaries = OM_ARRAY(at->ctx, summary, at->model->value_count);
        at->calls->signature.ctx = at->ctx;
    }
    outcome *result =
        outcome_of(at, call->callee, at->blind && om_node_has_refs(call) ? NULL : call);
    for (size_t i = 0; i < call->callee->body->outputs.count; i++)
        om_give_shape(at, i, result->results[i]);
    if (result->flaws.count)
        OM_PUSH(at->ctx, at->flaws,
                ((om_flaw){.node = call,
                           .inside = &result->flaws,
                           .fails = result->fails ? OM_FAILS_RUN : OM_FAILS_NOWHERE}));
}

void om_infer_finish_calls(om_infer *at) {
    for (size_t i = 0; at->calls && i < at->calls->functions.count; i++)
        om_each_value(at->calls->functions.items[i]->body, restore, at);
}

// `seen` has, for each function's flaws, the reaches with which they were listed already.
static void list_flaws(om_ctx *ctx, om_flaws *all, const om_flaws *some, const om_flaw *call,
                       om_map *seen) {
    for (size_t i = 0; i < some->count; i++) {
        om_flaw flaw = some->items[i];
        if (call) {
            flaw.reach = call->reach > flaw.reach ? call->reach : flaw.reach;
            flaw.guard = call->guard ? call->guard : flaw.guard;
            flaw.call = call->node;
        }
        if (!flaw.inside) {
            OM_PUSH(ctx, *all, flaw);
            continue;
        }
        void **listed = om_map_slot_id(ctx, seen, (uintptr_t)flaw.inside + flaw.reach);
        if (!*listed) {
            *listed = flaw.inside;
            list_flaws(ctx, all, flaw.inside, &flaw, seen);
        }
    }
}

om_flaws om_infer_flaws(const om_infer *at) {
    om_flaws all = {0};
    list_flaws(at->ctx, &all, &at->flaws, NULL, &(om_map){0});
    return all;
}
