// Walking back from a size that should vary to the constant that fixed it.
#include "repair/frozen/table.h"

enum { MOST_DEPTH = 48, MOST_PROBES = 32 };

// Which operand's axis a size comes from is asked of the operator's own rule: each axis gets a new
// symbol, and those that show in the result are the answer.
typedef struct probe {
    om_dim symbol;
    size_t operand;
    int axis;
} probe;

typedef struct probes {
    probe items[MOST_PROBES];
    int count;
    const om_change *changes;
} probes;

// For the axes of size `only`; or, where that is NULL, for those of input `operand` alone.
static probes make_probes(om_thaw *t, const om_node *node, om_dim only, size_t operand, int axis) {
    probes all = {.changes = t->changes[node->id]};
    for (uint32_t i = 0; i < node->input_count; i++) {
        const om_shape *shape = om_shape_in(t, node, i);
        om_sizes sizes;
        int before = all.count;
        for (int j = 0; shape && j < shape->rank; j++) {
            bool wanted = only ? shape->dims[j] == only : i == operand && j == axis;
            sizes[j] = shape->dims[j];
            if (!wanted || all.count == MOST_PROBES)
                continue;
            sizes[j] = om_dim_symbol(t->dims, NULL, NULL);
            om_dim_assume_filled(sizes[j]);
            all.items[all.count++] = (probe){sizes[j], i, j};
        }
        if (all.count > before)
            all.changes = om_add_change(
                t, all.changes,
                (om_change){.kind = OM_CHANGE_STRETCH,
                            .operand = i,
                            .shape = om_shape_tensor(t->dims, shape->rank, sizes, NULL)});
    }
    return all;
}

static bool stands_for(om_dim size, om_dim symbol) {
    return size == symbol || (size && size->kind == OM_DIM_BROADCAST &&
                              (stands_for(size->left, symbol) || stands_for(size->right, symbol)));
}

// What `symbol` must be for `size` to be `wanted`, if that is plain.
static om_dim solve(om_thaw *t, om_dim size, om_dim symbol, om_dim wanted) {
    if (stands_for(size, symbol))
        return wanted;
    if (!size || size->kind != OM_DIM_SUM)
        return NULL;
    for (int i = 0; i < size->term_count; i++) {
        const om_term *term = &size->terms[i];
        if (term->factors[0] != symbol || term->factors[1])
            continue;
        om_dim rest = om_dim_sub(t->dims, size, om_dim_affine(t->dims, symbol, term->scale, 0));
        om_dim part = om_dim_sub(t->dims, wanted, rest);
        return om_dim_exact_div(t->dims, part, om_dim_int(t->dims, term->scale));
    }
    return NULL;
}

// Whether a constant there would be trained weights, whose size means something of its own.
static bool takes_weights(const om_thaw *t, const om_node *node, size_t operand, int axis) {
    switch (node->op) {
    case OM_OP_MatMul:
    case OM_OP_MatMulInteger:
        return axis >= om_shape_in(t, node, operand)->rank - 2;
    case OM_OP_LSTM:
    case OM_OP_GRU:
    case OM_OP_RNN:
        return operand < 4 || operand == 7;
    case OM_OP_Conv:
    case OM_OP_ConvInteger:
    case OM_OP_ConvTranspose:
    case OM_OP_QLinearConv:
    case OM_OP_QLinearMatMul:
    case OM_OP_Gemm:
    case OM_OP_Einsum:
    case OM_OP_PRelu:
    case OM_OP_BatchNormalization:
    case OM_OP_InstanceNormalization:
    case OM_OP_GroupNormalization:
    case OM_OP_LayerNormalization:
    case OM_OP_RMSNormalization:
    case OM_OP_DequantizeLinear:
        return true;
    default:
        return false;
    }
}

// The probe that the node holds against `size`; one without a symbol if there is none.
static probe find_opponent(om_thaw *t, const om_node *node, const probes *all, om_dim size) {
    om_needs needs = om_infer_changed(t, node, all->changes);
    om_infer_changed(t, node, NULL);
    for (int k = 0; k < all->count; k++) {
        om_dim symbol = all->items[k].symbol;
        for (size_t i = 0; i < needs.count; i++) {
            om_need need = needs.items[i];
            if ((stands_for(need.a, symbol) && stands_for(need.b, size)) ||
                (stands_for(need.b, symbol) && stands_for(need.a, size)))
                return all->items[k];
        }
    }
    return (probe){0};
}

bool om_request_need(om_thaw *t, om_need need, om_dim have, om_request request) {
    const om_node *node = need.node;
    if (node->has_graphs || node->callee)
        return false;
    probes all = make_probes(t, node, have, 0, 0);
    probe found = find_opponent(t, node, &all, request.size);
    // A list of sizes may happen to have that length, and says nothing once it is probed.
    for (int i = 0; !found.symbol && all.count > 1 && i < all.count; i++) {
        probes one = make_probes(t, node, NULL, all.items[i].operand, all.items[i].axis);
        found = find_opponent(t, node, &one, request.size);
    }
    if (found.symbol) {
        request.weights = takes_weights(t, node, found.operand, found.axis);
        return om_request_operand(t, node, found.operand, found.axis, request);
    }
    // The size is worked out from weights or an attribute, or is what the operator itself takes.
    request.conflict->trained = om_dim_fixed(have) && node->op != OM_OP_Reshape &&
                                node->op != OM_OP_Expand && node->op != OM_OP_Split &&
                                node->op != OM_OP_SplitToSequence && node->op != OM_OP_Col2Im;
    return false;
}

// The probe that shows in that axis of `value`, with the size that it must have as its symbol.
static probe find_origin(om_thaw *t, const probes *all, const om_value *value, int axis,
                         om_dim wanted) {
    om_infer_changed(t, value->producer, all->changes);
    om_dim size = om_size(value->shape, axis);
    om_infer_changed(t, value->producer, NULL);
    for (int i = 0; i < all->count; i++) {
        probe found = all->items[i];
        found.symbol = solve(t, size, found.symbol, wanted);
        if (found.symbol)
            return found;
    }
    return (probe){0};
}

static bool request_through(om_thaw *t, const om_node *node, const om_value *value, int axis,
                            om_request request) {
    probes all = make_probes(t, node, value->shape->dims[axis], 0, 0);
    probe origin = find_origin(t, &all, value, axis, request.size);
    // A rule may need one of those sizes as it is. Or the size is shifted, as by a convolution.
    for (int i = 0; !origin.symbol && i <= all.count; i++) {
        probes one = i < all.count
                         ? make_probes(t, node, NULL, all.items[i].operand, all.items[i].axis)
                         : make_probes(t, node, NULL, 0, axis);
        origin = find_origin(t, &one, value, axis, request.size);
    }
    if (!origin.symbol)
        return false;
    request.size = origin.symbol;
    request.weights |= origin.operand > 0 && takes_weights(t, node, origin.operand, origin.axis);
    return om_request_operand(t, node, origin.operand, origin.axis, request);
}

// Each operand takes its part of a size that another Concat joined in the same way.
static bool request_segments(om_thaw *t, const om_node *node, int axis, om_request request) {
    const om_dim *segments;
    int64_t along = om_attr_int(node, "axis", 0);
    if ((along < 0 ? along + node->outputs[0]->shape->rank : along) != axis ||
        om_segments_of(t, request.size, &segments) != (int)node->input_count)
        return false;
    om_mark mark = om_mark_now(t);
    for (uint32_t i = 0; i < node->input_count; i++) {
        request.size = segments[i];
        if (!om_shape_in(t, node, i) || !om_request_operand(t, node, i, axis, request)) {
            om_take_back(t, mark);
            return false;
        }
    }
    return true;
}

static bool request_of_node(om_thaw *t, const om_node *node, const om_value *value, int axis,
                            om_request request) {
    switch (node->op) {
    case OM_OP_Reshape:
        return om_request_reshape(t, node, axis, request);
    case OM_OP_Concat:
        if (request_segments(t, node, axis, request))
            return true;
        break;
    case OM_OP_Slice:
        if (om_request_slice(t, node, axis, request))
            return true;
        break;
    case OM_OP_Expand:
    case OM_OP_Tile:
    case OM_OP_Resize:
    case OM_OP_Range:
    case OM_OP_ConstantOfShape:
        if (om_request_growth(t, node, axis, request))
            return true;
        break;
    default:
        break;
    }
    return request_through(t, node, value, axis, request);
}

// An input of a loop's body or of a function takes its size from the node around it.
static bool request_of_input(om_thaw *t, om_value *value, int axis, om_request request) {
    const om_graph *graph = value->graph;
    const om_node *outer = graph->owner      ? graph->owner
                           : graph->function ? graph->function->caller
                                             : NULL;
    if (!outer) {
        request.conflict->input = request.size->source ? value : NULL;
        request.conflict->input_axis = axis;
        return false;
    }
    // The call that is being inferred may be a copy of the node.
    for (size_t i = 0; (outer->callee || outer->op == OM_OP_Loop) && i < graph->inputs.count; i++) {
        const om_value *given = om_node_input(outer, i);
        const om_shape *shape = given ? om_shape_in(t, outer, i) : NULL;
        if (graph->inputs.items[i]->value != value || !shape || shape->rank != value->shape->rank ||
            !om_request_operand(t, outer, i, axis, request))
            continue;
        om_set(t, &value->shape, om_shape_in(t, outer, i));
        return true;
    }
    return false;
}

bool om_request_result(om_thaw *t, om_value *value, int axis, om_request request) {
    const om_node *node = value->producer;
    request.loose = false;
    if (++request.depth > MOST_DEPTH || t->at->visits_left <= 0)
        return false;
    if (!node)
        return value->kind == OM_VALUE_INPUT && request_of_input(t, value, axis, request);
    if (node->has_graphs || !node->schema)
        return false;
    om_mark mark = om_mark_now(t);
    om_set(t, &value->shape, value->shape);
    // A change on behalf of another user may have made its shape stale.
    om_revisit(t, node);
    bool done = om_can_agree(t, om_size(value->shape, axis), request.size);
    if (!done && om_size(value->shape, axis) && request_of_node(t, node, value, axis, request)) {
        om_revisit(t, node);
        done = om_can_agree(t, om_size(value->shape, axis), request.size);
    }
    if (done && t->walk.conflicts.count == mark.conflicts)
        return true;
    if (t->walk.conflicts.count > mark.conflicts)
        request.conflict->trained |= t->walk.conflicts.items[mark.conflicts].trained;
    om_take_back(t, mark);
    return false;
}

static bool makes_copies(const om_node *node) {
    return node && (node->op == OM_OP_Expand || node->op == OM_OP_Tile || node->op == OM_OP_Range ||
                    node->op == OM_OP_ConstantOfShape || node->op == OM_OP_Reshape);
}

// Exporters drop an Expand that does nothing for the example.
static bool may_stretch(const om_thaw *t, const om_value *value, const om_shape *shape,
                        om_request request) {
    bool is_input = value->kind == OM_VALUE_INPUT && value->graph == t->run->model->graph;
    om_axes own = 0;
    for (int i = 0; i < shape->rank; i++)
        own |= om_axes_in(t, shape->dims[i]);
    return !request.weights && !is_input && !(own & om_axes_in(t, request.size) & om_batch_axes(t));
}

// Whether some input with a fixed first axis feeds the value. Its rows are not ours to copy.
static bool blocked_by_input(om_thaw *t, om_value *value, int axis, om_request request) {
    om_mark mark = om_mark_now(t);
    bool done = om_request_result(t, value, axis, request);
    om_take_back(t, mark);
    return !done && request.conflict->input;
}

bool om_request_operand(om_thaw *t, const om_node *node, size_t operand, int axis,
                        om_request request) {
    om_value *value = node->inputs[operand];
    const om_shape *shape = om_shape_in(t, node, operand);
    if (om_can_agree(t, shape->dims[axis], request.size))
        return true;
    if (!om_same_size(om_traced(t, shape->dims[axis]), om_traced(t, request.size)))
        return false;
    om_sizes sizes;
    om_copy_sizes(sizes, shape);
    sizes[axis] = request.size;
    const om_change *earlier = om_change_of(t->changes[node->id], operand);
    om_change change = {.kind = OM_CHANGE_STRETCH,
                        .operand = (uint32_t)operand,
                        .shape = om_shape_tensor(t->dims, shape->rank, sizes, NULL),
                        .requested = true,
                        .loose = request.loose && (!earlier || earlier->loose)};
    bool single = om_dim_is(shape->dims[axis], 1);
    if (om_value_tensor(value)) {
        change.kind = OM_CHANGE_TABLE;
        change.table = request.weights
                           ? NULL
                           : om_fit_table(t, value, change.shape, earlier ? earlier->table : NULL);
        request.conflict->trained = !change.table;
        if (!change.table)
            return false;

    } else if ((!single || makes_copies(value->producer)) &&
               om_request_result(t, value, axis, request)) {
        if (!earlier)
            return true;
    } else if (!single || !may_stretch(t, value, shape, request) ||
               blocked_by_input(t, value, axis, request)) {
        if (!value->producer)
            om_request_result(t, value, axis, request);
        return false;
    }
    om_set_changes(t, node, om_add_change(t, t->changes[node->id], change));
    return true;
}
