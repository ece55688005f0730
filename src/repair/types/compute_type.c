// The type that a node most likely computed in, and its rivals.
#include "repair/types/visit.h"

#include <math.h>

const char *om_logical_twin(const om_node *node) {
    static const char *const LOGICAL[OM_OP_COUNT] = {
        [OM_OP_Add] = "Or",  [OM_OP_Sum] = "Or",  [OM_OP_Max] = "Or",
        [OM_OP_Mul] = "And", [OM_OP_Min] = "And",
    };

    return LOGICAL[node->op];
}

bool om_is_logical(const om_visit *v) {
    return v->elem == OM_BOOL && om_logical_twin(v->node) &&
           !om_group_runs(v->engine, &v->group, OM_BOOL);
}

// Where a declaration says what the producer meant the result to be.
static om_elem declared_elem(const om_visit *v) {
    const om_engine *engine = v->engine;
    const om_value *result = om_node_output(v->node, 0);
    if (!result || om_output_var(v->node, 0) != v->group.var ||
        om_exporter_would(engine, v->node, OM_TRUST_BELIEFS) ||
        !om_type_is_tensor(result->meant->declared))
        return OM_UNKNOWN;
    om_elem declared = om_type_elem(result->meant->declared);
    if (om_exporter_would(engine, v->node, OM_DECLARE_RESULTS))
        return v->group.is_tainted && declared == v->written && !v->was_mixed ? OM_UNKNOWN
                                                                              : declared;
    bool is_operand = false, loses = false;
    for (size_t i = 0; i < v->group.count; i++) {
        const om_value *value = v->group.operands[i].source;
        is_operand |= value->type == declared;
        loses |= !om_elem_holds(declared, om_type_elem(value->type)) &&
                 !om_constant_fits(engine->ctx, value, declared);
    }
    // A converter meant the heavy operators to run in its type, and their weights have it.
    bool is_converted = om_is_converted(v->node) && om_node_is(v->node, OM_ONE_TYPE);
    return v->is_mixed && (is_converted ? is_operand : !loses) ? declared : OM_UNKNOWN;
}

om_elem om_likeliest_type(om_visit *v) {
    om_engine *engine = v->engine;
    const om_node *node = v->node;
    const om_value *result = om_node_output(node, 0);
    om_elem first = om_type_elem(v->group.operands[0].source->type);
    om_elem elem = om_group_promotion(engine, &v->group);
    if (result && result->meant->forced)
        return result->meant->forced;
    if (!elem)
        return OM_UNKNOWN;
    if (om_node_is(node, OM_ASSIGNS))
        return first;
    if (node->op == OM_OP_Pow && om_exporter_would(engine, node, OM_PROMOTE) &&
        om_input_var(node, 1) != v->group.var &&
        om_type_kind(node->inputs[1]->type) > om_type_kind(elem))
        elem = node->inputs[1]->meant->strength == OM_NUMBER && node->inputs[1]->type == OM_DOUBLE
                   ? OM_FLOAT
                   : om_type_elem(node->inputs[1]->type);
    // A zero point follows its tensor: int8 and uint8 do not meet in int16 there.
    const om_type_set *allowed = node->schema->vars[v->group.var].allowed;
    if (!om_type_set_has(allowed, OM_FLOAT) && !om_node_is(node, ~0U) &&
        om_type_set_has(allowed, first))
        return first;
    om_elem declared = declared_elem(v);
    v->reading = om_reading_of(engine, &v->group, declared ? declared : elem, v->cause);
    return v->reading.elem;
}

static void offer_type(const om_visit *v, om_elem elem, bool listed, int unlikeliness,
                       const char *source) {
    if (!om_wants_alternative(v->engine, listed))
        return;
    om_choice choice = {om_place("type", v->node, NULL), elem == v->likeliest ? 0 : (int)elem};
    if (!source)
        source = om_format(v->engine->ctx, "a program that computes %.*s in %s",
                           OM_S(v->node->op_type), om_type_name(v->engine->ctx, elem));
    om_cause_offer(v->engine, v->cause,
                   (om_alternative){choice, .node = v->node, .repair = om_conversions_text(v, elem),
                                    .source = source, .unlikeliness = unlikeliness,
                                    .listed = listed});
}

// No program turned -inf, or a number too large for them, into integers.
static bool would_overflow(const om_visit *v, om_elem elem) {
    for (size_t i = 0; i < v->group.count && om_type_kind(elem) == OM_KIND_INTEGER; i++) {
        double number;
        const om_value *source = v->group.operands[i].source;
        if (om_type_kind(source->type) == OM_KIND_FLOATING &&
            om_read_fill(v->engine->ctx, source, &number) &&
            !(fabs(number) < ldexp(1, om_elem_about(elem)->digits)))
            return true;
    }
    return false;
}

void om_offer_types(const om_visit *v) {
    const om_habit *habit = v->reading.habit;
    om_elem rival = v->reading.rival;
    uint64_t offered = (uint64_t)1 << (v->likeliest & 63);
    if (rival) {
        offer_type(v, v->likeliest, true, 0, habit->program);
        offer_type(v, rival, true, 1, habit->rival);
        offered |= (uint64_t)1 << (rival & 63);
    }
    static const om_elem COMMON[] = {OM_FLOAT, OM_INT64, OM_DOUBLE};
    for (size_t i = 0; v->engine->run->exploring && i < v->group.count + OM_COUNT(COMMON); i++) {
        bool is_operand = i < v->group.count;
        om_elem elem = is_operand ? om_type_elem(v->group.operands[i].source->type)
                                  : COMMON[i - v->group.count];
        if (!(offered >> (elem & 63) & 1) && om_type_kind(elem) != OM_KIND_OTHER &&
            !would_overflow(v, elem))
            offer_type(v, elem, false, is_operand ? 5 : 6, NULL);
        offered |= (uint64_t)1 << (elem & 63);
    }
}
