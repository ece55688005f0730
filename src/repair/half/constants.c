// Constants in the precision of their readers.
#include "repair/half/sites.h"

#include "base/simd.h"
#include "ir/number.h"
#include "ir/tensor_stream.h"
#include "ops/build.h"

#include <math.h>

// Far enough from the end of the range that scores and two more masks can be added to it.
#define CLAMPED_FILL 16384.0
// A shared constant above this size is stored once, and cast for its other readers.
enum { LARGEST_COPIED = 4096 };

const om_tensor *om_half_constant(const om_value *value) {
    // Before IR version 4, weights had to be listed as inputs too.
    bool is_listed = value && value->kind == OM_VALUE_INPUT && value->graph->model->ir_version < 4;
    const om_tensor *tensor = is_listed ? value->initializer : om_value_tensor(value);
    return tensor && !tensor->sparse ? tensor : NULL;
}

const om_tensor *om_half_fixed(const om_value *value) {
    const om_node *node = value ? value->producer : NULL;
    const om_attr *fill =
        node && node->op == OM_OP_ConstantOfShape ? om_node_attr(node, "value") : NULL;
    return fill && fill->kind == OM_ATTR_TENSOR ? fill->t : om_half_constant(value);
}

static void add_part(void *text, om_str part) {
    om_text_add(text, part);
}

const om_tensor *om_half_clamped(om_ctx *ctx, const om_tensor *tensor) {
    if (tensor->elem != OM_FLOAT || om_tensor_count(tensor) > OM_HALF_SMALL)
        return tensor;
    om_tensor_reader reader = {.ctx = om_ctx_child(ctx)};
    om_text floats = {.ctx = reader.ctx};
    if (om_tensor_stream(&reader, tensor, add_part, &floats) &&
        om_floats_largest(floats.bytes, floats.len / 4) >= OM_HALF_LEAST_FILL) {
        double *reals = OM_ARRAY(reader.ctx, double, floats.len / 4);
        for (size_t i = 0; i < floats.len / 4; i++) {
            double real = om_real_of_bits(OM_FLOAT, om_bits_get(floats.bytes, 32, i));
            bool is_fill = isfinite(real) && fabs(real) >= OM_HALF_LEAST_FILL;
            reals[i] = is_fill ? copysign(CLAMPED_FILL, real) : real;
        }
        tensor = om_tensor_of_reals(ctx, OM_FLOAT, tensor->rank, tensor->dims, reals);
    }
    om_ctx_free(reader.ctx);
    return tensor;
}

// NULL where the Cast is to stay: large weights are never made wider.
static om_tensor *converted(om_ctx *ctx, const om_tensor *tensor, om_elem to) {
    if (to == OM_FLOAT)
        return om_tensor_cast(ctx, tensor, to, LARGEST_COPIED);
    if (to != OM_FLOAT16 || tensor->elem != OM_FLOAT)
        return NULL;
    return om_tensor_narrowed(ctx, om_half_clamped(ctx, tensor));
}

static void make_constant(om_node *node, om_tensor *tensor) {
    om_node_set_op(node, "Constant");
    node->input_count = node->attr_count = 0;
    om_node_set_attr(node, "value", OM_ATTR_TENSOR)->t = tensor;
}

static bool is_output(om_use_list uses) {
    for (size_t i = 0; i < uses.count; i++)
        if (!uses.items[i].node)
            return true;
    return false;
}

// The constant keeps its name and its place, and the Cast's readers read it.
static void convert_in_place(om_value *constant, om_node *cast, om_use_list readers,
                             om_tensor *tensor) {
    if (constant->producer)
        make_constant(constant->producer, tensor);
    else
        constant->initializer = tensor;
    constant->type = tensor->elem;
    om_touch_graph(constant->graph);
    for (size_t i = 0; i < readers.count; i++)
        om_node_set_input(readers.items[i].node, readers.items[i].index, constant);
    om_node_remove(cast);
}

void om_half_fold_constants(om_run *run, bool external) {
    const om_uses *uses = om_uses_build(run->model);
    om_nodes nodes = {0};
    om_graph_collect(run->model->graph, &nodes);
    for (size_t i = 0; i < nodes.count; i++) {
        om_node *cast = nodes.items[i];
        om_value *constant = om_is_precision_cast(cast) ? cast->inputs[0] : NULL;
        const om_tensor *tensor = om_half_constant(constant);
        if (!constant || !tensor ||
            (!external && tensor->external && om_half_clamped(run->ctx, tensor) == tensor))
            continue;
        om_use_list readers = om_uses_of(uses, cast->outputs[0]);
        bool is_shared = om_uses_of(uses, constant).count > 1 || is_output(readers);
        bool is_copied = om_tensor_count(tensor) <= LARGEST_COPIED ||
                         (is_shared && om_half_clamped(run->ctx, tensor) != tensor);
        om_tensor *result = is_shared && !is_copied
                                ? NULL
                                : converted(run->ctx, tensor, om_type_elem(cast->outputs[0]->type));
        if (result && is_shared)
            make_constant(cast, result);
        else if (result)
            convert_in_place(constant, cast, readers, result);
    }
    om_half_declare(run->model);
}
