// The risks that the sizes of constants show: those that float16 cannot hold, and weights so large
// that ordinary inputs overflow.
#include "repair/half/stretch.h"

#include "io/model.h"
#include "ir/tensor_stream.h"
#include "ops/promote.h"
#include "ops/schema.h"

#include <math.h>

// Below this, float16 holds a number to less than four bits.
#define TINY 0x1p-20
// Trained layers hand on numbers of about the size that they get, unless their gain is this large.
#define LOUD 12.0
// The largest elements of a value are several times its typical size, and inputs vary.
#define DANGEROUS (OM_HALF_LARGEST / 16)

typedef struct sizer {
    om_risk_finder *finder;
    om_tensor_reader reader;
    // By value id. A constant's largest element, or else a guess at the typical size of the
    // loudest channel, if the inputs are of size 1. That is also what 0 stands for.
    double *sizes;
} sizer;

static void judge_constant(sizer *self, const om_value *value, const om_tensor *tensor) {
    om_risk_finder *finder = self->finder;
    double size = tensor && tensor->elem == OM_FLOAT ? om_tensor_largest(&self->reader, tensor) : 0;
    self->sizes[value->id] = fmax(size, 0);
    if (size <= 0 || (size >= OM_HALF_LEAST_NORMAL && size <= OM_HALF_LARGEST))
        return;
    om_stray number = {OM_RISK_CONSTANT, size < 1 ? size : 0, false};
    if (size >= OM_HALF_LEAST_FILL && om_half_clamped(finder->ctx, tensor) != tensor)
        number.risk = OM_RISK_MASK;
    else if (size >= TINY && size < 1)
        number.risk = OM_RISK_NEAR_CONSTANT;
    if (value->producer)
        om_mark(finder, value->producer, number.risk);
    om_use_list uses = om_uses_of(finder->uses, value);
    om_mark_ahead(finder, value, number);
    for (size_t i = 0; i < uses.count; i++)
        if (uses.items[i].node)
            om_mark(finder, uses.items[i].node, number.risk);
}

static void judge_constants(sizer *self, om_graph *graph) {
    for (size_t i = 0; i < graph->initializers.count; i++)
        judge_constant(self, graph->initializers.items[i],
                       graph->initializers.items[i]->initializer);
    OM_EACH_NODE (node, graph) {
        const om_value *result = om_node_output(node, 0);
        if (result)
            judge_constant(self, result, om_half_fixed(result));
        om_graph *inner;
        for (size_t i = 0; (inner = om_node_graph(node, i)); i++)
            judge_constants(self, inner);
    }
}

static const om_tensor *constant_operand(const om_node *node, uint32_t index) {
    return om_half_constant(om_half_origin(om_node_input(node, index)));
}

static double size_of(const sizer *self, const om_node *node, uint32_t index) {
    const om_value *value = om_node_input(node, index);
    if (constant_operand(node, index))
        return self->sizes[om_half_origin(value)->id];
    return value && self->sizes[value->id] ? self->sizes[value->id] : 1;
}

// Guesses must not compound through a deep network, so an ordinary layer takes their root. The
// weights of grouped convolutions are loud only where a channel is dead.
static double size_after_layer(const sizer *self, const om_node *node) {
    uint32_t index = constant_operand(node, 0) ? 0 : 1;
    const om_tensor *weights = constant_operand(node, index);
    double size = size_of(self, node, 1 - index), largest = size_of(self, node, index);
    if (!weights)
        return size * largest;
    // A column of n weights is between 1 and sqrt(n) times as long as the largest: take the middle.
    double gain = largest * sqrt(sqrt(sqrt((double)om_tensor_count(weights))));
    const om_attr *group = om_node_attr(node, "group");
    if (gain >= LOUD && (!group || group->i == 1))
        return size * gain;
    return size < DANGEROUS ? sqrt(size) : size * fmin(gain, 1);
}

static bool is_inverse(const om_value *value) {
    const om_node *node = om_half_origin(value)->producer;
    return node && node->schema &&
           (node->op == OM_OP_Reciprocal || om_raises_to(node, -INFINITY, 0) ||
            (node->op == OM_OP_Div && constant_operand(node, 0)));
}

// Constants that are added or chosen are masks and offsets, which other rules know.
static double largest_varying(const sizer *self, const om_node *node) {
    double size = 0;
    for (uint32_t i = 0; i < node->input_count; i++)
        if (om_is_floating(node->inputs[i]) &&
            om_comes_from(self->finder, node->inputs[i], OM_FROM_LAYER))
            size = fmax(size, size_of(self, node, i));
    return size;
}

static double size_after(const sizer *self, const om_node *node) {
    double exponent;
    switch (node->op) {
    case OM_OP_MatMul:
    case OM_OP_Gemm:
    case OM_OP_Conv:
    case OM_OP_ConvTranspose:
        return size_after_layer(self, node);
    case OM_OP_Gather:
        return size_of(self, node, 0);
    case OM_OP_Mul:
        return is_inverse(node->inputs[0]) || is_inverse(node->inputs[1])
                   ? 1
                   : size_of(self, node, 0) * size_of(self, node, 1);
    case OM_OP_Div:
        return constant_operand(node, 1) && size_of(self, node, 1)
                   ? size_of(self, node, 0) / size_of(self, node, 1)
                   : 1;
    case OM_OP_Pow:
        return om_half_scalar(node->inputs[1], &exponent) && exponent > 0
                   ? pow(size_of(self, node, 0), exponent)
                   : 1;
    case OM_OP_Sqrt:
        return sqrt(size_of(self, node, 0));
    case OM_OP_Clip:
        return om_node_input(node, 2) ? 1 : size_of(self, node, 0);
    case OM_OP_BatchNormalization:
    case OM_OP_LSTM:
    case OM_OP_GRU:
    case OM_OP_RNN:
        return 1;
    default:
        return is_inverse(node->outputs[0]) || om_absorbs(node, 0, (om_stray){0})
                   ? 1
                   : largest_varying(self, node);
    }
}

static void guess_size(sizer *self, const om_node *node) {
    const om_value *result = om_node_output(node, 0);
    if (!node->schema || !om_is_floating(result) ||
        !om_comes_from(self->finder, result, OM_FROM_LAYER))
        return;
    double size = fmin(size_after(self, node), 1e30);
    for (uint32_t i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            self->sizes[node->outputs[i]->id] = size;
    if (fmax(size, largest_varying(self, node)) >= DANGEROUS)
        om_mark(self->finder, node, OM_RISK_LOUD);
}

void om_find_sizes(om_risk_finder *finder, om_model *model, om_nodes nodes) {
    sizer self = {finder,
                  {.ctx = finder->ctx, .content = model->file ? &model->file->content : NULL},
                  OM_ARRAY(finder->ctx, double, model->value_count)};
    judge_constants(&self, model->graph);
    for (size_t i = 0; i < nodes.count; i++)
        guess_size(&self, nodes.items[i]);
}
