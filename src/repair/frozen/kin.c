// Nodes that fail at a size which the example did not have: no detections, or a second row.
#include "repair/frozen/kin.h"

#include "check/shapes/rule.h"
#include "legalize/legalizer.h"
#include "ops/build.h"

#include <inttypes.h>

typedef struct scan {
    om_run *run;
    om_map selections; // by the id of a count: the node that selects so many
    om_fault *rotary;
    om_values replaced;
} scan;

static const om_shape *tensor_shape(const om_value *value) {
    const om_shape *shape = value ? value->shape : NULL;
    return shape && !shape->sequence && shape->rank >= 0 ? shape : NULL;
}

// Old opsets write arange(n) as the NonZero of n ones.
static bool selects_all(const om_node *node) {
    const om_node *from = node->inputs[0]->producer;
    while (from && from->op == OM_OP_Cast)
        from = from->inputs[0]->producer;
    return from && from->op == OM_OP_ConstantOfShape;
}

static void note_selection(scan *self, const om_node *node) {
    const om_shape *shape = tensor_shape(om_node_output(node, 0));
    for (int i = 0; shape && !selects_all(node) && i < shape->rank; i++) {
        om_dim size = shape->dims[i];
        bool is_count = node->op != OM_OP_Compress ||
                        size != om_size(tensor_shape(node->inputs[0]), i) || shape->rank == 1;
        if (size && size->kind == OM_DIM_SYMBOL && !size->source && is_count)
            *om_map_slot_id(self->run->ctx, &self->selections, size->id) = (void *)node;
    }
}

// The selection whose count is a factor of `size`.
static const om_node *selection_in(const scan *self, om_dim size) {
    const om_node *found = size ? om_map_get_id(&self->selections, size->id) : NULL;
    if (!size || size->kind != OM_DIM_SUM || size->term_count != 1 || size->number)
        return found;
    for (int i = 0; !found && i < OM_MAX_FACTORS; i++)
        found = selection_in(self, size->terms[0].factors[i]);
    return found;
}

// The -1 moves to the entry that may be 0, where a 0 would copy a size of the input.
static om_value *make_target(om_node *node, const om_shape *result, int open, int empty) {
    om_site site = om_before(node);
    int64_t kept[OM_MAX_SHAPE_RANK], given[OM_MAX_SHAPE_RANK];
    bool constant = true;
    for (int i = 0; i < result->rank; i++) {
        kept[i] = i != empty && i != open && !om_dim_fixed(result->dims[i]);
        given[i] = i == empty ? -1 : kept[i] ? 0 : result->dims[i]->number;
        constant &= !kept[i];
    }
    om_value *target = om_emit_ints(site, given, (size_t)result->rank);
    if (constant)
        return target;
    om_value *mask = om_emit_ints(site, kept, (size_t)result->rank);
    om_value *rest = om_emit(site, "Mul", OM_INT64, OM_IN(node->inputs[1], mask));
    return om_emit(site, "Add", OM_INT64, OM_IN(rest, target));
}

static void mend_reshape(scan *self, om_node *node) {
    const om_shape *list = tensor_shape(om_node_input(node, 1));
    const om_shape *result = tensor_shape(om_node_output(node, 0));
    int open = -1, empty = -1, empties = 0;
    for (int i = 0; list && list->data && result && i < result->rank; i++) {
        if (om_dim_is(list->data[i], -1)) {
            open = i;
        } else if (selection_in(self, result->dims[i])) {
            empty = i;
            empties++;
        }
    }
    if (open < 0 || empties != 1 || !om_dim_fixed(result->dims[open]))
        return;
    om_fault *fault =
        om_fault_add(self->run, OM_CODE_EMPTY_RESHAPE, node, OM_BY_RUN,
                     "%s cannot work out its -1 when %s selects nothing", om_node_label(node),
                     om_node_label(selection_in(self, result->dims[empty])));
    fault->advice = "write that size out, in place of the -1";
    if (!om_fault_repair(self->run, fault, OM_EXACT, "replace the -1 by %" PRId64,
                         result->dims[open]->number))
        return;
    OM_PUSH(self->run->ctx, self->replaced, node->inputs[1]);
    om_node_set_input(node, 1, make_target(node, result, open, empty));
}

// [rows of x, 1, 1...]
static om_value *make_rows(om_node *node, int rank) {
    om_site site = om_before(node);
    om_value *rows = om_emit(site, "Shape", OM_INT64, OM_IN(node->inputs[0]));
    om_node_set_attr(rows->producer, "end", OM_ATTR_INT)->i = 1;
    om_value *ones = om_emit_ints(site, (int64_t[]){1, 1}, (size_t)rank - 1);
    om_value *list = om_emit(site, "Concat", OM_INT64, OM_IN(rows, ones));
    om_node_set_attr(list->producer, "axis", OM_ATTR_INT)->i = 0;
    return list;
}

// PyTorch broadcasts the angles over the batch, and the operator does not.
static void mend_rotary(scan *self, om_node *node) {
    bool by_position = om_node_input(node, 3) != NULL;
    size_t first = by_position ? 3 : 1, last = by_position ? 3 : 2;
    const om_shape *angles = tensor_shape(node->inputs[first]);
    om_dim batch = om_size(tensor_shape(node->inputs[0]), 0);
    if (!batch || om_dim_is(batch, 1) || !om_dim_is(om_size(angles, 0), 1) ||
        angles->rank != (by_position ? 2 : 3))
        return;
    if (!self->rotary) {
        self->rotary = om_fault_add(self->run, OM_CODE_FROZEN_SIZE, node, OM_BY_RUN,
                                    "%s gets %s for one row, but the rows of its input number %s",
                                    om_node_label(node), by_position ? "positions" : "a cache",
                                    om_dim_text(self->run->ctx, batch));
        self->rotary->advice = "expand the cosines and sines along the batch, or export at an "
                               "opset below 23";
        om_fault_repair(self->run, self->rotary, OM_EXACT,
                        "expand along the batch, for each such RotaryEmbedding");
    }
    om_value *rows = self->rotary->fixed ? make_rows(node, angles->rank) : NULL;
    for (size_t i = first; rows && i <= last; i++) {
        om_value *old = node->inputs[i];
        OM_PUSH(self->run->ctx, self->replaced, old);
        om_node_set_input(node, i, om_emit(om_before(node), "Expand", old->type, OM_IN(old, rows)));
    }
}

static void scan_graph(scan *self, const om_graph *graph) {
    for (om_node *node = graph->first; node; node = node->next) {
        const om_graph *inner;
        for (size_t i = 0; node->has_graphs && (inner = om_node_graph(node, i)); i++)
            scan_graph(self, inner);
        if (!node->schema)
            continue;
        if (node->op == OM_OP_NonZero || node->op == OM_OP_NonMaxSuppression ||
            node->op == OM_OP_Compress)
            note_selection(self, node);
        else if (node->op == OM_OP_Reshape && self->selections.count)
            mend_reshape(self, node);
        else if (node->op == OM_OP_RotaryEmbedding)
            mend_rotary(self, node);
    }
}

bool om_mend_sized_nodes(om_run *run, const om_infer *truth) {
    scan self = {.run = run};
    om_graphs bodies = om_model_bodies(truth->model);
    for (size_t i = 0; i < bodies.count; i++)
        scan_graph(&self, bodies.items[i]);
    if (!self.replaced.count)
        return false;
    om_drop_unused(truth->model, &self.replaced);
    return true;
}
