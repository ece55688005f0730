// The type that a node most likely computed in, and its rivals.
#include "repair/types/visit.h"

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

// torch.full(size, 7) is exported as a float tensor, whatever the number was.
static bool has_number_fill(const om_visit *v, om_elem *others) {
    bool found = false;
    *others = OM_UNKNOWN;
    for (size_t i = 0; i < v->group.count && v->engine->stale_casts; i++) {
        const om_value *value = v->group.operands[i].source;
        om_elem elem = om_type_elem(value->type);
        const om_attr *fill = value->producer && value->producer->op == OM_OP_ConstantOfShape
                                  ? om_node_attr(value->producer, "value")
                                  : NULL;
        om_numbers numbers;
        if (elem == OM_FLOAT && om_is_whole_constant(v->engine->ctx, value) && fill &&
            om_tensor_read(v->engine->ctx, fill->t, 1, &numbers) && numbers.count == 1 &&
            numbers.ints[0] != 0 && numbers.ints[0] != 1) {
            found = true;
            elem = OM_INT64;
        }
        *others = *others ? om_promote(*others, elem) : elem;
    }
    return found && v->is_mixed;
}

// The exporter writes 1.0 - x as -x + 1.0, and negates before it promotes.
static bool is_reversed_subtraction(const om_visit *v) {
    const om_node *cast = v->node->op == OM_OP_Neg ? om_only_user(v->engine, v->node) : NULL;
    const om_node *sum = cast && cast->op == OM_OP_Cast ? om_only_user(v->engine, cast) : NULL;
    return v->engine->stale_casts && sum && sum->op == OM_OP_Add && v->promoted == OM_UINT8 &&
           om_type_kind(cast->outputs[0]->type) == OM_KIND_FLOATING;
}

// arange(n) is exported in float if n seemed to be one.
bool om_counts_to_a_size(const om_visit *v) {
    if (v->node->op != OM_OP_Range || !v->engine->stale_casts || !v->cause ||
        v->cause->code != OM_CODE_LOST_INT || om_type_kind(v->written) != OM_KIND_FLOATING)
        return false;
    for (size_t i = 0; i < v->group.count; i++) {
        const om_value *source = om_cast_source(v->group.operands[i].value);
        if (om_type_kind(source->type) != OM_KIND_INTEGER &&
            !om_is_whole_constant(v->engine->ctx, source))
            return false;
    }
    return true;
}

// Where a declaration says what the producer meant the result to be.
static om_elem declared_elem(const om_visit *v) {
    const om_engine *engine = v->engine;
    const om_value *result = om_node_output(v->node, 0);
    if (!result || om_output_var(v->node, 0) != v->group.var || engine->stale_casts ||
        !om_type_is_tensor(result->meant->declared))
        return OM_UNKNOWN;
    om_elem declared = om_type_elem(result->meant->declared);
    if (engine->run->exporter == OM_EXPORTER_DYNAMO && !engine->converted)
        return declared;
    bool is_operand = false, loses = false;
    for (size_t i = 0; i < v->group.count; i++) {
        const om_value *value = v->group.operands[i].source;
        is_operand |= value->type == declared;
        loses |= !om_elem_holds(declared, om_type_elem(value->type)) &&
                 !om_constant_fits(engine->ctx, value, declared);
    }
    // A converter meant the heavy operators to run in its type, and their weights have it.
    bool is_converted = engine->converted && om_node_is(v->node, OM_ONE_TYPE);
    return v->is_mixed && (is_converted ? is_operand : !loses) ? declared : OM_UNKNOWN;
}

om_elem om_likeliest_type(om_visit *v) {
    om_engine *engine = v->engine;
    const om_node *node = v->node;
    const om_value *result = om_node_output(node, 0);
    om_elem first = om_type_elem(v->group.operands[0].source->type), other;
    om_elem elem = v->promoted = om_group_promotion(engine, &v->group);
    if (result && result->meant->forced)
        return result->meant->forced;
    if (!elem)
        return OM_UNKNOWN;
    if (om_is_masked_fill(engine, node))
        return om_type_elem(v->group.operands[v->group.count - 1].source->type);
    if (om_node_is(node, OM_ASSIGNS))
        return first;
    if (has_number_fill(v, &other))
        return other;
    if (is_reversed_subtraction(v) || om_counts_to_a_size(v))
        return OM_INT64;
    if (node->op == OM_OP_Pow && engine->from_torch && om_input_var(node, 1) != v->group.var &&
        om_type_kind(node->inputs[1]->type) > om_type_kind(elem))
        elem = node->inputs[1]->meant->strength == OM_NUMBER && node->inputs[1]->type == OM_DOUBLE
                   ? OM_FLOAT
                   : om_type_elem(node->inputs[1]->type);
    // A zero point follows its tensor: int8 and uint8 do not meet in int16 there.
    const om_type_set *allowed = node->schema->vars[v->group.var].allowed;
    if (!om_type_set_has(allowed, OM_FLOAT) && !om_node_is(node, ~0U) &&
        om_type_set_has(allowed, first))
        return first;
    other = declared_elem(v);
    return om_computed_type(engine, &v->group, other ? other : elem);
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

// The one other type that is likely enough to list, with the programs behind both.
static om_elem rival_type(const om_visit *v, const char *sources[2]) {
    om_elem other;
    if (om_is_masked_fill(v->engine, v->node) && v->promoted != v->likeliest) {
        sources[0] = "x[mask] = value";
        sources[1] = "torch.where(mask, value, x)";
        return v->promoted;
    }
    if (has_number_fill(v, &other) && other != v->promoted) {
        bool as_int = other == v->likeliest;
        sources[!as_int] = "torch.full(size, 7), with an int";
        sources[as_int] = "torch.full(size, 7.0), with a float";
        return as_int ? v->promoted : other;
    }
    if (om_counts_to_a_size(v)) {
        sources[0] = "torch.arange(n)";
        sources[1] = "torch.arange(n, dtype=torch.float)";
        return v->written;
    }
    if (is_reversed_subtraction(v)) {
        sources[0] = "1.0 - x";
        sources[1] = "-x + 1.0, where -x wraps around";
        return v->promoted;
    }
    if (v->likeliest == OM_BOOL && om_logical_twin(v->node) && v->engine->stale_casts &&
        v->group.count == 2 &&
        (v->group.operands[0].source->meant->strength == OM_SCALAR) !=
            (v->group.operands[1].source->meant->strength == OM_SCALAR)) {
        sources[0] = "arithmetic on two masks";
        sources[1] = "arithmetic on a mask and int(flag)";
        return OM_INT64;
    }
    return OM_UNKNOWN;
}

void om_offer_types(const om_visit *v) {
    const char *sources[2] = {NULL, NULL};
    om_elem rival = rival_type(v, sources);
    uint64_t offered = (uint64_t)1 << (v->likeliest & 63);
    if (rival) {
        offer_type(v, v->likeliest, true, 0, sources[0]);
        offer_type(v, rival, true, 1, sources[1]);
        offered |= (uint64_t)1 << (rival & 63);
    }
    static const om_elem COMMON[] = {OM_FLOAT, OM_INT64, OM_DOUBLE};
    for (size_t i = 0; v->engine->run->exploring && i < v->group.count + OM_COUNT(COMMON); i++) {
        bool is_operand = i < v->group.count;
        om_elem elem = is_operand ? om_type_elem(v->group.operands[i].source->type)
                                  : COMMON[i - v->group.count];
        if (!(offered >> (elem & 63) & 1) && om_type_kind(elem) != OM_KIND_OTHER)
            offer_type(v, elem, false, is_operand ? 5 : 6, NULL);
        offered |= (uint64_t)1 << (elem & 63);
    }
}
