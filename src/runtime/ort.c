#include "runtime/ort.h"

#include "base/os_process.h"
#include "ir/graph.h"
#include "runtime/message.h"
#include "runtime/ort_tap.h"
#include "runtime/ort_tensor.h"
#include "wire/onnx.h"
#include "wire/write.h"

struct om_ort {
    om_ort_api api;
    om_taps *taps;
    void *env, *allocator, *domain;
    void *sessions[OM_SESSION_SLOTS];
};

// One request being answered.
typedef struct call {
    om_ort *ort;
    const om_ort_api *api;
    om_ctx *ctx;
    om_inbox request;
    om_text reply;
} call;

static void must(call *self, void *status) {
    om_ort_must(self->api, self->ctx, status);
}

static const char *take_text(call *self) {
    return om_cstr(self->ctx, om_take_bytes(&self->request));
}

static void start(call *self) {
    om_ort *ort = self->ort;
    const char *reason = NULL;
    om_os_function entry =
        om_os_library_function(self->ctx, take_text(self), "OrtGetApiBase", &reason);
    if (!entry)
        om_fail(self->ctx, OM_ERROR_RUNTIME, "%s", reason);
    const om_ort_base *base = ((const om_ort_base *(*)(void))entry)();
    const om_os_function *table = base->table(OM_ORT_API_VERSION);
    if (!table)
        om_fail(self->ctx, OM_ERROR_RUNTIME, "it is release %s, and 1.%d or later is needed",
                base->version(), OM_ORT_API_VERSION);
#define OM_ORT_BIND(position, name, result, parameters)                                            \
    ort->api.name = (result(*) parameters)table[position];
    OM_ORT_FUNCTIONS(OM_ORT_BIND)
#undef OM_ORT_BIND
    must(self, ort->api.new_env(OM_ORT_LOG_FATAL, "onnxmend", &ort->env));
    must(self, ort->api.disable_telemetry(ort->env));
    must(self, ort->api.default_allocator(&ort->allocator));
    must(self, ort->api.new_domain(OM_TAP_DOMAIN, &ort->domain));
    must(self, ort->api.add_operator(ort->domain, om_taps_operator(ort->taps)));
    om_send_bytes(&self->reply, om_str_of(base->version()));
}

static void *new_options(call *self, bool optimize, bool every_core) {
    const om_ort_api *api = self->api;
    void *options = NULL;
    must(self, api->new_options(&options));
    om_defer(self->ctx, api->free_options, options);
    must(self, api->set_log_level(options, OM_ORT_LOG_FATAL));
    must(self,
         api->set_optimization(options, optimize ? OM_ORT_OPTIMIZE_ALL : OM_ORT_OPTIMIZE_NONE));
    must(self, api->set_threads(options, every_core ? 0 : 1));
    must(self, api->set_option(options, "session.intra_op.allow_spinning", "0"));
    return options;
}

static void **take_slot(call *self) {
    return &self->ort->sessions[om_take_number(&self->request) % OM_SESSION_SLOTS];
}

static void load(call *self) {
    const om_ort_api *api = self->api;
    void **session = take_slot(self);
    api->free_session(*session);
    *session = NULL;
    bool optimize = om_take_number(&self->request), every_core = om_take_number(&self->request);
    const char *path = take_text(self), *folder = take_text(self);
    void *options = new_options(self, optimize, every_core);
    if (*folder)
        must(self, api->set_option(options, "session.model_external_initializers_file_folder_path",
                                   folder));
    om_str model = self->request.rest;
    if (!*path)
        must(self, api->add_domain(options, self->ort->domain));
    must(self, *path ? api->load_file(self->ort->env, om_os_native_path(self->ctx, path), options,
                                      session)
                     : api->load_bytes(self->ort->env, model.ptr, model.len, options, session));
}

static void *own_value(call *self, void *value) {
    om_defer(self->ctx, self->api->free_value, value);
    return value;
}

static om_str empty_sequence_model(om_ctx *ctx, om_elem elem) {
    om_writer writer = {.ctx = ctx}, *out = &writer;
    om_put_int(out, OM_PB_MODEL_IR_VERSION, 8);
    om_mark import = om_put_begin(out, OM_PB_MODEL_IMPORT);
    om_put_int(out, OM_PB_IMPORT_VERSION, 15);
    om_put_end(out, import);
    om_mark graph = om_put_begin(out, OM_PB_MODEL_GRAPH);
    om_mark node = om_put_begin(out, OM_PB_GRAPH_NODE);
    om_put_bytes(out, OM_PB_NODE_OUTPUT, om_str_of("empty"));
    om_put_bytes(out, OM_PB_NODE_OP_TYPE, om_str_of("SequenceEmpty"));
    om_mark attr = om_put_begin(out, OM_PB_NODE_ATTR);
    om_put_bytes(out, OM_PB_ATTR_NAME, om_str_of("dtype"));
    om_put_int(out, OM_PB_ATTR_INT, elem);
    om_put_int(out, OM_PB_ATTR_KIND, OM_ATTR_INT);
    om_put_end(out, attr);
    om_put_end(out, node);
    om_mark output = om_put_begin(out, OM_PB_GRAPH_OUTPUT);
    om_put_bytes(out, OM_PB_DECL_NAME, om_str_of("empty"));
    om_put_end(out, output);
    om_put_end(out, graph);
    return om_writer_join(out);
}

// The C interface cannot make an empty sequence, but a model can.
static void *export_empty_sequence(call *self, om_elem elem) {
    om_str model = empty_sequence_model(self->ctx, elem);
    const char *name = "empty";
    void *session = NULL, *value = NULL;
    must(self, self->api->load_bytes(self->ort->env, model.ptr, model.len,
                                     new_options(self, false, false), &session));
    om_defer(self->ctx, self->api->free_session, session);
    must(self, self->api->run(session, NULL, NULL, NULL, 0, &name, 1, &value));
    return own_value(self, value);
}

static void *export_tensor(call *self, const om_datum *tensor) {
    const om_ort_api *api = self->api;
    void *value = NULL;
    must(self, api->new_tensor(self->ort->allocator, tensor->dims, tensor->rank,
                               om_ort_elem(tensor->elem), &value));
    own_value(self, value);
    om_ort_fill(api, self->ctx, value, tensor);
    return value;
}

static void *export_datum(call *self, const om_datum *datum) {
    if (datum->kind == OM_DATUM_TENSOR)
        return export_tensor(self, datum);
    if (!datum->count)
        return export_empty_sequence(self, datum->elem ? datum->elem : OM_FLOAT);
    void **items = OM_ARRAY(self->ctx, void *, datum->count), *value = NULL;
    for (size_t i = 0; i < datum->count; i++)
        items[i] = export_datum(self, datum->items[i]);
    int kind = datum->kind == OM_DATUM_MAP ? OM_ORT_MAP : OM_ORT_SEQUENCE;
    must(self, self->api->new_container(items, datum->count, kind, &value));
    return own_value(self, value);
}

static const om_datum *import_datum(call *self, void *value) {
    const om_ort_api *api = self->api;
    int present = 0, kind = 0;
    size_t count = 0;
    if (value)
        must(self, api->has_value(value, &present));
    if (!present)
        return om_datum_container(self->ctx, OM_DATUM_NONE, 0);
    must(self, api->value_kind(value, &kind));
    if (kind == OM_ORT_TENSOR)
        return om_ort_tensor(api, self->ctx, value);
    if (kind != OM_ORT_SEQUENCE && kind != OM_ORT_MAP)
        om_fail(self->ctx, OM_ERROR_RUNTIME, "a sparse or opaque output cannot be read back");
    must(self, api->item_count(value, &count));
    om_datum *container =
        om_datum_container(self->ctx, kind == OM_ORT_MAP ? OM_DATUM_MAP : OM_DATUM_SEQUENCE, count);
    for (size_t i = 0; i < count; i++) {
        void *item = NULL;
        must(self, api->get_item(value, (int)i, self->ort->allocator, &item));
        container->items[i] = import_datum(self, own_value(self, item));
    }
    return container;
}

static void run(call *self) {
    om_ctx *ctx = self->ctx;
    void *session = *take_slot(self);
    size_t given = om_take_number(&self->request), input_count = 0;
    const char **input_names = OM_ARRAY(ctx, const char *, given);
    void **inputs = OM_ARRAY(ctx, void *, given);
    om_str orders = {0};
    for (size_t i = 0; i < given; i++) {
        const char *name = take_text(self);
        const om_datum *datum = om_take_datum(&self->request);
        if (strcmp(name, OM_TAP_PORT) == 0) {
            orders = (om_str){datum->bytes, datum->count};
            continue;
        }
        // The runtime takes an optional that is left out for an empty one.
        if (datum->kind == OM_DATUM_NONE)
            continue;
        input_names[input_count] = name;
        inputs[input_count++] = export_datum(self, datum);
    }
    // With orders, the last output is the taps' own.
    size_t output_count = om_take_number(&self->request) - (orders.len > 0);
    const char **output_names = OM_ARRAY(ctx, const char *, output_count);
    void **outputs = OM_ARRAY(ctx, void *, output_count);
    for (size_t i = 0; i < output_count; i++)
        output_names[i] = take_text(self);
    om_taps_begin(self->ort->taps, ctx, orders);
    void *status = self->api->run(session, NULL, input_names, inputs, input_count, output_names,
                                  output_count, outputs);
    for (size_t i = 0; i < output_count; i++)
        own_value(self, outputs[i]);
    const om_datum *sightings = om_taps_end(self->ort->taps);
    must(self, status);
    for (size_t i = 0; i < output_count; i++)
        om_send_datum(&self->reply, import_datum(self, outputs[i]));
    if (orders.len)
        om_send_datum(&self->reply, sightings);
}

static void dispatch(om_ctx *ctx, void *argument) {
    static void (*const HANDLERS[])(call *) = {
        [OM_REQUEST_START] = start, [OM_REQUEST_LOAD] = load, [OM_REQUEST_RUN] = run};
    call *self = argument;
    self->reply = (om_text){.ctx = ctx};
    om_send_number(&self->reply, OM_OK);
    HANDLERS[om_take_number(&self->request) % OM_COUNT(HANDLERS)](self);
}

om_str om_ort_answer(void *state, om_ctx *scratch, om_str request) {
    om_ort *ort = state;
    call self = {ort, &ort->api, scratch, {scratch, request}, {0}};
    om_error error = om_try(scratch, dispatch, &self);
    if (error != OM_OK) {
        self.reply = (om_text){.ctx = scratch};
        om_send_number(&self.reply, error);
        om_send_bytes(&self.reply, om_str_of(om_ctx_message(scratch)));
    }
    return (om_str){self.reply.bytes, self.reply.len};
}

static void release(void *resource) {
    om_ort *ort = resource;
    if (!ort->env)
        return;
    for (size_t i = 0; i < OM_SESSION_SLOTS; i++)
        ort->api.free_session(ort->sessions[i]);
    ort->api.free_domain(ort->domain);
    ort->api.free_env(ort->env);
}

om_ort *om_ort_new(om_ctx *ctx) {
    om_ort *ort = OM_NEW(ctx, om_ort);
    ort->taps = om_taps_new(ctx, &ort->api);
    om_defer(ctx, release, ort);
    return ort;
}
