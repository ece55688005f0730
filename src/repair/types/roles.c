// Operands whose type is set by their role: shapes, indices, conditions, scales.
#include "repair/types/engine.h"

static const uint64_t INDEX_TYPES = 1U << OM_INT32 | 1U << OM_INT64;

static bool gives_var(const om_node *node, int var) {
    for (size_t i = 0; i < node->schema->output_count; i++)
        if (node->schema->outputs[i].var == var)
            return true;
    return false;
}

bool om_is_integer_role(const om_node *node, size_t index) {
    int var = node->schema ? om_input_var(node, index) : -1;
    if (var < 0)
        return false;
    uint64_t allowed = node->schema->vars[var].allowed->tensors;
    bool is_fixed = allowed == 1U << OM_INT64 || allowed == 1U << OM_INT32;
    return allowed && !(allowed & ~INDEX_TYPES) && (is_fixed || !gives_var(node, var));
}

static om_elem nearest_allowed(const om_type_set *allowed, om_elem elem) {
    static const om_elem ORDER[] = {OM_INT64, OM_INT32, OM_FLOAT, OM_DOUBLE, OM_BOOL, OM_FLOAT16};
    if (om_type_kind(elem) == OM_KIND_OTHER)
        return OM_UNKNOWN;
    if (om_type_set_has(allowed, elem))
        return elem;
    for (size_t i = 0; i < OM_COUNT(ORDER); i++)
        if (om_type_set_has(allowed, ORDER[i]) && om_type_kind(ORDER[i]) == om_type_kind(elem))
            return ORDER[i];
    for (size_t i = 0; i < OM_COUNT(ORDER); i++)
        if (om_type_set_has(allowed, ORDER[i]))
            return ORDER[i];
    return OM_UNKNOWN;
}

// What else the operand could have meant, or NULL.
static const char *doubt_about(const om_node *node, const om_value *value, om_elem wanted) {
    if (node->op == OM_OP_And || node->op == OM_OP_Or || node->op == OM_OP_Xor)
        return om_type_kind(value->type) == OM_KIND_INTEGER
                   ? "this takes each number as true or false; the program may have meant its bits"
                   : NULL;
    return value->type == OM_BOOL && om_type_kind(wanted) == OM_KIND_INTEGER
               ? "this takes the bools as 0 and 1; the program may have meant a mask"
               : NULL;
}

static om_grade grade_of(om_engine *engine, const om_value *value, om_elem wanted) {
    om_elem elem = om_type_elem(value->type);
    if (om_elem_holds(wanted, elem) || om_constant_fits(engine->ctx, value, wanted))
        return OM_EXACT;
    if (om_type_kind(elem) == OM_KIND_FLOATING && om_type_kind(wanted) == OM_KIND_FLOATING)
        return OM_LOSSY;
    return OM_INFERRED;
}

static void describe(om_engine *engine, om_cause *cause, const om_node *node, uint32_t index,
                     om_elem wanted) {
    om_ctx *ctx = engine->ctx;
    const om_value *value = node->inputs[index];
    const char *name = om_type_name(ctx, wanted);
    if (!cause->doubt)
        cause->doubt = doubt_about(node, value, wanted);
    om_cause_describe(
        engine, cause, grade_of(engine, value, wanted),
        om_format(ctx, "%s is %s, but must be %s", om_operand_phrase(ctx, node, index),
                  om_type_name(ctx, value->type), name),
        om_format(ctx, "convert %s to %s for this use", om_value_phrase(ctx, value), name),
        om_is_converted(node) ? NULL : om_advise_cast(engine, "it", wanted));
}

static bool is_mask(const om_node *node, uint32_t index) {
    return node->op == OM_OP_Gather && index == 1 && node->inputs[1]->type == OM_BOOL;
}

static om_cause *select_by_mask(om_engine *engine, om_node *node) {
    om_cause *cause = om_cause_at(engine, OM_CODE_MASK_INDEX, node, NULL);
    const om_meant *mask = node->inputs[1]->meant;
    bool can_compress = om_graph_opset(node->graph, om_str_of("")) >= 9 &&
                        mask->strength == OM_TENSOR && !om_node_has_refs(node);
    cause->rejected_by = OM_BY_BOTH;
    om_cause_describe(engine, cause, OM_INFERRED, "Gather's indices are a bool mask",
                      can_compress ? "select the rows where it is true, with Compress" : NULL,
                      "index with the positions where the mask is true");
    om_cause_edit(engine, (om_type_edit){OM_EDIT_OPERATOR, cause, node, .op_type = "Compress"});
    return cause;
}

static om_cause *meet(om_engine *engine, om_node *node, uint32_t index, om_elem wanted,
                      bool mixed) {
    om_value *value = node->inputs[index];
    const om_meant *meant = value->meant;
    const om_type_set *allowed = node->schema->vars[om_input_var(node, index)].allowed;
    bool was_refused = !om_type_set_has(allowed, meant->was) || (mixed && meant->was != wanted);
    bool is_size = om_is_integer_role(node, index) && om_type_kind(value->type) == OM_KIND_FLOATING;
    om_cause *cause = is_size && meant->size_cause ? meant->size_cause : meant->cause;
    if (value->type == wanted && (!cause || !was_refused))
        return cause;
    if (!cause || (was_refused && value->type != wanted && !is_size)) {
        // Converters break many uses of one constant at once.
        cause = om_value_tensor(value)
                    ? om_cause_at(engine, OM_CODE_OPERAND_TYPE, value->producer, value)
                    : om_cause_at(engine, OM_CODE_OPERAND_TYPE, node, NULL);
        if (!cause->is_live)
            cause->node = node;
        if (engine->is_final)
            describe(engine, cause, node, index, wanted);
    }
    // A list of sizes has shown the fault already, where its parts were joined.
    if (engine->is_final && was_refused && !(meant->forced && cause->symptoms.count))
        om_cause_symptom(
            engine, cause, node, OM_BY_BOTH,
            om_format(engine->ctx, "%s gets %s as %s", om_node_label(node),
                      om_type_name(engine->ctx, meant->was),
                      om_operand_phrase(engine->ctx, node, index) + node->op_type.len + 3));
    if (value->type != wanted)
        om_cause_edit(engine, (om_type_edit){OM_EDIT_INPUT, cause, node, .value = value,
                                             .index = index, .elem = wanted});
    return cause;
}

om_type om_meet_role(om_engine *engine, om_node *node, int var, om_cause **cause) {
    const om_type_set *allowed = node->schema->vars[var].allowed;
    om_type first = 0;
    om_elem wanted = OM_UNKNOWN;
    bool mixed = false;
    for (uint32_t i = 0; i < node->input_count; i++) {
        if (om_input_var(node, i) != var || !node->inputs[i]->type)
            continue;
        const om_value *value = node->inputs[i];
        om_elem nearest = nearest_allowed(allowed, om_type_elem(value->type));
        if (!nearest || !om_type_is_tensor(value->type))
            return value->type;
        mixed |= first && value->meant->was != first;
        first = first ? first : value->meant->was;
        wanted = wanted ? nearest_allowed(allowed, om_promote(wanted, nearest)) : nearest;
    }
    for (uint32_t i = 0; wanted && i < node->input_count; i++) {
        if (om_input_var(node, i) != var || !node->inputs[i]->type)
            continue;
        om_cause *own =
            is_mask(node, i) ? select_by_mask(engine, node) : meet(engine, node, i, wanted, mixed);
        if (cause && own)
            *cause = own;
    }
    return wanted;
}
