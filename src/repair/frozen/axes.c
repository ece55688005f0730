// The axes that may vary, and sizes in terms of them.
#include "repair/frozen/thaw.h"

#include <inttypes.h>
#include <math.h>

static uint64_t input_key(const om_value *input, int position) {
    return (uint64_t)input->id << 32 | (uint32_t)position;
}

om_axis *om_axis_at(const om_thaw *t, const om_value *input, int position) {
    return om_map_get_id(&t->by_input, input_key(input, position));
}

static bool is_fed(const om_decl *decl) {
    return decl->value && decl->value->kind == OM_VALUE_INPUT && om_type_is_tensor(decl->type) &&
           decl->value->shape && decl->value->shape->rank == decl->rank;
}

// NULL once there are too many.
static om_axis *axis_for(om_thaw *t, const om_value *input, int position, om_str name) {
    om_axis *axis = NULL;
    for (size_t i = 0; name.len && i < t->axes.count; i++)
        if (om_str_eq(t->axes.items[i]->source.name, name))
            axis = t->axes.items[i];
    if (!axis && t->axes.count < OM_MAX_AXES) {
        axis = OM_NEW(t->ctx, om_axis);
        axis->source = (om_dim_source){name, input, position};
        axis->symbol = om_dim_symbol(t->dims, &axis->source, NULL);
        om_dim_assume_filled(axis->symbol);
        axis->label = name.len ? om_format(t->ctx, "'%.*s'", OM_S(name))
                               : om_format(t->ctx, "axis %d of %.*s", position, OM_S(input->name));
        axis->index = (int)t->axes.count;
        OM_PUSH(t->ctx, t->axes, axis);
    }
    *om_map_slot_id(t->ctx, &t->by_input, input_key(input, position)) = axis;
    return axis;
}

static const om_decl *input_named(const om_thaw *t, const char *name) {
    enum { MOST_LISTED = 12 };
    const om_decls *inputs = &t->run->model->graph->inputs;
    om_text names = {.ctx = t->ctx};
    size_t listed = 0;
    for (size_t i = 0; i < inputs->count; i++) {
        const om_value *value = inputs->items[i]->value;
        if (value && om_str_is(value->name, name) && !is_fed(inputs->items[i]))
            om_fail(t->ctx, OM_ERROR_USAGE, "--dynamic: input %s is %s", name,
                    value->initializer ? "a weight" : "no tensor with a declared shape");
        if (value && om_str_is(value->name, name))
            return inputs->items[i];
        if (value && !value->initializer && listed++ < MOST_LISTED)
            om_text_printf(&names, "%s%.*s", names.len ? ", " : "", OM_S(value->name));
    }
    om_fail(t->ctx, OM_ERROR_USAGE, "--dynamic: the model has no input named %s; %s%s%s", name,
            listed ? "its inputs are " : "it has no inputs", om_text_cstr(&names),
            listed > MOST_LISTED ? ", and more" : "");
}

static void ask_for(om_thaw *t, const om_dynamic_axis *wanted) {
    const om_decl *decl = input_named(t, wanted->input);
    const om_shape *shape = decl->value->shape;
    if (wanted->axis >= shape->rank || wanted->axis < -shape->rank)
        om_fail(t->ctx, OM_ERROR_USAGE, "--dynamic: input %s has shape %s, and so no axis %" PRId64,
                wanted->input, om_sizes_text(t->ctx, shape->rank, shape->dims), wanted->axis);
    if (decl->value->initializer)
        om_fail(t->ctx, OM_ERROR_USAGE,
                "--dynamic: input %s has a default value, which fixes its shape", wanted->input);
    int position = (int)(wanted->axis < 0 ? wanted->axis + shape->rank : wanted->axis);
    const om_axis *earlier = om_axis_at(t, decl->value, position);
    if (earlier && !om_str_is(earlier->source.name, wanted->name))
        om_fail(t->ctx, OM_ERROR_USAGE, "--dynamic: axis %d of %s is named both %s and '%s'",
                position, wanted->input, earlier->label, wanted->name);
    om_axis *axis = axis_for(t, decl->value, position, om_str_of(wanted->name));
    if (!axis)
        om_fail(t->ctx, OM_ERROR_LIMIT, "--dynamic takes at most %d names", OM_MAX_AXES);
    om_dim size = shape->dims[position];
    if (!om_dim_fixed(size))
        return;
    if (decl->dims[position].name.len)
        om_fail(t->ctx, OM_ERROR_USAGE, "--dynamic and --dim both name axis %d of %s", position,
                wanted->input);
    if (axis->asked && axis->traced != size->number)
        om_fail(t->ctx, OM_ERROR_USAGE,
                "--dynamic: %s would stand for both %" PRId64 " and, in %s, %" PRId64
                "; give these axes different names",
                axis->label, axis->traced, wanted->input, size->number);
    if (!axis->asked)
        axis->source = (om_dim_source){axis->source.name, decl->value, position};
    axis->asked = true;
    axis->traced = axis->least = axis->most = size->number;
}

bool om_is_named_batch(om_str name) {
    static const char *const NAMES[] = {"b", "B", "bs", "N"};
    bool found = om_str_find(name, "atch") != SIZE_MAX || om_str_find(name, "BATCH") != SIZE_MAX;
    for (size_t i = 0; i < OM_COUNT(NAMES); i++)
        found |= om_str_is(name, NAMES[i]);
    return found;
}

static bool is_named_otherwise(om_str name) {
    static const char *const WORDS[] = {"len",  "seq",   "time", "token", "frame", "step",
                                        "node", "point", "edge", "eight", "idth",  "count"};
    bool found = false;
    for (size_t i = 0; i < OM_COUNT(WORDS); i++)
        found |= om_str_find(name, WORDS[i]) != SIZE_MAX;
    return found;
}

// Without a name to go by, the batch is what leads its input, or is the only axis and called n.
static void mark_batch(om_thaw *t) {
    bool named = false;
    for (size_t i = 0; i < t->axes.count; i++)
        named |= t->axes.items[i]->batch = om_is_named_batch(t->axes.items[i]->source.name);
    for (size_t i = 0; !named && i < t->axes.count; i++)
        t->axes.items[i]->batch =
            (t->axes.items[i]->source.axis == 0 &&
             !is_named_otherwise(t->axes.items[i]->source.name)) ||
            (t->axes.count == 1 && om_str_is(t->axes.items[i]->source.name, "n"));
}

void om_find_axes(om_thaw *t) {
    for (size_t i = 0; i < t->run->options->dynamic.count; i++)
        ask_for(t, &t->run->options->dynamic.items[i]);
    const om_decls *inputs = &t->run->model->graph->inputs;
    for (size_t i = 0; i < inputs->count; i++) {
        const om_decl *decl = inputs->items[i];
        for (int j = 0; is_fed(decl) && j < decl->rank; j++)
            if (!om_dim_fixed(decl->value->shape->dims[j]) && !om_axis_at(t, decl->value, j))
                axis_for(t, decl->value, j, decl->dims[j].name);
    }
    mark_batch(t);
}

static const om_axis *axis_of(const om_thaw *t, om_dim symbol) {
    return symbol->source ? om_axis_at(t, symbol->source->input, symbol->source->axis) : NULL;
}

om_axes om_axes_by(om_dim size, om_axes (*of_symbol)(const void *, om_dim), const void *user) {
    if (!size)
        return OM_AXES_OTHER;
    if (!size->newest_symbol)
        return 0;
    if (size->kind == OM_DIM_SYMBOL)
        return of_symbol(user, size);
    om_axes axes = 0;
    if (size->left)
        axes = om_axes_by(size->left, of_symbol, user) | om_axes_by(size->right, of_symbol, user);
    for (int i = 0; i < size->term_count; i++)
        for (int j = 0; j < OM_MAX_FACTORS && size->terms[i].factors[j]; j++)
            axes |= om_axes_by(size->terms[i].factors[j], of_symbol, user);
    return axes;
}

static om_axes axes_of_symbol(const void *user, om_dim symbol) {
    const om_axis *axis = axis_of(user, symbol);
    return axis ? (om_axes)1 << axis->index : OM_AXES_OTHER;
}

om_axes om_axes_in(const om_thaw *t, om_dim size) {
    return om_axes_by(size, axes_of_symbol, t);
}

om_axes om_batch_axes(const om_thaw *t) {
    om_axes axes = 0;
    for (size_t i = 0; i < t->axes.count; i++)
        axes |= (om_axes)t->axes.items[i]->batch << i;
    return axes;
}

// A stand-in has the usual strides and windows as divisors, and is no size that a file would hold.
static double traced_size(const void *user, om_dim symbol) {
    const om_axis *axis = axis_of(user, symbol);
    if (axis && axis->traced)
        return (double)axis->traced;
    return axis ? 672.0 * (11 + 2 * axis->index) : 1009;
}

double om_traced(const om_thaw *t, om_dim size) {
    return om_dim_value(size, traced_size, t);
}

bool om_is_thawed(const om_thaw *t, om_dim size) {
    om_axes axes = om_axes_in(t, size);
    for (size_t i = 0; axes && i < t->axes.count; i++)
        if (om_axes_have(axes, t->axes.items[i]) && !t->axes.items[i]->traced)
            return false;
    return axes && !(axes & OM_AXES_OTHER);
}

static double sample_size(const void *user, om_dim symbol) {
    (void)symbol;
    return *(const double *)user;
}

static bool equal_at(om_dim a, om_dim b, double sample) {
    return om_same_size(om_dim_value(a, sample_size, &sample),
                        om_dim_value(b, sample_size, &sample));
}

// No example is as large as FAR, so what holds out there pins nothing. Two sizes that agree only
// below a bound, as min(t, 512) and t do, agree at several powers of two.
static bool agree_on_samples(om_dim a, om_dim b) {
    enum { FAR = 1 << 20, MOST_REMAINDERS = 512 };
    int64_t first = om_dim_period(a, FAR), second = om_dim_period(b, FAR);
    int64_t period = first / om_common_divisor(first, second) * second;
    int64_t start = (FAR + period - 1) / period * period;
    for (int64_t i = 0; i < period && i < MOST_REMAINDERS; i++)
        if (equal_at(a, b, (double)(start + i)))
            return true;
    if (!a->newest_symbol || !b->newest_symbol)
        return false;
    int agreements = equal_at(a, b, 3);
    for (int64_t sample = 2; sample < FAR; sample *= 2)
        agreements += equal_at(a, b, (double)sample);
    return agreements >= 2;
}

bool om_can_agree(om_thaw *t, om_dim a, om_dim b) {
    if (a == b || !a || !b)
        return a == b;
    void **slot = om_map_slot_id(t->ctx, &t->agreed, (uint64_t)a->id << 32 | b->id);
    if (!*slot) {
        bool agree = !om_is_relation(t, (om_need){.a = a, .b = b}) && agree_on_samples(a, b);
        *slot = agree ? (void *)t : (void *)&t->agreed;
    }
    return *slot == t;
}

bool om_is_relation(const om_thaw *t, om_need need) {
    om_axes a = om_axes_in(t, need.a), b = om_axes_in(t, need.b);
    return ((a | b) & OM_AXES_OTHER) || ((a & ~b) && (b & ~a));
}
