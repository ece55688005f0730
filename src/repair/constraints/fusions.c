// Nodes that ONNX Runtime's optimizer fuses, and then cannot load. The model is valid, and loads
// with optimizations off.
#include "base/limits.h"
#include "check/shapes.h"
#include "check/shapes/infer.h"
#include "ir/shape.h"
#include "ir/uses.h"
#include "repair/constraints/constraint.h"

#include <stdlib.h>

static om_use_list uses_of(om_fusions *fusions, const om_value *value) {
    if (!fusions->uses)
        fusions->uses = om_uses_build(fusions->findings->run->model);
    return om_uses_of(fusions->uses, value);
}

// The one node that uses the result of `node`, if it is such an operator.
static const om_node *sole_user(om_fusions *fusions, const om_node *node, om_op op) {
    om_use_list uses = node ? uses_of(fusions, node->outputs[0]) : (om_use_list){0};
    const om_node *user = uses.count == 1 ? uses.items[0].node : NULL;
    return user && user->op == op ? user : NULL;
}

// The optimizer first merges nodes that compute the same. No use may be a graph's output.
static bool has_one_user(om_fusions *fusions, const om_value *value) {
    om_use_list uses = uses_of(fusions, value);
    for (size_t i = 1; i < uses.count; i++) {
        const om_node *first = uses.items[0].node, *other = uses.items[i].node;
        if (other == first || other->op != first->op || other->input_count != first->input_count ||
            memcmp(other->inputs, first->inputs, first->input_count * sizeof *first->inputs) != 0)
            return false;
    }
    return true;
}

static bool leaves_graph(om_fusions *fusions, const om_value *value) {
    om_use_list uses = uses_of(fusions, value);
    for (size_t i = 0; i < uses.count; i++)
        if (!uses.items[i].node)
            return true;
    return false;
}

static bool is_number(const om_value *value, double number) {
    const om_tensor *tensor = om_value_tensor(value);
    om_numbers numbers;
    return tensor && om_tensor_read(value->graph->model->ctx, tensor, 1, &numbers) &&
           numbers.count == 1 && numbers.reals[0] == number;
}

static const om_node *made_by(const om_node *node, uint32_t operand, om_op op) {
    const om_value *value = om_node_input(node, operand);
    const om_node *producer = value ? value->producer : NULL;
    return producer && producer->op == op && producer->graph == node->graph ? producer : NULL;
}

// The optimizer runs once functions are inlined. This follows a value into or out of one.
static const om_value *across_call(const om_value *value) {
    const om_node *producer = value->producer;
    for (uint32_t i = 0; producer && producer->callee && i < producer->output_count; i++)
        if (producer->outputs[i] == value)
            return om_decl_value(&producer->callee->body->outputs, i);
    const om_graph *body = value->graph;
    const om_node *call = body->function && !body->owner ? body->function->caller : NULL;
    for (size_t i = 0; call && i < body->inputs.count; i++)
        if (body->inputs.items[i]->value == value)
            return om_node_input(call, i);
    return NULL;
}

static const om_value *once_inlined(const om_value *value) {
    for (int step = 0; value && step < OM_MAX_CALL_DEPTH; step++) {
        const om_value *next = across_call(value);
        if (!next)
            break;
        value = next;
    }
    return value;
}

static bool clips_relu(om_fusions *fusions, const om_node *clip, uint32_t operand) {
    const om_value *x = once_inlined(clip->inputs[0]);
    if (operand != 0 || !x->producer || x->producer->op != OM_OP_Relu ||
        !om_value_tensor(once_inlined(om_node_input(clip, 1))))
        return false;
    return x == clip->inputs[0] ? x->graph == clip->graph : uses_of(fusions, x).count == 1;
}

// x * sigmoid(x), or x * sigmoid(x * constant).
static bool gates_itself(om_fusions *fusions, const om_node *mul, uint32_t operand) {
    (void)fusions;
    const om_node *sigmoid = made_by(mul, operand, OM_OP_Sigmoid);
    const om_node *scale = sigmoid ? made_by(sigmoid, 0, OM_OP_Mul) : NULL;
    const om_value *x = mul->inputs[1 - operand];
    for (size_t i = 0; scale && i < 2; i++) {
        const om_tensor *factor = om_value_tensor(scale->inputs[1 - i]);
        if (scale->inputs[i] == x && factor && om_tensor_count(factor) == 1)
            return true;
    }
    return sigmoid && sigmoid->inputs[0] == x;
}

// Whether `perm` moves axis `from` to `to` and keeps the order of the rest.
static bool moves_axis(const om_attr *perm, size_t from, size_t to) {
    for (size_t i = 0; i < perm->count; i++)
        if (perm->ints[i] != (int64_t)(i == to ? from : i + (i >= from && i < to)))
            return false;
    return true;
}

// The fused product can swap the last two axes, and move the first axis behind the batch axes.
static bool takes_transposed(om_fusions *fusions, const om_node *matmul, uint32_t operand) {
    (void)fusions;
    const om_node *transpose = made_by(matmul, operand, OM_OP_Transpose);
    if (!transpose || om_value_tensor(transpose->inputs[0]) ||
        matmul->inputs[0] == matmul->inputs[1])
        return false;
    const om_attr *perm = om_node_attr(transpose, "perm");
    if (!perm || perm->kind != OM_ATTR_INTS)
        return !transpose->inputs[0]->shape || om_value_rank(transpose->inputs[0]) == 2;
    size_t rank = perm->count;
    if (rank < 2)
        return false;
    const om_value *other = matmul->inputs[1 - operand];
    bool is_batched = rank > 2 && (!other->shape || om_value_rank(other) == (int)rank);
    return moves_axis(perm, rank - 2, rank - 1) ||
           (is_batched && (moves_axis(perm, 0, rank - 2) || moves_axis(perm, 0, rank - 1)));
}

// The runtime casts each float16 constant, after it has merged equal ones. It folds the Casts that
// have one use, and only if it found any does it look for fusions again.
static bool keeps_cast_of_two(om_fusions *fusions) {
    om_nodes nodes = {0};
    if (!fusions->twos)
        nodes = om_model_nodes(fusions->findings->run->model);
    for (size_t i = 0; i < nodes.count; i++) {
        for (uint32_t k = 0; k < nodes.items[i]->input_count; k++) {
            const om_value *input = nodes.items[i]->inputs[k];
            if (!input || input->type != OM_FLOAT16 || !om_value_tensor(input))
                continue;
            if (is_number(input, 2))
                fusions->twos++;
            else if (uses_of(fusions, input).count <= 1)
                fusions->folds_a_cast = true;
        }
    }
    return fusions->twos > 1 && fusions->folds_a_cast;
}

// A LayerNorm or RMSNorm that is written out, with `mean` as its variance. The fusion trips over
// a Cast that is left on its exponent.
static bool normalizes(om_fusions *fusions, const om_node *mean, uint32_t operand) {
    const om_node *power = operand == 0 ? made_by(mean, 0, OM_OP_Pow) : NULL;
    if (!power || power->inputs[1]->type != OM_FLOAT16 || !is_number(power->inputs[1], 2))
        return false;
    const om_node *root = sole_user(fusions, sole_user(fusions, mean, OM_OP_Add), OM_OP_Sqrt);
    const om_node *ratio = sole_user(fusions, root, OM_OP_Div);
    const om_node *scale = sole_user(fusions, ratio, OM_OP_Mul);
    if (scale && is_number(ratio->inputs[0], 1))
        scale = sole_user(fusions, scale, OM_OP_Mul);
    // From opset 17, a whole LayerNorm is fused before there are any Casts.
    const om_node *centered = made_by(power, 0, OM_OP_Sub);
    bool is_whole = centered && made_by(centered, 1, OM_OP_ReduceMean) &&
                    sole_user(fusions, scale, OM_OP_Add) &&
                    om_graph_opset(mean->graph, om_str_of("")) >= 17;
    return scale && !is_whole && keeps_cast_of_two(fusions);
}

static int by_id(const void *a, const void *b) {
    uint32_t first = (*(om_node *const *)a)->id, second = (*(om_node *const *)b)->id;
    return (first > second) - (first < second);
}

// Depth first from the nodes that nothing uses, and always from the last of them.
static void number_visits(om_fusions *fusions, const om_graph *graph) {
    enum { ENTERED = 1 };
    om_ctx *ctx = fusions->findings->ctx;
    uint32_t *visits = fusions->visits, next = ENTERED;
    om_nodes stack = {0};
    for (om_node *node = graph->first; node; node = node->next)
        OM_PUSH(ctx, stack, node);
    while (stack.count) {
        const om_node *node = stack.items[stack.count - 1];
        if (node->id >= fusions->node_count || visits[node->id]) {
            if (node->id < fusions->node_count && visits[node->id] == ENTERED)
                visits[node->id] = ++next;
            stack.count--;
            continue;
        }
        visits[node->id] = ENTERED;
        size_t first = stack.count;
        for (uint32_t i = 0; i < node->input_count; i++)
            if (node->inputs[i] && node->inputs[i]->producer && node->inputs[i]->graph == graph)
                OM_PUSH(ctx, stack, node->inputs[i]->producer);
        qsort(stack.items + first, stack.count - first, sizeof *stack.items, by_id);
    }
}

static bool is_visited_before(om_fusions *fusions, const om_node *first, const om_node *second) {
    if (!fusions->visits) {
        fusions->node_count = first->graph->model->node_count;
        fusions->visits = OM_ARRAY(fusions->findings->ctx, uint32_t, fusions->node_count);
    }
    if (first->id >= fusions->node_count || second->id >= fusions->node_count)
        return false;
    if (!fusions->visits[first->id])
        number_visits(fusions, first->graph);
    return fusions->visits[first->id] < fusions->visits[second->id];
}

static bool is_computed(const om_value *value) {
    return value->producer && value->producer->op != OM_OP_Constant;
}

// Whether the optimizer removes the node as one that does nothing.
static bool is_idle(const om_node *node) {
    const om_value *input = om_node_input(node, 0), *result = node->outputs[0];
    double neutral = node->op == OM_OP_Mul || node->op == OM_OP_Div;
    switch (node->op) {
    case OM_OP_Identity:
    case OM_OP_Dropout:
    case OM_OP_Cast:
        return input->type == result->type;
    case OM_OP_Add:
    case OM_OP_Mul:
        if (is_computed(node->inputs[1]) && is_number(input, neutral))
            return true;
        // fall through
    case OM_OP_Sub:
    case OM_OP_Div:
        return is_computed(input) && is_number(node->inputs[1], neutral);
    case OM_OP_Expand:
    case OM_OP_Slice:
        return is_computed(input) && input->shape && input->shape == result->shape &&
               om_value_tensor(om_node_input(node, 1));
    default:
        return false;
    }
}

// a * (1 / b) becomes a / b, without a record that it now uses a. If the node that gives a is
// removed next, the Div is left with a name that nothing defines.
static bool multiplies_by_reciprocal(om_fusions *fusions, const om_node *mul, uint32_t operand) {
    const om_node *div = made_by(mul, operand, OM_OP_Div);
    const om_value *other = mul->inputs[1 - operand];
    return div && other->producer && other->graph == mul->graph && is_number(div->inputs[0], 1) &&
           is_idle(other->producer) && !leaves_graph(fusions, other) &&
           is_visited_before(fusions, div, other->producer);
}

static bool is_declared_fixed(om_fusions *fusions, const om_value *value) {
    const om_decl *decl = value->decl;
    om_use_list uses = uses_of(fusions, value);
    for (size_t i = 0; i < uses.count; i++)
        if (!uses.items[i].node)
            decl = uses.items[i].graph->outputs.items[uses.items[i].index];
    for (int i = 0; decl && i < decl->rank; i++)
        if (!decl->dims[i].has_size)
            return false;
    return decl && decl->rank >= 0;
}

// A run of reshapes becomes one, even where one gives the next its shape and not its data.
static bool takes_reshaped_list(om_fusions *fusions, const om_node *node, uint32_t operand) {
    return operand == 1 &&
           (made_by(node, 1, OM_OP_Reshape) || made_by(node, 1, OM_OP_Squeeze) ||
            made_by(node, 1, OM_OP_Unsqueeze)) &&
           !(node->inputs[1]->shape && node->inputs[1]->shape->data) &&
           is_declared_fixed(fusions, node->outputs[0]);
}

static bool has_perm(const om_node *node, const int64_t wanted[4]) {
    const om_attr *perm = node ? om_node_attr(node, "perm") : NULL;
    return perm && perm->kind == OM_ATTR_INTS && perm->count == 4 &&
           memcmp(perm->ints, wanted, 4 * sizeof *wanted) == 0;
}

// The Transposes around it are merged away, but with its channels last a cubic Resize can only
// grow.
static bool shrinks_between_transposes(om_fusions *fusions, const om_node *resize,
                                       uint32_t operand) {
    if (operand != 0 || !om_str_is(om_attr_string(resize, "mode", ""), "cubic") ||
        om_attr_int(resize, "antialias", 0))
        return false;
    const om_node *before = resize;
    while (made_by(before, 0, OM_OP_Cast))
        before = before->inputs[0]->producer;
    const om_node *after = resize;
    while (sole_user(fusions, after, OM_OP_Cast))
        after = sole_user(fusions, after, OM_OP_Cast);
    const om_value *scales = om_node_input(resize, 2);
    const om_shape *factors = scales ? scales->shape : NULL;
    bool shrinks = false;
    for (int axis = 2; axis < 4; axis++) {
        int64_t size = om_value_dim(resize->outputs[0], axis);
        double factor;
        shrinks |= size >= 0 && size < om_value_dim(resize->inputs[0], axis);
        shrinks |= factors && factors->data && factors->count == 4 &&
                   om_dim_as_real(factors->data[axis], &factor) && factor < 1;
    }
    return shrinks &&
           has_perm(made_by(before, 0, OM_OP_Transpose), (const int64_t[]){0, 3, 1, 2}) &&
           has_perm(sole_user(fusions, after, OM_OP_Transpose), (const int64_t[]){0, 2, 3, 1});
}

enum {
    HALVES = 1U << OM_FLOAT16,
    DOUBLES = 1U << OM_DOUBLE,
    INTEGERS = 1U << OM_INT32 | 1U << OM_INT64,
    SIGNED = DOUBLES | INTEGERS | 1U << OM_INT8 | 1U << OM_INT16,
    NUMBERS = HALVES | 1U << OM_FLOAT | DOUBLES | INTEGERS,
};

typedef struct fusion {
    // `operand` is the one by which the node would get the other's result.
    bool (*matches)(om_fusions *fusions, const om_node *node, uint32_t operand);
    uint32_t elems; // of that operand
    const char *parts;
    int broken_in, mended_in; // minor releases; 0 for the first, and for none
    bool allows_other_uses;
} fusion;

#define ROWS(...)                                                                                  \
    (const fusion[]) {                                                                             \
        __VA_ARGS__, {0}                                                                           \
    }

static const fusion RESHAPES[] = {{takes_reshaped_list, INTEGERS, "two reshapes", .broken_in = 23},
                                  {0}};

// Found by loading each in every release.
static const fusion *const FUSIONS[OM_OP_COUNT] = {
    [OM_OP_Clip] = ROWS({clips_relu, SIGNED, .parts = "Relu and Clip"}),
    [OM_OP_MatMul] = ROWS({takes_transposed, DOUBLES, "Transpose and MatMul", .mended_in = 26,
                           .allows_other_uses = true}),
    [OM_OP_Mul] = ROWS({gates_itself, DOUBLES, "Sigmoid and Mul", .mended_in = 31},
                       {multiplies_by_reciprocal, NUMBERS, .parts = "Div and Mul"}),
    [OM_OP_ReduceMean] = ROWS(
        {normalizes, HALVES, "the parts of a normalization", .broken_in = 23, .mended_in = 28}),
    [OM_OP_Reshape] = RESHAPES,
    [OM_OP_Resize] = ROWS({shrinks_between_transposes, 1U << OM_FLOAT,
                           "Transposes and a cubic Resize", .allows_other_uses = true}),
    [OM_OP_Squeeze] = RESHAPES,
    [OM_OP_Unsqueeze] = RESHAPES,
};

// The optimizer removes an Identity, but does not see through -(-x). It moves a Transpose past
// that, but not past a Reshape.
static void keep_apart(om_findings *findings, const fusion *fused, om_node *node,
                       uint32_t operand) {
    om_value *value = node->inputs[operand];
    om_ctx *ctx = findings->ctx;
    bool is_layout = node->op == OM_OP_Resize;
    om_finding finding = {
        .code = OM_CODE_NO_KERNEL,
        .node = node,
        .rejected_by = OM_BY_ORT,
        .message = om_format(ctx, "%s fuses %s on %s, and then cannot load the model",
                             findings->run->options->target.title, fused->parts,
                             om_type_name(ctx, value->type)),
        .repair = is_layout ? "keep them apart by a Reshape that changes nothing"
                            : "keep them apart by negating twice in between",
        .kind = fused->parts,
        .note = om_format(
            ctx, "that is valid ONNX, and loads with optimizations off%s",
            fused->mended_in ? om_format(ctx, " or in ONNX Runtime 1.%d", fused->mended_in) : "")};
    if (!om_finding_add(findings, finding)->fixed)
        return;
    if (is_layout) {
        om_value *same = om_emit_ints(om_before(node), (const int64_t[4]){0}, 4);
        value = om_emit(om_before(node), "Reshape", value->type, OM_IN(value, same));
    }
    for (int i = 0; i < 2 && !is_layout; i++)
        value = om_emit(om_before(node), "Neg", value->type, OM_IN(value));
    om_node_set_input(node, operand, value);
}

void om_prevent_fusions(om_fusions *fusions, om_node *node) {
    for (const fusion *fused = FUSIONS[node->op]; fused && fused->matches; fused++) {
        int release = om_ort_minor(&fusions->findings->run->options->target);
        if (!release || release < fused->broken_in ||
            (fused->mended_in && release >= fused->mended_in))
            continue;
        for (uint32_t operand = 0; operand < 2; operand++) {
            const om_value *between = om_node_input(node, operand);
            if (between && between->type < OM_ELEM_COUNT && (fused->elems >> between->type & 1) &&
                fused->matches(fusions, node, operand) && !leaves_graph(fusions, between) &&
                (fused->allows_other_uses || has_one_user(fusions, between)))
                keep_apart(fusions->findings, fused, node, operand);
        }
    }
}
