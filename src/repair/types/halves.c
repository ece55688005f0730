// Models that a tool has converted, not quite all the way, to float16 or bfloat16.
#include "repair/types/engine.h"

#include <math.h>

// How far up to follow a size, and the least number that float16 rounds to infinity.
enum { DEPTH = 8, HALF_INFINITY = 65520 };

static bool is_half(om_type type) {
    return om_type_elem(type) == OM_FLOAT16 || om_type_elem(type) == OM_BFLOAT16;
}

static bool is_half_and_full(om_type a, om_type b) {
    return is_half(a) != is_half(b) && om_type_kind(a) == OM_KIND_FLOATING &&
           om_type_kind(b) == OM_KIND_FLOATING;
}

// Whether the value is computed from integers and constants alone, by casting and comparing.
// `largest` gets the largest of those constants.
static bool is_from_integers(om_ctx *ctx, const om_value *value, int depth, double *largest) {
    const om_node *node = value->producer;
    double number;
    if (om_type_kind(value->type) == OM_KIND_FLOATING && om_read_fill(ctx, value, &number))
        *largest = fmax(*largest, fabs(number));
    if (om_type_kind(value->type) == OM_KIND_INTEGER || om_value_tensor(value))
        return true;
    if (!depth || !node || node->input_count > 3 ||
        (node->op != OM_OP_Cast && !om_node_is(node, OM_MOVES | OM_SELECTS)))
        return false;
    for (uint32_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] && !is_from_integers(ctx, node->inputs[i], depth - 1, largest))
            return false;
    return true;
}

// Whether the node ends the trip of an integer through a 16-bit float, with a constant of at least
// `size` on the way.
static bool ends_integer_trip(om_ctx *ctx, const om_node *node, double size) {
    double largest = 0;
    return node->op == OM_OP_Cast && node->outputs[0] && is_half(node->inputs[0]->type) &&
           om_type_kind(node->outputs[0]->type) == OM_KIND_INTEGER &&
           is_from_integers(ctx, node->inputs[0], DEPTH, &largest) && largest >= size;
}

bool om_overflows_index(const om_run *run) {
    if (!(run->model->elems_seen & OM_HALF_TYPES))
        return false;
    om_nodes nodes = om_model_nodes(run->model);
    for (size_t i = 0; i < nodes.count; i++)
        if (ends_integer_trip(run->ctx, nodes.items[i], HALF_INFINITY))
            return true;
    return false;
}

// Things that exporters do not write.
static bool shows_conversion(const om_node *node) {
    const om_value *first = om_node_input(node, 0), *result = om_node_output(node, 0);
    if (!first || !result)
        return false;
    if (node->op == OM_OP_Cast)
        return om_str_starts(node->name, "graph_input_cast") ||
               is_half_and_full(result->type, result->meant->declared);
    if (node->op == OM_OP_DynamicQuantizeLinear)
        return is_half(first->type);
    if (node->op == OM_OP_Resize)
        return om_node_input(node, 2) && is_half(node->inputs[2]->type);
    bool is_promoted = node->op == OM_OP_Add || node->op == OM_OP_Mul || node->op == OM_OP_Sub;
    if (!is_promoted && !om_node_is(node, OM_ONE_TYPE))
        return false;
    const om_value *second = om_node_input(node, 1);
    return second && is_half_and_full(first->type, second->type);
}

// The floats that meet at some node form a region. `regions` leads from each to its root, by id
// + 1.
static uint32_t region_of(uint32_t *regions, const om_value *value) {
    uint32_t at = value->id + 1;
    for (; regions[at]; at = regions[at])
        if (regions[regions[at]])
            regions[at] = regions[regions[at]];
    return at;
}

static void add_floats(om_ctx *ctx, om_values *floats, om_value *const *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (values[i] && om_type_kind(values[i]->type) == OM_KIND_FLOATING)
            OM_PUSH(ctx, *floats, values[i]);
}

static void list_floats(om_ctx *ctx, const om_node *node, om_values *floats) {
    floats->count = 0;
    add_floats(ctx, floats, node->inputs, node->input_count);
    add_floats(ctx, floats, node->outputs, node->output_count);
    const om_graph *inner = node->callee ? node->callee->body : om_node_graph(node, 0);
    for (size_t i = 1; inner; inner = om_node_graph(node, i++)) {
        for (size_t k = 0; k < inner->inputs.count; k++)
            add_floats(ctx, floats, &inner->inputs.items[k]->value, 1);
        for (size_t k = 0; k < inner->outputs.count; k++)
            add_floats(ctx, floats, &inner->outputs.items[k]->value, 1);
    }
}

bool om_mark_converted(om_engine *engine) {
    om_model *model = engine->run->model;
    om_nodes nodes = om_model_nodes(model), signs = {0};
    for (size_t i = 0; i < nodes.count; i++)
        if (shows_conversion(nodes.items[i]) ||
            ends_integer_trip(engine->ctx, nodes.items[i], HALF_INFINITY))
            OM_PUSH(engine->ctx, signs, nodes.items[i]);
    if (!signs.count)
        return false;
    uint32_t *regions = OM_ARRAY(engine->ctx, uint32_t, model->value_count + 1);
    bool *is_converted = OM_ARRAY(engine->ctx, bool, model->value_count + 1);
    om_values floats = {0};
    for (size_t i = 0; i < nodes.count; i++) {
        list_floats(engine->ctx, nodes.items[i], &floats);
        for (size_t k = 1; k < floats.count; k++) {
            uint32_t a = region_of(regions, floats.items[0]),
                     b = region_of(regions, floats.items[k]);
            if (a != b)
                regions[b] = a;
        }
    }
    for (size_t i = 0; i < signs.count; i++) {
        list_floats(engine->ctx, signs.items[i], &floats);
        if (floats.count)
            is_converted[region_of(regions, floats.items[0])] = true;
    }
    for (size_t i = 0; i < nodes.count; i++) {
        list_floats(engine->ctx, nodes.items[i], &floats);
        for (size_t k = 0; k < floats.count; k++) {
            om_value *value = floats.items[k];
            value->meant->is_converted = is_converted[region_of(regions, value)] &&
                                         (is_half(value->type) || is_half(value->meant->declared));
        }
    }
    return true;
}

bool om_is_converted(const om_node *node) {
    for (uint32_t i = 0; i < node->input_count + node->output_count; i++) {
        const om_value *value =
            i < node->input_count ? node->inputs[i] : node->outputs[i - node->input_count];
        if (value && value->meant->is_converted)
            return true;
    }
    return false;
}

static bool is_relabelled(const om_value *value) {
    return value && om_type_elem(value->meant->was) == OM_FLOAT && is_half(value->meant->declared);
}

om_cause *om_blame_converter(om_engine *engine, const om_value *value) {
    const om_meant *meant = value->meant;
    if (!meant->is_converted || !is_relabelled(value))
        return NULL;
    om_cause *cause = om_cause_at(engine, OM_CODE_HALF_CONVERSION, NULL, NULL);
    if (!cause->message) {
        const char *half = om_type_name(engine->ctx, om_type_elem(meant->declared));
        while (value->producer && value->producer->op != OM_OP_Cast &&
               is_relabelled(om_node_input(value->producer, 0)))
            value = value->producer->inputs[0];
        cause->node = value->producer;
        cause->value = value;
        cause->grade = OM_INFERRED;
        cause->rejected_by = OM_BY_BOTH;
        cause->message = om_format(engine->ctx, "a conversion to %s left some values float", half);
        cause->repair =
            om_format(engine->ctx, "keep them float, and return to %s where weights need it", half);
    }
    return cause;
}

static void keep_float(om_value *value, om_cause *cause, int depth) {
    om_node *node = value ? value->producer : NULL;
    if (!node || !depth || !is_half(value->type) || !om_type_is_tensor(value->type) ||
        value->meant->forced || !value->meant->is_plain || node->output_count != 1 ||
        !om_node_is(node, OM_MOVES | OM_BROADCASTS | OM_ROUNDS))
        return;
    value->meant->forced = OM_FLOAT;
    value->meant->size_cause = cause;
    for (uint32_t i = 0; i < node->input_count; i++)
        keep_float(node->inputs[i], cause, depth - 1);
}

static void keep_index_float(om_engine *engine, om_value *value, const om_node *cast) {
    om_node *node = value ? value->producer : NULL;
    if (!node || om_type_kind(value->type) != OM_KIND_FLOATING || om_value_tensor(value))
        return;
    if (is_half(value->type) && node->output_count == 1) {
        om_cause *cause = om_cause_at(engine, OM_CODE_HALF_CONVERSION, cast, NULL);
        cause->grade = OM_INFERRED;
        cause->message =
            om_format(engine->ctx, "an integer passes through %s, which rounds large ones",
                      om_type_name(engine->ctx, value->type));
        cause->repair = "keep it in float, as it was before the conversion";
        value->meant->forced = OM_FLOAT;
        value->meant->size_cause = cause;
    }
    for (uint32_t i = 0; i < node->input_count; i++)
        keep_index_float(engine, node->inputs[i], cast);
}

// A scale such as 37 / 24, rounded to 11 bits, gives an image of another size.
void om_keep_sizes_float(om_engine *engine) {
    om_nodes nodes = om_model_nodes(engine->run->model);
    for (size_t i = 0; i < nodes.count; i++) {
        om_node *node = nodes.items[i];
        if (ends_integer_trip(engine->ctx, node, 0) && node->inputs[0]->meant->is_converted)
            keep_index_float(engine, node->inputs[0], node);
        if (node->op != OM_OP_Resize && node->op != OM_OP_Upsample)
            continue;
        om_value *scales = om_node_input(node, node->schema->since < 11 ? 1 : 2);
        if (!scales || !is_half(scales->type))
            continue;
        om_cause *cause = om_cause_at(engine, OM_CODE_OPERAND_TYPE, scales->producer, scales);
        keep_float(scales, cause, DEPTH);
        if (!scales->meant->forced)
            continue;
        cause->node = node;
        cause->grade = OM_INFERRED;
        cause->message = om_format(engine->ctx, "%.*s's scales are %s, but must be float",
                                   OM_S(node->op_type), om_type_name(engine->ctx, scales->type));
        cause->repair = "compute the scales in float";
    }
}
