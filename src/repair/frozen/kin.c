// Nodes that fail at a size which the example did not have: no detections, a second row, or an
// image that needs padding.
#include "repair/frozen/kin.h"

#include "check/shapes/rule.h"
#include "legalize/legalizer.h"
#include "ops/build.h"

#include <inttypes.h>
#include <math.h>

typedef struct scan {
    om_run *run;
    om_dims *dims;
    om_map selections;  // by the id of a count: the node that selects so many
    const om_node *pad; // the latest whose amounts depend on the sizes
    om_fault *rotary, *crop;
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

static bool pads_by_size(const om_node *node) {
    const om_shape *pads = tensor_shape(om_node_input(node, 1));
    const om_shape *x = tensor_shape(node->inputs[0]);
    if (!x || !pads || !pads->data || pads->count != 2 * x->rank || om_node_input(node, 3) ||
        !tensor_shape(om_node_output(node, 0)))
        return false;
    bool varies = false;
    for (int i = 0; i < x->rank; i++) {
        if (!om_dim_is(pads->data[i], 0))
            return false;
        varies |= !om_dim_fixed(pads->data[x->rank + i]);
    }
    return varies;
}

// Sizes with no common factor, so that no padding is 0. Axes of one name are equal.
static double odd_size(const void *user, om_dim symbol) {
    static const double PRIMES[] = {2311, 2347, 2383, 2423, 2459, 2503, 2551};
    const om_dim_source *source = symbol->source;
    uint64_t key = !source ? symbol->id : om_hash(source->name) % 5 + (uint64_t)source->axis;
    return source ? PRIMES[(key + *(const unsigned *)user) % OM_COUNT(PRIMES)] : NAN;
}

static bool agree(om_dim a, om_dim b) {
    for (unsigned round = 0; round < 5; round++)
        if (!om_same_size(om_dim_value(a, odd_size, &round), om_dim_value(b, odd_size, &round)))
            return false;
    return true;
}

// `if padded: x = x[:, :h, :w]` leaves nothing in the trace of an example that needs no padding.
static void mend_crop(scan *self, om_node *node) {
    om_dims *dims = self->dims;
    const om_shape *x = tensor_shape(node->inputs[0]), *y = tensor_shape(om_node_output(node, 0));
    const om_shape *before = self->pad->inputs[0]->shape, *after = self->pad->outputs[0]->shape;
    om_dim wanted = y ? om_dim_product(dims, y->dims, y->rank) : NULL;
    if (!x || x->rank != after->rank || node->graph != self->pad->graph ||
        agree(om_dim_product(dims, x->dims, x->rank), wanted) ||
        !agree(om_dim_product(dims, before->dims, before->rank), wanted))
        return;
    for (int i = 0; i < x->rank; i++)
        if (!agree(x->dims[i], after->dims[i]))
            return;
    if (!self->crop) {
        self->crop = om_fault_add(self->run, OM_CODE_FROZEN_SIZE, node, OM_BY_RUN,
                                  "%s fails whenever %s adds any padding, which the example did "
                                  "not need",
                                  om_node_label(node), om_node_label(self->pad));
        self->crop->advice = "crop without asking whether there is padding";
        om_fault_note(self->run, self->crop,
                      "other code that the example's size skipped may be missing too");
        om_fault_repair(self->run, self->crop, OM_GUESS,
                        "crop the padding off again, before each such Reshape");
    }
    if (!self->crop->fixed)
        return;
    om_site site = om_before(node);
    om_value *old = node->inputs[0];
    om_value *starts = om_emit_ints(site, (int64_t[OM_MAX_SHAPE_RANK]){0}, (size_t)x->rank);
    om_value *ends = om_emit(site, "Shape", OM_INT64, OM_IN(self->pad->inputs[0]));
    OM_PUSH(self->run->ctx, self->replaced, old);
    om_node_set_input(node, 0, om_emit(site, "Slice", old->type, OM_IN(old, starts, ends)));
}

static void scan_graph(scan *self, const om_graph *graph) {
    for (om_node *node = graph->first; node; node = node->next) {
        const om_graph *inner;
        for (size_t i = 0; (inner = om_node_graph(node, i)); i++)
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
        else if (node->op == OM_OP_Pad && pads_by_size(node))
            self->pad = node;
        if (node->op == OM_OP_Reshape && self->pad)
            mend_crop(self, node);
    }
}

bool om_mend_sized_nodes(om_run *run, const om_infer *truth) {
    scan self = {.run = run, .dims = truth->dims};
    om_graphs bodies = om_model_bodies(truth->model);
    for (size_t i = 0; i < bodies.count; i++)
        scan_graph(&self, bodies.items[i]);
    if (!self.replaced.count)
        return false;
    om_drop_unused(truth->model, &self.replaced);
    return true;
}
