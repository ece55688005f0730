#include "verify/probe.h"

#include "base/limits.h"
#include "ir/edit.h"
#include "ops/schema.h"
#include "repair/passes.h"
#include "runtime/payload.h"

#include <stdlib.h>

// While it is loaded, each node has this name and its number, so that a failure can be traced.
#define NODE_NAME OM_ADDED_PREFIX "/node#"

om_model *om_probe_copy(om_ctx *ctx, om_model *model, const om_options *options) {
    // None of the edits that the user asked for: the model has them, or is to be seen without.
    om_options *plain = OM_NEW(ctx, om_options);
    plain->target = options->target;
    om_run *run = om_inspect(ctx, om_payload_file(ctx, model), plain);
    return run->unordered ? NULL : run->model;
}

static void import_taps(om_ctx *ctx, om_imports *imports) {
    OM_PUSH(ctx, *imports, ((om_import){om_str_of(OM_TAP_DOMAIN), 1}));
}

static void separate_call(om_probe *probe, om_node *call) {
    om_model *model = probe->model;
    if (probe->nodes.count > OM_MAX_NODES)
        om_fail(model->ctx, OM_ERROR_LIMIT, "functions expand to over %d nodes", OM_MAX_NODES);
    om_function *copy = call->callee = om_function_clone(call->callee);
    copy->caller = call;
    copy->name = om_str_of(om_format(model->ctx, "%.*s_" OM_ADDED_PREFIX "%zu", OM_S(copy->name),
                                     model->functions.count));
    import_taps(model->ctx, &copy->imports);
    OM_PUSH(model->ctx, model->functions, copy);
}

// A value of unknown type comes from an operator that we do not know, and those give tensors.
static void add_value(om_probe *probe, om_value *value) {
    if (value && value->type != OM_STRING && (!value->type || om_type_is_tensor(value->type)))
        OM_PUSH(probe->model->ctx, probe->values, value);
}

static void list_values(om_probe *probe, om_graph *graph) {
    for (size_t i = 0; graph->owner && i < graph->inputs.count; i++)
        if (graph->inputs.items[i]->value && !graph->inputs.items[i]->value->initializer)
            add_value(probe, graph->inputs.items[i]->value);
    OM_EACH_NODE (node, graph) {
        om_graph *inner;
        for (size_t i = 0; (inner = om_node_graph(node, i)); i++)
            list_values(probe, inner);
        if (node->callee) {
            separate_call(probe, node);
            list_values(probe, node->callee->body);
        }
        OM_PUSH(probe->model->ctx, probe->nodes, node);
        for (uint32_t i = 0; node->op != OM_OP_Constant && i < node->output_count; i++)
            add_value(probe, node->outputs[i]);
    }
}

om_probe *om_probe_new(om_runtime *runtime, om_model *model, unsigned slot) {
    om_ctx *ctx = model->ctx;
    om_probe *probe = OM_NEW(ctx, om_probe);
    *probe = (om_probe){runtime, model, .slot = slot};
    probe->outputs = om_interface_of(ctx, model).outputs;
    OM_PUSH(ctx, probe->outputs, (om_port){.name = om_str_of(OM_TAP_PORT)});
    import_taps(ctx, &model->imports);
    list_values(probe, model->graph);
    probe->orders = OM_ARRAY(ctx, om_order, probe->values.count);
    probe->left_out = OM_ARRAY(ctx, bool, probe->values.count);
    probe->taps = OM_ARRAY(ctx, size_t, model->value_count);
    for (size_t i = 0; i < probe->values.count; i++)
        probe->taps[probe->values.items[i]->id] = i + 1;
    return probe;
}

size_t om_probe_tap(const om_probe *probe, const om_value *value) {
    return probe->taps[value->id] - 1;
}

// Where the value is defined: among its producer's outputs, or its graph's inputs.
static om_value **definition_of(const om_value *value, om_node *producer) {
    for (size_t i = 0;; i++) {
        om_value **place = producer ? &producer->outputs[i] : &value->graph->inputs.items[i]->value;
        if (*place == value)
            return place;
    }
}

// The value's users are left as they are: the tap defines it, from a fresh one in its old place.
static om_node *insert_tap(om_value *value, size_t number) {
    om_graph *graph = value->graph;
    om_ctx *ctx = graph->model->ctx;
    om_str name = om_str_of(om_format(ctx, OM_ADDED_PREFIX "/tap#%zu", number));
    om_value *fresh = om_value_new(graph, name, OM_VALUE_RESULT);
    fresh->type = value->type;
    *definition_of(value, value->producer) = fresh;
    om_node *tap = om_node_new(graph);
    tap->op_type = om_str_of(OM_TAP_OP);
    tap->domain = om_str_of(OM_TAP_DOMAIN);
    om_node_link(tap, graph, value->producer ? value->producer->next : graph->first);
    om_node_set_input(tap, 0, fresh);
    tap->outputs = om_copy(ctx, &value, 1, sizeof value);
    tap->output_count = 1;
    om_node_set_attr(tap, OM_TAP_NUMBER, OM_ATTR_INT)->i = (int64_t)number;
    return tap;
}

static void remove_tap(om_node *tap) {
    *definition_of(tap->inputs[0], tap->outputs[0]->producer) = tap->outputs[0];
    om_node_remove(tap);
}

// The runtime infers a call's results without knowing our operator, so it must be told their types.
static void declare_results(const om_node *call) {
    for (uint32_t i = 0; i < call->output_count; i++)
        if (call->outputs[i] && call->outputs[i]->type && !call->outputs[i]->decl)
            OM_PUSH(call->graph->model->ctx, call->graph->value_infos,
                    om_decl_new(call->outputs[i]));
}

static om_session *tapped_session(om_probe *probe) {
    om_ctx *ctx = probe->model->ctx;
    om_nodes taps = {0};
    om_node *before = OM_ARRAY(ctx, om_node, probe->nodes.count);
    for (size_t i = 0; i < probe->nodes.count; i++) {
        om_node *node = probe->nodes.items[i];
        before[i] = *node;
        node->name = om_str_of(om_format(ctx, NODE_NAME "%zu", i));
        node->op_type = node->callee ? node->callee->name : node->op_type;
        om_touch_node(node);
    }
    for (size_t i = 0; i < probe->values.count; i++)
        if (!probe->left_out[i])
            OM_PUSH(ctx, taps, insert_tap(probe->values.items[i], i));
    size_t *declared = OM_ARRAY(ctx, size_t, probe->nodes.count);
    for (size_t i = 0; i < probe->nodes.count; i++) {
        declared[i] = probe->nodes.items[i]->graph->value_infos.count;
        if (probe->nodes.items[i]->callee)
            declare_results(probe->nodes.items[i]);
    }
    probe->model->edited = true;
    om_session *session = om_session_new(probe->runtime, probe->model, probe->slot);
    for (size_t i = 0; i < taps.count; i++)
        remove_tap(taps.items[i]);
    for (size_t i = probe->nodes.count; i-- > 0;) {
        probe->nodes.items[i]->graph->value_infos.count = declared[i];
        probe->nodes.items[i]->name = before[i].name;
        probe->nodes.items[i]->op_type = before[i].op_type;
    }
    return session;
}

om_attempt om_probe_load(om_probe *probe, om_ctx *ctx, bool optimize) {
    probe->session = tapped_session(probe);
    om_attempt attempt = om_session_load(probe->session, ctx, optimize);
    return attempt.ending == OM_REFUSED && !optimize ? om_session_load(probe->session, ctx, true)
                                                     : attempt;
}

// The message names the nodes from the outermost to the one that failed.
static const om_node *blamed_node(const om_probe *probe, const char *message) {
    size_t number = SIZE_MAX;
    for (const char *at = message; (at = strstr(at, NODE_NAME));) {
        at += strlen(NODE_NAME);
        number = (size_t)strtoull(at, NULL, 10);
    }
    return number < probe->nodes.count ? probe->nodes.items[number] : NULL;
}

om_watch om_probe_run(om_probe *probe, om_ctx *ctx, om_named_data inputs) {
    const om_datum *orders = om_orders_pack(ctx, probe->orders, probe->values.count);
    om_named_data feed = {0};
    for (size_t i = 0; i < inputs.count; i++)
        OM_PUSH(ctx, feed, inputs.items[i]);
    OM_PUSH(ctx, feed, ((om_named_datum){om_str_of(OM_TAP_PORT), orders}));
    om_watch watch = {.attempt = om_session_run(probe->session, ctx, feed, probe->outputs)};
    if (watch.attempt.ending != OM_DONE) {
        watch.failed = blamed_node(probe, watch.attempt.message);
        return watch;
    }
    const om_datum *reply = watch.attempt.outputs[probe->outputs.count - 1];
    for (om_inbox inbox = {ctx, {reply->bytes, reply->count}}; inbox.rest.len;)
        OM_PUSH(ctx, watch.sightings, om_take_sighting(&inbox));
    return watch;
}
