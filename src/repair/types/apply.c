// Makes the edits that the causes call for.
#include "repair/types/engine.h"

#include "check/shapes.h"
#include "legalize/legalizer.h"

// A larger constant is a weight, and gets a Cast rather than a copy.
enum { LARGEST_COPY = 1024 };

// The value as `elem`: one Cast, or one new constant, for each value and type.
static om_value *convert(om_engine *engine, om_value *value, om_elem elem, const om_node *user) {
    if (value->type == elem)
        return value;
    void **known =
        om_map_slot_id(engine->ctx, &engine->conversions, (uint64_t)value->id << 8 | elem);
    if (*known)
        return *known;
    // Right after its definition, every user can see it.
    om_site site = value->producer ? om_after(value->producer)
                                   : (om_site){value->graph, value->graph->first, NULL};
    if (user)
        site.origin = user->source.len ? user : user->origin;
    const om_tensor *tensor = om_value_tensor(value);
    om_tensor *copy = tensor ? om_tensor_cast(engine->ctx, tensor, elem, LARGEST_COPY) : NULL;
    om_value *converted = *known =
        copy ? om_emit_tensor(site, copy) : om_emit_cast(site, value, elem);
    converted->shape = value->shape;
    // A retyped Constant keeps its doc_string, metadata and unknown fields.
    if (copy && value->producer && converted->producer->op == OM_OP_Constant)
        converted->producer->source = value->producer->source;
    return converted;
}

static void replace_input(om_engine *engine, om_node *node, size_t index, om_value *value) {
    OM_PUSH(engine->ctx, engine->maybe_unused, node->inputs[index]);
    om_node_set_input(node, index, value);
}

// A subgraph's outputs must be its own, and are known by position.
static void convert_output(const om_type_edit *edit) {
    om_decl *decl = edit->graph->outputs.items[edit->index];
    om_site end = {edit->graph, NULL, edit->cause->node};
    decl->value = om_emit_cast(end, edit->value, edit->elem);
    decl->name = decl->value->name;
    if (decl->has_type)
        decl->type = edit->elem;
    om_touch_decl(edit->graph, decl);
    om_touch_graph(edit->graph);
}

static void cut(const om_type_edit *edit) {
    om_value *whole = om_node_divert_output(edit->node, 0), *fraction = edit->node->outputs[0];
    fraction->type = edit->elem;
    om_adopt(whole, om_emit_cast(om_after(edit->node), fraction, OM_INT64));
}

// Compress takes a 1-d mask; one of higher rank selects from that many axes at once.
static void select_by_mask(om_node *node) {
    om_value *mask = node->inputs[1];
    int64_t axis = om_attr_int(node, "axis", 0);
    om_site site = om_before(node);
    if (om_value_rank(mask) > 1 && axis == 0) {
        om_value *places = om_emit(site, "NonZero", OM_INT64, OM_IN(mask));
        om_value *rows = om_emit(site, "Transpose", OM_INT64, OM_IN(places));
        om_node_replace(
            node, om_emit(site, "GatherND", node->inputs[0]->type, OM_IN(node->inputs[0], rows)));
        return;
    }
    om_node_set_op(node, "Compress");
    om_node_set_attr(node, "axis", OM_ATTR_INT)->i = axis;
}

// Max, Min and Sum take any number of operands, And and Or just two.
static void change_operator(om_node *node, const char *op_type) {
    if (node->op == OM_OP_Gather) {
        select_by_mask(node);
        return;
    }
    om_value *left = node->inputs[0], *last = node->inputs[node->input_count - 1];
    for (uint32_t i = 1; i + 1 < node->input_count; i++)
        left = om_emit(om_before(node), op_type, left->type, OM_IN(left, node->inputs[i]));
    om_node_set_op(node, op_type);
    om_node_set_input(node, 0, left);
    om_node_set_input(node, 1, last);
    node->input_count = 2;
}

static void retype_empty(om_engine *engine, om_node *node, om_elem elem) {
    const om_attr *old = om_node_attr(node, "type");
    if (node->op == OM_OP_SequenceEmpty) {
        om_node_set_attr(node, "dtype", OM_ATTR_INT)->i = elem;
    } else if (old && old->kind == OM_ATTR_TYPE && old->type) {
        om_decl *type = om_copy(engine->ctx, old->type, 1, sizeof *type);
        type->type = om_type_with_elem(type->type, elem);
        type->edited = true;
        om_node_set_attr(node, "type", OM_ATTR_TYPE)->type = type;
    }
}

static void truncate_quotient(om_node *node) {
    om_value *result = om_node_divert_output(node, 0);
    om_site site = om_after(node);
    om_value *whole = om_emit_cast(site, node->outputs[0], OM_INT64);
    om_adopt(result, om_emit_cast(site, whole, om_type_elem(result->type)));
}

static void declare(om_graph *graph, om_decl *decl) {
    decl->type = decl->value->type;
    decl->has_type = decl->type != 0;
    om_touch_decl(graph, decl);
}

// The output keeps its name, so the value that had it takes another.
static void set_interface(om_engine *engine, const om_type_edit *edit) {
    om_decl *decl = edit->decl;
    om_value *inner = decl->value;
    om_str name = inner->name;
    if (om_type_elem(inner->type) != edit->elem) {
        om_value_rename(inner, om_fresh_name(engine->run->model, name));
        om_value *outer =
            om_emit_cast((om_site){edit->graph, NULL, inner->producer}, inner, edit->elem);
        om_value_rename(outer, name);
        om_use_list uses = om_uses_of(engine->uses, inner);
        for (size_t i = 0; i < uses.count; i++)
            if (!uses.items[i].node && uses.items[i].graph == edit->graph)
                edit->graph->outputs.items[uses.items[i].index]->value = outer;
    }
    if (decl->type && decl->type != decl->value->type)
        OM_PUSH(engine->ctx, engine->run->changed_outputs,
                ((om_type_change){name, decl->type, decl->value->type}));
    declare(edit->graph, decl);
}

static void apply(om_engine *engine, const om_type_edit *edit) {
    om_node *node = edit->node;
    switch (edit->kind) {
    case OM_EDIT_INPUT:
        replace_input(engine, node, edit->index, convert(engine, edit->value, edit->elem, node));
        break;
    case OM_EDIT_NUMBER:
        replace_input(engine, node, edit->index,
                      om_emit_scalar(om_before(node), edit->elem, edit->number));
        break;
    case OM_EDIT_OUTPUT:
        convert_output(edit);
        break;
    case OM_EDIT_CUT:
        cut(edit);
        break;
    case OM_EDIT_TRUNCATE:
        truncate_quotient(node);
        break;
    case OM_EDIT_DECLARE:
        declare(edit->graph, edit->decl);
        break;
    case OM_EDIT_INTERFACE:
        set_interface(engine, edit);
        break;
    case OM_EDIT_OPERATOR:
        change_operator(node, edit->op_type);
        break;
    case OM_EDIT_DROP_CAST:
        om_node_set_op(node, "Identity");
        node->attr_count = 0;
        replace_input(engine, node, 0, convert(engine, edit->value, edit->elem, node));
        break;
    case OM_EDIT_EMPTY:
        retype_empty(engine, node, edit->elem);
        break;
    }
}

void om_apply_edits(om_engine *engine) {
    // Operators change last: their inputs are addressed by the positions that they had.
    for (int late = 0; late < 2; late++)
        for (size_t i = 0; i < engine->edits.count; i++) {
            const om_type_edit *edit = &engine->edits.items[i];
            if (edit->cause->fault->fixed && (edit->kind == OM_EDIT_OPERATOR) == late)
                apply(engine, edit);
        }
    om_drop_unused(engine->run->model, &engine->maybe_unused);
}
