#include "runtime/ort_tap.h"

#include "base/simd.h"
#include "ir/number.h"
#include "runtime/ort_tensor.h"

#include <math.h>

// A long loop must not fill the memory: its later rounds go without samples, and at last unseen.
enum { SAMPLED_ROUNDS = 16, MOST_LATE_SIGHTINGS = 200000, MOST_LATE_BYTES = 64 << 20 };

struct om_taps {
    om_ort_operator description; // first, so that the runtime's pointer to it leads here
    const om_ort_api *api;
    om_ctx *home;
    // Of the run under way:
    om_ctx *ctx;
    om_order *orders;
    size_t *rounds, count, late_sightings, late_bytes;
    om_text sightings;
    om_error error;
};

typedef struct kernel {
    om_taps *taps;
    int64_t number;
    // Of the call under way:
    void *context;
    om_ctx *scratch;
} kernel;

static const om_datum *as_tensor(om_text message) {
    om_datum *tensor = om_datum_tensor(message.ctx, OM_UINT8, 1, &(int64_t){(int64_t)message.len});
    tensor->bytes = message.bytes;
    return tensor;
}

const om_datum *om_orders_pack(om_ctx *ctx, const om_order *orders, size_t count) {
    om_text packed = {.ctx = ctx}, *message = &packed;
    om_send_number(message, count);
    for (const om_order *order = orders; order < orders + count; order++) {
        om_send_bytes(message, (om_str){(const char *)order, sizeof *order});
        for (size_t i = 0; i < order->replacement_count; i++) {
            om_send_number(message, order->replacements[i] != NULL);
            if (order->replacements[i])
                om_send_datum(message, order->replacements[i]);
        }
    }
    return as_tensor(packed);
}

static om_order take_order(om_inbox *inbox) {
    om_order order;
    memcpy(&order, om_take_bytes(inbox).ptr, sizeof order);
    if (order.affine.scale == 0)
        order.affine = OM_AS_IT_IS;
    order.replacements = OM_ARRAY(inbox->ctx, const om_datum *, order.replacement_count);
    for (size_t i = 0; i < order.replacement_count; i++)
        order.replacements[i] = om_take_number(inbox) ? om_take_datum(inbox) : NULL;
    return order;
}

static void send_sighting(om_text *message, const om_sighting *seen) {
    const om_datum *tensor = seen->tensor;
    om_send_bytes(message, (om_str){(const char *)seen, sizeof *seen});
    om_send_number(message, tensor->elem);
    om_send_bytes(message, (om_str){(const char *)tensor->dims, tensor->rank * sizeof(int64_t)});
    om_send_bytes(message, (om_str){(const char *)seen->sketch.samples,
                                    seen->sketch.sample_count * sizeof(float)});
    om_send_bytes(message, (om_str){tensor->bytes, seen->kept ? om_datum_size(tensor) : 0});
}

om_sighting om_take_sighting(om_inbox *inbox) {
    om_ctx *ctx = inbox->ctx;
    om_sighting seen;
    memcpy(&seen, om_take_bytes(inbox).ptr, sizeof seen);
    om_elem elem = (om_elem)om_take_number(inbox);
    om_str dims = om_take_bytes(inbox), samples = om_take_bytes(inbox);
    om_datum *tensor =
        om_datum_tensor(ctx, elem, dims.len / sizeof(int64_t), om_copy(ctx, dims.ptr, dims.len, 1));
    tensor->bytes = om_take_bytes(inbox).ptr;
    seen.tensor = tensor;
    seen.sketch.samples = om_copy(ctx, samples.ptr, samples.len, 1);
    return seen;
}

static void record(om_taps *taps, size_t number, const om_datum *tensor) {
    const om_order *order = &taps->orders[number];
    om_sighting seen = {number, taps->rounds[number], tensor, .kept = order->keep};
    bool late = seen.round >= SAMPLED_ROUNDS;
    if (late && taps->late_sightings++ >= MOST_LATE_SIGHTINGS)
        return;
    if (late && seen.kept) {
        seen.kept = taps->late_bytes < MOST_LATE_BYTES;
        taps->late_bytes += seen.kept ? om_datum_size(tensor) : 0;
    }
    float samples[OM_SKETCH_SAMPLES];
    seen.sketch = om_sketch_of(tensor, order->affine, late ? NULL : samples);
    send_sighting(&taps->sightings, &seen);
}

// Quantizes as QuantizeLinear does, where the tensor is of integers.
static void put_replacement(char *out, const om_datum *tensor, om_affine affine,
                            const om_datum *replacement) {
    const om_elem_info *about = om_elem_about(tensor->elem);
    if (replacement->elem == tensor->elem) {
        memcpy(out, replacement->bytes, om_datum_size(tensor));
        return;
    }
    double most = ldexp(1, about->digits) - 1, least = about->is_signed ? -most - 1 : 0;
    memset(out, 0, om_datum_size(tensor));
    for (size_t i = 0; i < tensor->count; i++) {
        double real = om_datum_real(replacement, i);
        if (about->kind == OM_KIND_INTEGER)
            real = fmin(fmax(nearbyint(real / affine.scale) + affine.zero, least), most);
        om_bits_put(out, about->bits, i, om_bits_of_real(tensor->elem, real));
    }
}

// Records the tensor, and returns what to hand on in its place, or NULL.
static const om_datum *take_in(om_taps *taps, size_t number, const om_datum *tensor) {
    const om_order *order = &taps->orders[number];
    if (!order->unseen)
        record(taps, number, tensor);
    size_t round = taps->rounds[number]++;
    return round < order->replacement_count && om_elem_is_number(tensor->elem)
               ? order->replacements[round]
               : NULL;
}

static void pass_on(om_ctx *scratch, void *argument) {
    kernel *self = argument;
    om_taps *taps = self->taps;
    const om_ort_api *api = taps->api;
    void *input = NULL, *output = NULL, *out = NULL;
    om_ort_must(api, scratch, api->kernel_input(self->context, 0, &input));
    const om_datum *tensor = om_ort_tensor(api, scratch, input);
    bool has_order = om_is_numeric(tensor) && (uint64_t)self->number < taps->count;
    const om_datum *other = has_order ? take_in(taps, (size_t)self->number, tensor) : NULL;
    if (other && other->count != tensor->count)
        tensor = om_datum_tensor(scratch, tensor->elem, other->rank, other->dims);
    om_ort_must(api, scratch,
                api->kernel_output(self->context, 0, tensor->dims, tensor->rank, &output));
    if (!other)
        om_ort_fill(api, scratch, output, tensor);
    if (!has_order || !tensor->count)
        return;
    om_ort_must(api, scratch, api->tensor_data(output, &out));
    const om_order *order = &taps->orders[self->number];
    if (other)
        put_replacement(out, tensor, order->affine, other);
    if (order->round == OM_FLOAT16 && tensor->elem == OM_FLOAT)
        om_floats_round_half(out, out, tensor->count, order->headroom);
    if (order->round == OM_BFLOAT16 && tensor->elem == OM_FLOAT)
        om_floats_round_bfloat(out, out, tensor->count);
}

static void pass_on_with_scratch(om_ctx *ctx, void *argument) {
    kernel *self = argument;
    if (!self->scratch || om_try(self->scratch, pass_on, self) != OM_OK)
        om_fail(ctx, OM_ERROR_RUNTIME, "%s",
                self->scratch ? om_ctx_message(self->scratch) : "out of memory");
}

// A failure must not jump over the runtime's frames, so it waits for om_taps_end. The scratch is no
// child, since a parent remembers each of those, and a loop may call millions of times.
static void compute(void *state, void *context) {
    kernel *self = state;
    om_taps *taps = self->taps;
    self->context = context;
    self->scratch = om_ctx_new();
    om_error error = om_try(taps->ctx ? taps->ctx : taps->home, pass_on_with_scratch, self);
    taps->error = taps->error ? taps->error : error;
    om_ctx_free(self->scratch);
}

static void *new_kernel(const om_ort_operator *description, const void *table, const void *info) {
    (void)table;
    om_taps *taps = (om_taps *)description;
    kernel *self = OM_NEW(taps->home, kernel);
    *self = (kernel){taps, .number = -1};
    void *status = taps->api->kernel_attribute(info, OM_TAP_NUMBER, &self->number);
    if (status)
        taps->api->free_status(status);
    return self;
}

static void free_kernel(void *state) {
    (void)state;
}

static const char *name(const om_ort_operator *description) {
    (void)description;
    return OM_TAP_OP;
}

static const char *on_the_cpu(const om_ort_operator *description) {
    (void)description;
    return NULL;
}

static size_t one(const om_ort_operator *description) {
    (void)description;
    return 1;
}

// Any element type, a required operand, or ordinary memory: each is numbered 0.
static int usual(const om_ort_operator *description, size_t index) {
    (void)description;
    (void)index;
    return 0;
}

om_taps *om_taps_new(om_ctx *ctx, const om_ort_api *api) {
    om_taps *taps = OM_NEW(ctx, om_taps);
    *taps = (om_taps){{OM_ORT_OPERATOR_VERSION, new_kernel, name, on_the_cpu, usual, one, usual,
                       one, compute, free_kernel, usual, usual, usual},
                      api,
                      .home = ctx};
    return taps;
}

const om_ort_operator *om_taps_operator(om_taps *taps) {
    return &taps->description;
}

static void forget_run(void *resource) {
    om_taps *taps = resource;
    *taps = (om_taps){taps->description, taps->api, .home = taps->home};
}

void om_taps_begin(om_taps *taps, om_ctx *ctx, om_str orders) {
    om_inbox inbox = {ctx, orders};
    forget_run(taps);
    size_t count = orders.len ? (size_t)om_take_number(&inbox) : 0;
    taps->orders = OM_ARRAY(ctx, om_order, count);
    for (size_t i = 0; i < count; i++)
        taps->orders[i] = take_order(&inbox);
    taps->rounds = OM_ARRAY(ctx, size_t, count);
    taps->sightings = (om_text){.ctx = ctx};
    taps->count = count;
    taps->ctx = ctx;
}

const om_datum *om_taps_end(om_taps *taps) {
    om_taps ended = *taps;
    forget_run(taps);
    if (ended.error)
        om_fail(ended.ctx, ended.error, "%s", om_ctx_message(ended.ctx));
    return as_tensor(ended.sightings);
}
