// Whether a node has a fault of its own, and the words for it.
#include "repair/types/visit.h"

// "int64 and float", from the file's types or the meant ones.
static const char *list_types(const om_visit *v, bool as_written) {
    om_text text = {.ctx = v->engine->ctx};
    uint64_t seen = 0;
    om_elem elems[OM_ELEM_COUNT];
    size_t count = 0;
    for (size_t i = 0; i < v->group.count && count < OM_ELEM_COUNT; i++) {
        const om_operand *operand = &v->group.operands[i];
        om_elem elem =
            om_type_elem(as_written ? operand->value->meant->was : operand->source->type);
        if (!(seen >> (elem & 63) & 1))
            elems[count++] = elem;
        seen |= (uint64_t)1 << (elem & 63);
    }
    for (size_t i = 0; i < count; i++)
        om_text_printf(&text, "%s%s",
                       i == 0          ? ""
                       : i + 1 < count ? ", "
                                       : " and ",
                       om_type_name(text.ctx, elems[i]));
    return om_text_cstr(&text);
}

const char *om_conversions_text(const om_visit *v, om_elem elem) {
    enum { NAMED = 3 };
    om_text text = {.ctx = v->engine->ctx};
    size_t count = 0;
    for (size_t i = 0; i < v->group.count; i++) {
        const om_value *source = v->group.operands[i].source;
        if (source->type != elem && count++ < NAMED)
            om_text_printf(&text, "%s%s", count > 1 ? " and " : "convert ",
                           om_value_phrase(text.ctx, source));
    }
    if (count > NAMED)
        om_text_printf(&text, " and %zu more", count - NAMED);
    om_text_printf(&text, count ? " to %s" : "compute it in %s", om_type_name(text.ctx, elem));
    return om_text_cstr(&text);
}

// A constant beside a value whose type was in doubt is no fault of its own.
static bool only_constants_differ(const om_visit *v) {
    for (size_t i = 0; i < v->group.count; i++) {
        const om_value *value = v->group.operands[i].value;
        if (value->type != v->elem && !om_value_tensor(value))
            return false;
    }
    return om_exporter_would(v->engine, v->node, OM_TRUST_BELIEFS);
}

om_code om_own_code(const om_visit *v) {
    const om_value *result = om_node_output(v->node, 0);
    if (result && result->meant->forced)
        return OM_CODE_COUNT;
    if (v->reading.habit && v->reading.habit->fault)
        return OM_CODE_NARROWING_CAST;
    if (v->was_mixed && v->is_mixed && !(v->cause && only_constants_differ(v)))
        return OM_CODE_MIXED_TYPES;
    if (v->cause)
        return OM_CODE_COUNT;
    if (v->likeliest == OM_BOOL && om_logical_twin(v->node))
        return OM_CODE_BOOL_ARITHMETIC;
    if (v->elem == v->written)
        return OM_CODE_COUNT;
    if (om_node_is(v->node, OM_ACCUMULATES) ||
        (v->reading.habit && om_node_is(v->node, OM_ONE_TYPE)))
        return OM_CODE_NARROW_SUM;
    bool gives_floats = v->reading.habit && om_type_kind(v->elem) == OM_KIND_FLOATING;
    return gives_floats || om_node_is(v->node, OM_FLOAT_MATH) || v->node->op == OM_OP_Div
               ? OM_CODE_INTEGER_MATH
               : OM_CODE_MIXED_TYPES;
}

// Without a rule of promotion behind it, cutting an operand down to another's type is a guess.
static bool narrows_without_rule(const om_visit *v) {
    for (size_t i = 0; i < v->group.count && !om_exporter_would(v->engine, v->node, OM_PROMOTE);
         i++) {
        const om_value *value = v->group.operands[i].source;
        if (om_type_kind(v->elem) != OM_KIND_FLOATING &&
            !om_elem_holds(v->elem, om_type_elem(value->type)) &&
            !om_constant_fits(v->engine->ctx, value, v->elem))
            return true;
    }
    return false;
}

// The path of a node's own fault starts at the operand that has to change.
static void start_path(const om_visit *v) {
    for (size_t i = 0; i < v->group.count && !v->cause->path.count; i++) {
        const om_value *value = v->group.operands[i].source;
        if (value->type != v->elem && value->producer && !om_value_tensor(value)) {
            OM_PUSH(v->engine->ctx, v->cause->path, value->producer);
            OM_PUSH(v->engine->ctx, v->cause->path, v->node);
        }
    }
}

void om_describe_own(const om_visit *v, om_code code) {
    om_engine *engine = v->engine;
    om_ctx *ctx = engine->ctx;
    const char *op = om_cstr(ctx, v->node->op_type), *types = list_types(v, false);
    const char *repair = v->elem ? om_conversions_text(v, v->elem) : NULL;
    const om_habit *habit = v->reading.habit;
    start_path(v);
    if (habit && habit->doubt)
        v->cause->doubt = habit->doubt;
    if (habit && habit->fault) {
        if (v->reading.number != 0)
            repair =
                om_format(ctx, "restore %g, which the node's metadata quotes", v->reading.number);
        om_cause_describe(engine, v->cause, OM_INFERRED, habit->fault,
                          habit->is_lost ? NULL : repair,
                          om_advise_cast(engine, "the other operand", v->elem));
    } else if (code == OM_CODE_BOOL_ARITHMETIC) {
        const char *logical = om_logical_twin(v->node);
        om_cause_describe(engine, v->cause, om_is_logical(v) ? OM_EXACT : OM_INFERRED,
                          om_format(ctx, "%s gets bool, which it does not take", op),
                          om_is_logical(v) ? om_format(ctx, "replace %s by %s", op, logical)
                                           : repair,
                          logical[0] == 'O' ? "write a | b" : "write a & b");
    } else if (code == OM_CODE_INTEGER_MATH) {
        om_cause_describe(
            engine, v->cause, OM_INFERRED,
            habit ? om_format(ctx, "%s gets %s, but %s gives floats", op, types, habit->program)
                  : om_format(ctx, "%s gets %s, but takes only floats", op, types),
            om_format(ctx, "%s, and keep the result %s", repair, om_type_name(ctx, v->elem)),
            om_advise_cast(engine, "the operand", v->elem));
    } else if (code == OM_CODE_NARROW_SUM) {
        om_cause_describe(
            engine, v->cause, OM_INFERRED,
            om_format(ctx, "%s gets %s, which cannot hold its result", op, types),
            om_format(ctx, "%s, and keep the result %s", repair, om_type_name(ctx, v->elem)),
            om_advise_cast(engine, "the operand", v->elem));
    } else {
        if (v->elem && narrows_without_rule(v))
            v->cause->doubt = "this cuts an operand down to the type that the node must have";
        om_cause_describe(
            engine, v->cause, OM_INFERRED,
            v->is_mixed ? om_format(ctx, "%s mixes %s, but needs one type", op, types)
                        : om_format(ctx, "%s computes in %s, but the program did in %s", op, types,
                                    om_type_name(ctx, v->elem)),
            repair,
            om_is_converted(v->node) ? NULL : om_advise_cast(engine, "the operands", OM_UNKNOWN));
    }
}

void om_add_symptom(const om_visit *v) {
    om_ctx *ctx = v->engine->ctx;
    const om_type_set *allowed = v->node->schema->vars[v->group.var].allowed;
    if (v->was_mixed)
        om_cause_symptom(
            v->engine, v->cause, v->node, OM_BY_BOTH,
            om_format(ctx, "%s mixes %s", om_node_label(v->node), list_types(v, true)));
    else if (!om_group_runs(v->engine, &v->group, v->written) &&
             (v->elem != v->written || om_is_logical(v)))
        om_cause_symptom(v->engine, v->cause, v->node,
                         om_type_set_has(allowed, v->written) ? OM_BY_ORT : OM_BY_BOTH,
                         om_format(ctx, "%s does not take %s", om_node_label(v->node),
                                   om_type_name(ctx, v->written)));
}
