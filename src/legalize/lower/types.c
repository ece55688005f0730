// Element types that the target cannot compute in. Each group of such values moves to a type that
// it can, the carrier, while the model's inputs and outputs keep theirs.
#include "legalize/gaps.h"
#include "legalize/lower/lower.h"

enum {
    LARGEST_ROUNDED_WEIGHT = 1 << 16, // a larger one is read through a Cast
    LARGEST_WIDENED_WEIGHT = 1 << 24,
    FIRST_OPSET_WITH_MOD = 10,
};

typedef struct move {
    om_run *run;
    const om_linked *group;
    om_elem from, carrier;
    const om_map *outputs; // of the model
    om_map *retyped;
    om_map stand_ins; // for values that keep their type, by id
} move;

static om_type lacking_key(const om_run *run, om_type type) {
    return om_target_lacks_type(&run->options->target, type) ? type : 0;
}

static bool is_integer(om_elem elem) {
    return om_type_kind(elem) == OM_KIND_INTEGER;
}

static bool is_conversion(const om_node *node) {
    return node && (node->op == OM_OP_Cast || node->op == OM_OP_CastLike);
}

// Whether the type is only converted on its way into or out of the model.
static bool only_crosses_interface(const move *m) {
    for (size_t i = 0; i < m->group->nodes.count; i++) {
        const om_node *node = m->group->nodes.items[i];
        if (node->op == OM_OP_Constant && m->from == OM_DOUBLE)
            continue;
        if (!is_conversion(node))
            return false;
        const om_value *input = node->inputs[0];
        if (input->type == m->from && node->graph->owner && m->from != OM_DOUBLE)
            return false;
        if (input->type == m->from &&
            (m->from == OM_DOUBLE ? is_conversion(input->producer) : !om_is_model_input(input)))
            return false;
    }
    return true;
}

static bool lacks_operator(const om_run *run, const om_node *node) {
    static const om_type ANY_TYPES[OM_MAX_VARS];
    if (!node->schema)
        return true;
    om_gap gap = om_target_gap(&run->options->target,
                               (om_gap_query){node->schema, NULL, ANY_TYPES, NULL, 0});
    return gap.kind == OM_GAP_OPERATOR && !gap.is_unsure;
}

// An operator that the target lacks has been reported, and the types around it may go with it.
static bool is_reported_elsewhere(const move *m) {
    for (size_t i = 0; i < m->group->nodes.count; i++) {
        const om_node *node = m->group->nodes.items[i];
        if (node->op == OM_OP_QuantizeLinear || node->op == OM_OP_DequantizeLinear)
            return true;
        if (!node->callee && lacks_operator(m->run, node))
            return true;
    }
    return false;
}

static bool picks_pixels(const om_node *node) {
    return (node->op == OM_OP_Resize || node->op == OM_OP_Upsample) &&
           om_str_is(om_attr_string(node, "mode", "nearest"), "nearest");
}

static bool only_selects(const move *m) {
    for (size_t i = 0; i < m->group->nodes.count; i++) {
        const om_node *node = m->group->nodes.items[i];
        bool leaves = node->op == OM_OP_Cast && node->outputs[0]->type != m->from;
        if (!leaves && !picks_pixels(node) && node->op != OM_OP_Constant && !om_only_selects(node))
            return false;
    }
    return true;
}

// Float holds small integers exactly, and more operators take it; arithmetic needs an integer.
static om_elem choose_carrier(const move *m) {
    if (om_type_kind(m->from) == OM_KIND_FLOATING)
        return OM_FLOAT;
    if (!is_integer(m->from))
        return OM_UNKNOWN;
    if (om_elem_holds(OM_INT32, m->from))
        return only_selects(m) ? OM_FLOAT : OM_INT32;
    bool has_int64 = !om_target_has(&m->run->options->target, OM_LACKS_INT64);
    return m->from == OM_UINT32 && has_int64 ? OM_INT64 : OM_UNKNOWN;
}

static om_tensor *carried_tensor(const move *m, const om_tensor *tensor) {
    size_t most = m->from == OM_DOUBLE ? LARGEST_ROUNDED_WEIGHT : LARGEST_WIDENED_WEIGHT;
    return tensor ? om_tensor_cast(m->run->ctx, tensor, m->carrier, most) : NULL;
}

static bool takes_carrier(const move *m, const om_node *node, const om_value *value,
                          const om_formal *formal) {
    return !value || value->type != m->from || !formal ||
           om_type_set_has(node->schema->vars[formal->var].allowed, m->carrier);
}

static bool needs_wrapping(const move *m, const om_node *node) {
    if (!is_integer(m->carrier))
        return false;
    if (node->op == OM_OP_Cast)
        return !om_elem_holds(m->from, om_type_elem(node->inputs[0]->type));
    return node->op != OM_OP_Constant && node->op != OM_OP_ConstantOfShape && !node->has_graphs &&
           !node->callee && node->op != OM_OP_Clip && node->op != OM_OP_Mod &&
           !picks_pixels(node) && !om_only_selects(node);
}

static bool node_can_move(const move *m, const om_node *node) {
    if (node->callee)
        return true;
    const om_value *result = om_node_output(node, 0);
    if (result && result->type == m->from && needs_wrapping(m, node) &&
        om_graph_opset(node->graph, om_str_of("")) < FIRST_OPSET_WITH_MOD)
        return false;
    // Interpolation rounds its result to the type.
    if (node->op == OM_OP_Resize && is_integer(m->carrier) && !picks_pixels(node))
        return false;
    if (om_node_has_refs(node) &&
        (node->op == OM_OP_Cast || !node->input_count || node->op == OM_OP_ConstantOfShape ||
         om_node_attr(node, "dtype")))
        return false;
    for (uint32_t i = 0; i < node->input_count; i++)
        if (!takes_carrier(m, node, node->inputs[i], om_schema_input(node->schema, i)))
            return false;
    for (uint32_t i = 0; i < node->output_count; i++)
        if (!takes_carrier(m, node, node->outputs[i], om_schema_output(node->schema, i)))
            return false;
    return true;
}

static bool can_move(const move *m) {
    for (size_t i = 0; m->carrier && i < m->group->nodes.count; i++)
        if (!node_can_move(m, m->group->nodes.items[i]))
            return false;
    for (size_t i = 0; m->carrier && m->from != OM_DOUBLE && i < m->group->values.count; i++) {
        const om_tensor *tensor = om_value_tensor(m->group->values.items[i]);
        if (tensor && !carried_tensor(m, tensor))
            return false;
    }
    return m->carrier != OM_UNKNOWN;
}

// Some targets convert 8-bit integers only to and from floats.
static om_value *convert(const move *m, om_site site, om_value *value, om_elem to) {
    if (om_elem_about(m->from)->bits == 8)
        value = om_emit_cast(site, value, OM_FLOAT);
    return om_emit_cast(site, value, to);
}

// For a value that must keep its type, a converted copy right after its definition.
static om_value *stand_in_for(move *m, om_value *value) {
    om_value *copy = om_map_get_id(&m->stand_ins, value->id);
    if (!copy) {
        om_site site = value->producer ? om_after(value->producer)
                                       : (om_site){value->graph, value->graph->first, NULL};
        copy = convert(m, site, value, m->carrier);
        *om_map_slot_id(m->run->ctx, &m->stand_ins, value->id) = copy;
    }
    return copy;
}

static bool convert_stored_data(const move *m, om_value *value) {
    om_node *maker = value->producer;
    if (value->kind == OM_VALUE_INITIALIZER) {
        om_tensor *tensor = carried_tensor(m, value->initializer);
        if (tensor) {
            value->initializer = tensor;
            om_touch_graph(value->graph);
        }
        return tensor != NULL;
    }
    if (!maker || (maker->op != OM_OP_Constant && maker->op != OM_OP_ConstantOfShape))
        return true;
    const om_attr *attr = om_node_attr(maker, "value");
    om_tensor *tensor = attr && attr->kind == OM_ATTR_TENSOR ? carried_tensor(m, attr->t) : NULL;
    if (tensor)
        om_node_set_attr(maker, "value", OM_ATTR_TENSOR)->t = tensor;
    return tensor != NULL;
}

// Makes a result wrap around as it did in the narrow type.
static void wrap_result(const move *m, om_node *node, size_t index) {
    const om_elem_info *narrow = om_elem_about(m->from);
    double span = (double)((int64_t)1 << narrow->bits);
    om_site site = om_after(node);
    om_value *old = om_node_divert_output(node, index);
    om_value *x = node->outputs[index];
    om_value *half = narrow->is_signed ? om_emit_scalar(site, m->carrier, span / 2) : NULL;
    if (half)
        x = om_emit(site, "Add", m->carrier, OM_IN(x, half));
    x = om_emit(site, "Mod", m->carrier, OM_IN(x, om_emit_scalar(site, m->carrier, span)));
    om_adopt(old, half ? om_emit(site, "Sub", m->carrier, OM_IN(x, half)) : x);
}

static size_t output_index(const om_value *value) {
    size_t index = 0;
    while (value->producer->outputs[index] != value)
        index++;
    return index;
}

static void retype_value(move *m, om_value *value) {
    static const char *const TYPE_ATTRIBUTES[] = {"to", "dtype", "output_datatype"};
    bool returned = om_map_get_id(m->outputs, value->id);
    if (om_is_model_input(value) || (returned && !value->producer) ||
        !convert_stored_data(m, value))
        return;
    value->type = m->carrier;
    om_node *maker = value->producer;
    for (size_t i = 0; maker && !maker->callee && i < OM_COUNT(TYPE_ATTRIBUTES); i++)
        if (om_attr_int(maker, TYPE_ATTRIBUTES[i], 0) == m->from)
            om_node_set_attr(maker, TYPE_ATTRIBUTES[i], OM_ATTR_INT)->i = m->carrier;
    if (maker && needs_wrapping(m, maker))
        wrap_result(m, maker, output_index(value));
    if (!returned) {
        *om_map_slot_id(m->run->ctx, m->retyped, value->id) = value;
        return;
    }
    maker = value->producer;
    size_t index = output_index(value);
    om_node_divert_output(maker, index);
    *om_map_slot_id(m->run->ctx, &m->stand_ins, value->id) = maker->outputs[index];
    om_adopt(value, convert(m, om_after(maker), maker->outputs[index], m->from));
}

// A branch or a function may return a weight that was too large to convert.
static void redirect_outputs(move *m, om_graph *graph) {
    for (size_t i = 0; i < graph->outputs.count; i++) {
        om_decl *decl = graph->outputs.items[i];
        if (!decl->value || decl->value->type != m->from)
            continue;
        decl->value = stand_in_for(m, decl->value);
        *om_map_slot_id(m->run->ctx, m->retyped, decl->value->id) = decl->value;
        om_touch_decl(graph, decl);
    }
}

static void apply(move *m) {
    // Afterwards such a Cast could not be told from one that wraps around.
    for (size_t i = 0; i < m->group->nodes.count; i++) {
        om_node *node = m->group->nodes.items[i];
        if (node->op == OM_OP_Cast && node->inputs[0]->type == node->outputs[0]->type) {
            om_node_set_op(node, "Identity");
            om_node_remove_attr(node, "to");
            om_node_remove_attr(node, "saturate");
            om_node_remove_attr(node, "round_mode");
        }
    }
    for (size_t i = 0; i < m->group->values.count; i++)
        retype_value(m, m->group->values.items[i]);
    for (size_t i = 0; i < m->group->nodes.count; i++) {
        om_node *node = m->group->nodes.items[i];
        for (uint32_t k = 0; k < node->input_count; k++)
            if (node->inputs[k] && node->inputs[k]->type == m->from)
                om_node_set_input(node, k, stand_in_for(m, node->inputs[k]));
        for (size_t g = 0; node->has_graphs && om_node_graph(node, g); g++)
            redirect_outputs(m, om_node_graph(node, g));
        if (node->callee)
            redirect_outputs(m, node->callee->body);
    }
}

static bool move_group(move *m, om_fault *const *at_interface) {
    om_run *run = m->run;
    if (only_crosses_interface(m) || is_reported_elsewhere(m))
        return false;
    m->carrier = choose_carrier(m);
    bool possible = can_move(m);
    if (!possible && at_interface[m->from])
        return false;
    const om_value *first = m->group->values.items[0];
    const om_node *node = first->producer ? first->producer : m->group->nodes.items[0];
    om_fault *fault = om_fault_add(run, om_target_code(run, "type"), node, om_target_rejecter(run),
                                   "'%.*s' is %s, in which %s cannot compute", OM_S(first->name),
                                   om_type_name(run->ctx, m->from), run->options->target.title);
    fault->value = first;
    if (!possible) {
        fault->advice = "compute this part in float or int32";
        return false;
    }
    if (!om_fault_repair(run, fault, is_integer(m->from) ? OM_EXACT : OM_LOSSY,
                         "compute it, and what follows from it, in %s",
                         om_type_name(run->ctx, m->carrier)))
        return false;
    apply(m);
    return true;
}

// All inputs and outputs of one type share a fault.
static void check_interface(om_run *run, const om_decls *decls, const char *role,
                            om_fault **by_type) {
    for (size_t i = 0; i < decls->count; i++) {
        const om_value *value = decls->items[i]->value;
        om_elem elem = value ? om_type_elem(lacking_key(run, value->type)) : OM_UNKNOWN;
        if (!elem || (run->options->target.bindable_types >> elem & 1))
            continue;
        if (by_type[elem]) {
            om_fault_symptom(run, by_type[elem], value->producer, "so is the %s '%.*s'", role,
                             OM_S(value->name));
            continue;
        }
        by_type[elem] =
            om_fault_add(run, om_target_code(run, "type"), value->producer, om_target_rejecter(run),
                         "the %s '%.*s' is %s, a type that %s lacks", role, OM_S(value->name),
                         om_type_name(run->ctx, elem), run->options->target.title);
        by_type[elem]->value = value;
        by_type[elem]->advice = "export with float, int32 or bool inputs and outputs";
    }
}

bool om_lower_types(om_run *run) {
    om_fault *at_interface[OM_ELEM_COUNT] = {0};
    check_interface(run, &run->model->graph->inputs, "input", at_interface);
    check_interface(run, &run->model->graph->outputs, "output", at_interface);
    om_links groups = om_find_linked(run, lacking_key);
    om_map outputs = om_model_outputs(run);
    om_map retyped = {0};
    bool edited = false;
    for (size_t i = 0; i < groups.count; i++)
        edited |= move_group(&(move){.run = run,
                                     .group = groups.items[i],
                                     .from = om_type_elem(groups.items[i]->key),
                                     .outputs = &outputs,
                                     .retyped = &retyped},
                             at_interface);
    if (edited)
        om_tidy_declarations(run, &retyped);
    return edited;
}
