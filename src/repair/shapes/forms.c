// Flaws where it is plain what the node means, and only its form is at fault.
#include "repair/shapes/pass.h"

#include "check/shapes.h"
#include "ops/build.h"

// Writers take for granted that these operands broadcast: TensorFlow's bounds of a clip do, and so
// does a bias that is added by hand.
static bool spell_out_broadcast(om_run *run, om_fault *fault, om_node *node) {
    om_site site = om_before(node);
    om_value *x = om_node_input(node, 0), *last = om_node_input(node, 2);
    if (node->op == OM_OP_Clip && node->input_count > 1 &&
        om_fault_repair(run, fault, OM_INFERRED, "write it as Max and Min")) {
        x = node->inputs[1] ? om_emit(site, "Max", x->type, OM_IN(x, node->inputs[1])) : x;
        om_node_replace(node, last ? om_emit(site, "Min", x->type, OM_IN(x, last)) : x);
        return true;
    }
    int64_t channels = node->op == OM_OP_Conv ? om_value_dim(node->inputs[1], 0) : -1;
    if (channels < 2 || !last || om_value_rank(last) != 1 || om_value_dim(last, 0) != 1 ||
        om_graph_opset(node->graph, node->domain) < 8 ||
        !om_fault_repair(run, fault, OM_INFERRED, "give every channel that one bias"))
        return false;
    om_value *sizes = om_emit_ints(site, &channels, 1);
    om_node_set_input(node, 2, om_emit(site, "Expand", last->type, OM_IN(last, sizes)));
    return true;
}

static bool state_length_of_sizes(om_run *run, om_fault *fault, const om_flaw *flaw) {
    om_node *node = (om_node *)flaw->node;
    om_value *sizes = om_node_input(node, 3);
    const om_attr *axes = om_node_attr(node, "axes");
    int64_t length = axes ? (int64_t)axes->count : om_value_rank(node->inputs[0]);
    int64_t known = sizes ? om_value_dim(sizes, 0) : 0;
    if ((flaw->fails & OM_FAILS_RUN) || !sizes || length < 1 || (known >= 0 && known != length) ||
        om_node_has_refs(node) ||
        !om_fault_repair(run, fault, OM_EXACT, "reshape the list to its length"))
        return false;
    om_site site = om_before(node);
    om_value *shape = om_emit_ints(site, &length, 1);
    om_node_set_input(node, 3, om_emit(site, "Reshape", sizes->type, OM_IN(sizes, shape)));
    return true;
}

// tf2onnx multiplies the -1 of an open batch as it would a size.
static bool open_negative_size(om_run *run, om_fault *fault, om_node *node) {
    const om_value *target = om_node_input(node, 1);
    const om_shape *list = target ? target->shape : NULL;
    int64_t sizes[OM_MAX_FOLDED], stated = 0;
    int negatives = 0;
    for (int i = 0; list && list->data && i < list->count; i++) {
        if (!om_dim_fixed(list->data[i]))
            return false;
        sizes[i] = list->data[i]->number;
        if (sizes[i] < 0) {
            negatives++;
            stated = sizes[i];
            sizes[i] = -1;
        }
    }
    if (negatives != 1 || stated == -1 || node->graph->function ||
        !om_fault_repair(run, fault, OM_INFERRED, "write -1 for that size"))
        return false;
    om_node_set_input(node, 1, om_emit_ints(om_before(node), sizes, (size_t)list->count));
    return true;
}

// JAX means a size of 0 by a 0, where ONNX copies the input's size.
static bool allow_zero(om_run *run, om_fault *fault, om_node *node) {
    const om_value *target = om_node_input(node, 1);
    const om_shape *list = target ? target->shape : NULL;
    bool is_empty = false, asks_for_none = false;
    for (int i = 0; i < om_value_rank(node->inputs[0]); i++)
        is_empty |= om_value_dim(node->inputs[0], i) == 0;
    for (int i = 0; list && list->data && i < list->count; i++) {
        if (!list->data[i] || list->data[i]->least < 0)
            return false;
        asks_for_none |= om_dim_is(list->data[i], 0);
    }
    if (!is_empty || !asks_for_none || node->schema->since < 14 || node->graph->function ||
        om_attr_int(node, "allowzero", 0) ||
        !om_fault_repair(run, fault, OM_INFERRED, "set allowzero, so that the 0 is a size"))
        return false;
    om_node_set_attr(node, "allowzero", OM_ATTR_INT)->i = 1;
    return true;
}

bool om_repair_form(om_run *run, om_fault *fault, const om_flaw *flaw) {
    om_node *node = (om_node *)flaw->node;
    switch (node->op) {
    case OM_OP_Reshape:
        return open_negative_size(run, fault, node) || allow_zero(run, fault, node);
    case OM_OP_Resize:
        return state_length_of_sizes(run, fault, flaw);
    default:
        return spell_out_broadcast(run, fault, node);
    }
}
