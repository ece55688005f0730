// Brings one operator's operands to the types that they were meant to have.
#include "repair/types/visit.h"

static int main_var(const om_node *node) {
    int result = om_output_var(node, 0);
    for (uint32_t i = 0; result >= 0 && i < node->input_count; i++)
        if (om_input_var(node, i) == result)
            return result;
    return om_input_var(node, 0);
}

static bool has_role(const om_node *node, int var) {
    for (uint32_t i = 0; i < node->input_count; i++)
        if (om_input_var(node, i) == var && om_is_integer_role(node, i))
            return true;
    return node->schema->vars[var].allowed->tensors == 1U << OM_BOOL;
}

static void survey(om_visit *v) {
    const om_operand *operands = v->group.operands;
    v->written = om_type_elem(operands[0].value->meant->was);
    for (size_t i = 0; i < v->group.count; i++) {
        const om_value *value = operands[i].value;
        v->was_mixed |= value->meant->was != operands[0].value->meant->was;
        v->is_mixed |= value->type != operands[0].value->type;
        if (value->meant->cause && !v->from) {
            v->cause = value->meant->cause;
            v->from = value;
        } else if (!v->cause) {
            v->cause = value->meant->behind;
        }
    }
}

static void record_edits(const om_visit *v) {
    for (size_t i = 0; v->elem && i < v->group.count; i++) {
        const om_operand *operand = &v->group.operands[i];
        operand->value->meant->bypassed += operand->source != operand->value;
        if (i == 0 && v->reading.number != 0)
            om_cause_edit(v->engine, (om_type_edit){OM_EDIT_NUMBER, v->cause, v->node,
                                                    .elem = v->elem, .number = v->reading.number});
        else if (operand->source != operand->value || operand->value->type != v->elem)
            om_cause_edit(v->engine,
                          (om_type_edit){OM_EDIT_INPUT, v->cause, v->node, .value = operand->source,
                                         .index = operand->index, .elem = v->elem});
    }
    if (om_is_logical(v))
        om_cause_edit(v->engine, (om_type_edit){OM_EDIT_OPERATOR, v->cause, v->node,
                                                .op_type = om_logical_twin(v->node)});
}

// A size that is whole needs no trip through float.
static void skip_casts_of_sizes(om_group *group, om_elem forced) {
    for (size_t i = 0; i < group->count; i++) {
        om_value *source = om_cast_source(group->operands[i].value);
        om_kind kind = om_type_kind(source->type),
                cast = om_type_kind(group->operands[i].value->type);
        if (cast == OM_KIND_FLOATING && (kind == OM_KIND_INTEGER || forced != OM_INT64))
            group->operands[i].source = source;
    }
}

static void skip_exporters_casts(om_group *group) {
    skip_casts_of_sizes(group, OM_INT64);
    for (size_t i = 0; i < group->count; i++)
        if (om_literal_behind(group->operands[i].value))
            group->operands[i].source = om_literal_behind(group->operands[i].value);
}

// The exporter casts the operands of a / b to float, so a Div of integers was a // b or the like.
// The exception is 1 / x, which it also writes for rsqrt and reciprocal.
static void keep_division_whole(const om_visit *v) {
    om_node *node = v->node;
    if (node->op != OM_OP_Div || !om_exporter_would(v->engine, node, OM_TRUST_BELIEFS) ||
        v->was_mixed || !v->group.is_tainted || om_type_kind(v->written) != OM_KIND_INTEGER ||
        om_type_kind(v->elem) != OM_KIND_FLOATING || om_is_true_division(node) ||
        v->reading.habit || !node->outputs[0])
        return;
    double dividend;
    if (om_read_fill(v->engine->ctx, node->inputs[0], &dividend) && dividend == 1)
        return;
    static const char *const REPAIRS[] = {"truncate the quotient", "keep the quotient's fraction"};
    static const char *const SOURCES[] = {"a // b", "a / b"};
    if (om_ask(v->engine, v->cause, node, "quotient", REPAIRS, SOURCES) == 0)
        om_cause_edit(v->engine, (om_type_edit){OM_EDIT_TRUNCATE, v->cause, .node = node});
}

static om_cause *converters_fault(const om_visit *v) {
    om_cause *found = v->cause && v->cause->code == OM_CODE_HALF_CONVERSION ? v->cause : NULL;
    for (size_t i = 0; i < v->group.count; i++) {
        const om_value *value = v->group.operands[i].value;
        if (om_type_kind(value->type) != OM_KIND_FLOATING)
            return NULL;
        found = found ? found : om_blame_converter(v->engine, value);
    }
    return found;
}

static om_type resolve(om_visit *v) {
    om_engine *engine = v->engine;
    const om_value *result = om_node_output(v->node, 0);
    survey(v);
    if (result && result->meant->forced) {
        skip_casts_of_sizes(&v->group, result->meant->forced);
        v->cause = result->meant->size_cause;
    } else {
        om_skip_stale_casts(engine, &v->group, v->cause);
    }
    v->likeliest = om_likeliest_type(v);
    if (v->reading.habit && v->reading.habit->skips_casts)
        skip_exporters_casts(&v->group);
    int chosen = om_chosen(engine->run, om_place("type", v->node, NULL));
    v->elem = chosen ? (om_elem)chosen : v->likeliest;
    om_code code = om_own_code(v);
    if (code == OM_CODE_BOOL_ARITHMETIC && !chosen && !om_is_logical(v))
        code = OM_CODE_COUNT;
    if (code == OM_CODE_INTEGER_MATH && v->node->op == OM_OP_Div)
        v->node->outputs[0]->meant->left_detour = true;
    om_cause *converter = code == OM_CODE_MIXED_TYPES ? converters_fault(v) : NULL;
    if (converter) {
        v->cause = converter;
        code = OM_CODE_COUNT;
    } else if (code != OM_CODE_COUNT)
        v->cause = om_cause_at(engine, code, v->node, NULL);
    else if (!v->cause && result && (v->elem != v->written || v->is_mixed))
        v->cause = result->meant->size_cause;
    if (engine->is_final && v->cause) {
        if (code != OM_CODE_COUNT)
            om_describe_own(v, code);
        om_add_symptom(v);
        record_edits(v);
        keep_division_whole(v);
        if (v->elem && (code != OM_CODE_COUNT || v->is_mixed || v->reading.rival) &&
            !(result && result->meant->forced))
            om_offer_types(v);
    }
    return v->elem && v->cause ? v->elem : v->group.operands[0].value->type;
}

static bool was_other_operator(om_visit *v) {
    om_engine *engine = v->engine;
    om_node *node = v->node;
    om_scene scene = {
        .node = node, .group = &v->group, .elem = om_group_promotion(engine, &v->group)};
    const om_habit *habit = om_habit_at(engine, OM_ASK_OPERATOR, &scene);
    if (!habit)
        return false;
    survey(v);
    v->elem = scene.elem;
    bool is_own = !v->cause;
    if (is_own)
        v->cause = om_cause_at(engine, OM_CODE_OPERAND_TYPE, node, NULL);
    const char *repairs[] = {
        om_format(engine->ctx, "turn the %.*s into %s", OM_S(node->op_type), habit->op_type),
        om_format(engine->ctx, "keep the %.*s", OM_S(node->op_type))};
    const char *sources[] = {habit->program, habit->rival};
    bool keeps = om_chosen(engine->run, om_place("operator", node, NULL));
    if (!keeps || !is_own)
        om_ask(engine, v->cause, node, "operator", repairs, sources);
    if (keeps) {
        v->cause = is_own ? NULL : v->cause;
        return false;
    }
    if (is_own) {
        v->cause->rejected_by = OM_BY_BOTH;
        om_cause_describe(engine, v->cause, OM_INFERRED,
                          om_format(engine->ctx, "%.*s gets %s, but takes only bools",
                                    OM_S(node->op_type), om_type_name(engine->ctx, v->elem)),
                          repairs[0], NULL);
    }
    if (engine->is_final)
        record_edits(v);
    om_cause_edit(engine,
                  (om_type_edit){OM_EDIT_OPERATOR, v->cause, node, .op_type = habit->op_type});
    return true;
}

static bool all_tensors(const om_group *group) {
    for (size_t i = 0; i < group->count; i++)
        if (!om_type_is_tensor(group->operands[i].value->type))
            return false;
    return true;
}

static void settle_results(const om_visit *v, const om_binding *binding) {
    om_engine *engine = v->engine;
    for (uint32_t i = 0; i < v->node->output_count; i++) {
        om_value *result = v->node->outputs[i];
        om_type type = om_result_type(v->node, i, binding);
        if (result && result->meant->is_cut && om_type_kind(type) == OM_KIND_FLOATING) {
            om_cause_edit(engine, (om_type_edit){OM_EDIT_CUT, result->meant->size_cause, v->node,
                                                 .value = result, .elem = om_type_elem(type)});
            om_settle_value(engine, result, OM_INT64, result->meant->size_cause, NULL);
            // Its users must follow even where the file had it as int64, as after Sqrt.
            result->meant->cause = result->meant->size_cause;
        } else {
            om_settle_value(engine, result, v->cause ? type : 0, v->cause, v->from);
            // The detour's type may be the meant one, and the Cast back must still go.
            if (result && result->meant->left_detour)
                result->meant->cause = v->cause;
        }
    }
}

void om_walk_operator(om_engine *engine, om_node *node) {
    om_binding binding = {0};
    int main = main_var(node);
    om_visit first = {.engine = engine, .node = node};
    for (int var = 0; var < node->schema->var_count; var++) {
        om_visit v = {.engine = engine, .node = node, .group = om_group_of(engine, node, var)};
        if (!v.group.count)
            continue;
        if (!all_tensors(&v.group))
            binding.vars[var] = v.group.operands[0].value->type;
        else if (var == main && was_other_operator(&v))
            binding.vars[var] = binding.vars[node->schema->outputs[0].var] = v.elem;
        else if (has_role(node, var))
            binding.vars[var] = om_meet_role(engine, node, var, &v.cause);
        else if (var == main || v.group.count > 1)
            binding.vars[var] = resolve(&v);
        else
            binding.vars[var] = node->op == OM_OP_Pow || node->op == OM_OP_CastLike
                                    ? v.group.operands[0].value->type
                                    : om_meet_role(engine, node, var, &v.cause);
        if (!v.cause && var != main)
            survey(&v);
        if (v.cause && (var == main || !first.cause))
            first = v;
    }
    settle_results(&first, &binding);
}
