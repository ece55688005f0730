// A tensor that each round of a Loop appends to becomes a stacked result of that Loop.
#include "check/shapes.h"
#include "ir/shape.h"
#include "legalize/lower/lower.h"

static bool is_copy(const om_node *node) {
    return node && (node->op == OM_OP_Identity ||
                    (node->op == OM_OP_Cast && node->inputs[0]->type == node->outputs[0]->type));
}

bool om_is_only_extended(const om_uses *uses, const om_node *loop, size_t index) {
    const om_graph *body = om_attr_graph(loop, "body");
    const om_node *concat = body->outputs.items[index + 1]->value->producer;
    if (!concat || concat->graph != body || concat->op != OM_OP_Concat ||
        concat->input_count != 2 || om_node_has_refs(concat) || !om_has_fixed_trips(loop) ||
        !om_node_output(loop, index) || om_uses_of(uses, concat->outputs[0]).count != 1)
        return false;
    const om_value *head = concat->inputs[0];
    while (is_copy(head->producer) && om_uses_of(uses, head).count == 1)
        head = head->producer->inputs[0];
    if (head != body->inputs.items[index + 2]->value || om_uses_of(uses, head).count != 1)
        return false;
    const om_value *piece = concat->inputs[1];
    int rank = om_value_rank(piece);
    for (int axis = 0; axis < rank; axis++)
        if (om_value_dim(piece, axis) < 1)
            return false;
    return rank > 0;
}

void om_stack_extensions(om_run *run, om_node *loop, size_t index) {
    om_graph *body = om_attr_graph(loop, "body");
    om_node *concat = body->outputs.items[index + 1]->value->producer;
    om_value *piece = concat->inputs[1];
    int rank = om_value_rank(piece);
    int64_t along = om_attr_int(concat, "axis", 0), sizes[OM_MAX_SHAPE_RANK],
            order[OM_MAX_SHAPE_RANK + 1];
    along += along < 0 ? rank : 0;
    for (int axis = 0; axis <= rank; axis++)
        order[axis] = axis < along ? axis + 1 : axis == along ? 0 : axis;
    for (int axis = 0; axis < rank; axis++)
        sizes[axis] = axis == along ? -1 : om_value_dim(piece, axis);

    om_add_output(body, piece, loop);
    // Without it, a loop of no rounds could not tell the shape of its result.
    om_decl *decl = body->outputs.items[body->outputs.count - 1];
    decl->rank = rank;
    decl->dims = OM_ARRAY(run->ctx, om_decl_dim, (size_t)rank);
    for (int axis = 0; axis < rank; axis++)
        decl->dims[axis] = (om_decl_dim){.size = om_value_dim(piece, axis), .has_size = true};
    om_value *added = om_add_result(loop, piece->type);
    // The start is still carried, unchanged: before opset 11 a Loop must carry something.
    om_node_set_op(concat, "Identity");
    om_node_remove_attr(concat, "axis");
    om_drop_inputs_from(concat, 1);
    body->outputs.items[index + 1]->rank = -1;
    om_touch_decl(body, body->outputs.items[index + 1]);
    om_value *result = om_node_divert_output(loop, index), *start = loop->outputs[index];

    om_site site = om_after(loop);
    if (along) {
        added = om_emit(site, "Transpose", piece->type, OM_IN(added));
        om_node_set_ints(added->producer, "perm", order, (size_t)rank + 1);
    }
    added = om_emit(site, "Reshape", piece->type,
                    OM_IN(added, om_emit_ints(site, sizes, (size_t)rank)));
    om_value *joined = om_emit(site, "Concat", piece->type, OM_IN(start, added));
    om_node_set_attr(joined->producer, "axis", OM_ATTR_INT)->i = along;
    om_adopt(result, joined);
}
