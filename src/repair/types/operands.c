// One operator's operands: the type that they share, whose fault it is, and the edits to get there.
#include "repair/types/engine.h"

// PyTorch's arithmetic on two masks.
static const char *const LOGICAL[OM_OP_COUNT] = {
    [OM_OP_Add] = "Or",  [OM_OP_Sum] = "Or",  [OM_OP_Max] = "Or",
    [OM_OP_Mul] = "And", [OM_OP_Min] = "And",
};

// What the walk knows about the node at hand.
typedef struct visit {
    om_engine *engine;
    om_node *node;
    om_group group;
    om_elem written;  // the first operand's type in the file
    om_elem promoted; // of the operands
    om_elem likeliest, elem;
    bool was_mixed, is_mixed;
    om_finding *cause; // inherited, or the node's own
    const om_value *from;
} visit;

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

// "int64 and float", from the file's types or the meant ones.
static const char *list_types(const visit *v, bool as_written) {
    om_text text = {.ctx = v->engine->ctx};
    uint64_t seen = 0;
    om_elem elems[OM_ELEM_COUNT];
    size_t count = 0;
    for (size_t i = 0; i < v->group.count && count < OM_ELEM_COUNT; i++) {
        const om_operand *operand = &v->group.operands[i];
        om_elem elem = om_type_elem(as_written ? operand->value->note->was : operand->source->type);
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

static const char *list_conversions(const visit *v, om_elem elem) {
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

static void survey(visit *v) {
    const om_operand *operands = v->group.operands;
    v->written = om_type_elem(operands[0].value->note->was);
    for (size_t i = 0; i < v->group.count; i++) {
        const om_value *value = operands[i].value;
        v->was_mixed |= value->note->was != operands[0].value->note->was;
        v->is_mixed |= value->type != operands[0].value->type;
        if (value->note->cause && !v->from) {
            v->cause = value->note->cause;
            v->from = value;
        } else if (!v->cause) {
            v->cause = value->note->behind;
        }
    }
}

// torch.full(size, 7) is exported as a float tensor, whatever the number was.
static bool has_number_fill(const visit *v, om_elem *others) {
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
static bool is_reversed_subtraction(const visit *v) {
    const om_node *cast = v->node->op == OM_OP_Neg ? om_only_user(v->engine, v->node) : NULL;
    const om_node *sum = cast && cast->op == OM_OP_Cast ? om_only_user(v->engine, cast) : NULL;
    return v->engine->stale_casts && sum && sum->op == OM_OP_Add && v->promoted == OM_UINT8 &&
           om_type_kind(cast->outputs[0]->type) == OM_KIND_FLOATING;
}

// arange(n) is exported in float if n seemed to be one.
static bool counts_to_a_size(const visit *v) {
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
static om_elem declared_elem(const visit *v) {
    const om_engine *engine = v->engine;
    const om_value *result = om_node_output(v->node, 0);
    if (!result || om_output_var(v->node, 0) != v->group.var || engine->stale_casts ||
        !om_type_is_tensor(result->note->declared))
        return OM_UNKNOWN;
    om_elem declared = om_type_elem(result->note->declared);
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

static om_elem likeliest_type(visit *v) {
    om_engine *engine = v->engine;
    const om_node *node = v->node;
    const om_value *result = om_node_output(node, 0);
    om_elem first = om_type_elem(v->group.operands[0].source->type), other;
    om_elem elem = v->promoted = om_group_promotion(engine, &v->group);
    if (result && result->note->forced)
        return result->note->forced;
    if (!elem)
        return OM_UNKNOWN;
    if (om_is_masked_fill(engine, node))
        return om_type_elem(v->group.operands[v->group.count - 1].source->type);
    if (om_node_is(node, OM_ASSIGNS))
        return first;
    if (has_number_fill(v, &other))
        return other;
    if (is_reversed_subtraction(v) || counts_to_a_size(v))
        return OM_INT64;
    if (node->op == OM_OP_Pow && engine->from_torch && om_input_var(node, 1) != v->group.var &&
        om_type_kind(node->inputs[1]->type) > om_type_kind(elem))
        elem = node->inputs[1]->note->strength == OM_NUMBER && node->inputs[1]->type == OM_DOUBLE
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

static void offer_type(const visit *v, om_elem elem, bool listed, int doubt, const char *source) {
    if (!om_wants_alternative(v->engine, listed))
        return;
    om_choice choice = {om_place("type", v->node, NULL), elem == v->likeliest ? 0 : (int)elem};
    if (!source)
        source = om_format(v->engine->ctx, "a program that computes %.*s in %s",
                           OM_S(v->node->op_type), om_type_name(v->engine->ctx, elem));
    om_finding_offer(v->engine, v->cause,
                     (om_alternative){choice, .node = v->node, .repair = list_conversions(v, elem),
                                      .source = source, .doubt = doubt, .listed = listed});
}

// The one other type that is likely enough to list, with the programs behind both.
static om_elem rival_type(const visit *v, const char *sources[2]) {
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
    if (counts_to_a_size(v)) {
        sources[0] = "torch.arange(n)";
        sources[1] = "torch.arange(n, dtype=torch.float)";
        return v->written;
    }
    if (is_reversed_subtraction(v)) {
        sources[0] = "1.0 - x";
        sources[1] = "-x + 1.0, where -x wraps around";
        return v->promoted;
    }
    if (v->likeliest == OM_BOOL && LOGICAL[v->node->op] && v->engine->stale_casts &&
        v->group.count == 2 &&
        (v->group.operands[0].source->note->strength == OM_SCALAR) !=
            (v->group.operands[1].source->note->strength == OM_SCALAR)) {
        sources[0] = "arithmetic on two masks";
        sources[1] = "arithmetic on a mask and int(flag)";
        return OM_INT64;
    }
    return OM_UNKNOWN;
}

static void offer_types(const visit *v) {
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

static bool is_logical(const visit *v) {
    return v->elem == OM_BOOL && LOGICAL[v->node->op] &&
           !om_group_runs(v->engine, &v->group, OM_BOOL);
}

// A constant beside a value whose type was in doubt is no fault of its own.
static bool only_constants_differ(const visit *v) {
    for (size_t i = 0; i < v->group.count; i++) {
        const om_value *value = v->group.operands[i].value;
        if (value->type != v->elem && !om_value_tensor(value))
            return false;
    }
    return v->engine->stale_casts;
}

// The code of the node's own fault, or OM_CODE_COUNT if all that it needs follows from another.
static om_code own_code(const visit *v) {
    const om_value *result = om_node_output(v->node, 0);
    if (result && result->note->forced)
        return OM_CODE_COUNT;
    if (v->was_mixed && v->is_mixed && !(v->cause && only_constants_differ(v)))
        return OM_CODE_MIXED_TYPES;
    if (v->cause)
        return OM_CODE_COUNT;
    if (v->likeliest == OM_BOOL && LOGICAL[v->node->op])
        return OM_CODE_BOOL_ARITHMETIC;
    if (v->elem == v->written)
        return OM_CODE_COUNT;
    if (om_node_is(v->node, OM_FLOAT_MATH) || v->node->op == OM_OP_Div)
        return OM_CODE_INTEGER_MATH;
    return om_node_is(v->node, OM_ACCUMULATES) ? OM_CODE_NARROW_SUM : OM_CODE_MIXED_TYPES;
}

// Without PyTorch's rules behind it, cutting an operand down to another's type is a guess.
static bool narrows_without_rule(const visit *v) {
    for (size_t i = 0; i < v->group.count && !v->engine->from_torch; i++) {
        const om_value *value = v->group.operands[i].source;
        if (om_type_kind(v->elem) != OM_KIND_FLOATING &&
            !om_elem_holds(v->elem, om_type_elem(value->type)) &&
            !om_constant_fits(v->engine->ctx, value, v->elem))
            return true;
    }
    return false;
}

static void describe(const visit *v, om_code code) {
    om_engine *engine = v->engine;
    om_ctx *ctx = engine->ctx;
    const char *op = om_cstr(ctx, v->node->op_type), *types = list_types(v, false);
    const char *repair = v->elem ? list_conversions(v, v->elem) : NULL;
    if (code == OM_CODE_BOOL_ARITHMETIC) {
        const char *logical = LOGICAL[v->node->op];
        om_finding_describe(engine, v->cause, is_logical(v) ? OM_EXACT : OM_INFERRED,
                            om_format(ctx, "%s gets bool, which it does not take", op),
                            is_logical(v) ? om_format(ctx, "replace %s by %s", op, logical)
                                          : repair,
                            logical[0] == 'O' ? "write a | b" : "write a & b");
    } else if (code == OM_CODE_INTEGER_MATH) {
        om_finding_describe(engine, v->cause, OM_INFERRED,
                            om_format(ctx, "%s gets %s, but takes only floats",
                                      v->node->op == OM_OP_Div ? "atan2" : op, types),
                            om_format(ctx, "%s; the result stays so", repair),
                            "call .float() on the operand");
    } else if (code == OM_CODE_NARROW_SUM) {
        om_finding_describe(engine, v->cause, OM_INFERRED,
                            om_format(ctx, "%s gets %s, which cannot hold its result", op, types),
                            om_format(ctx, "%s; the result stays so", repair),
                            "call .long() on the operand");
    } else {
        if (v->elem && narrows_without_rule(v))
            v->cause->doubt = "this cuts an operand down to the type that the node must have";
        om_finding_describe(
            engine, v->cause, OM_INFERRED,
            v->is_mixed ? om_format(ctx, "%s mixes %s, but needs one type", op, types)
                        : om_format(ctx, "%s computes in %s, but the program did in %s", op, types,
                                    om_type_name(ctx, v->elem)),
            repair, engine->converted ? NULL : "convert the operands to one type with .to()");
    }
}

static void note_symptom(const visit *v) {
    om_ctx *ctx = v->engine->ctx;
    const om_type_set *allowed = v->node->schema->vars[v->group.var].allowed;
    if (v->was_mixed)
        om_finding_symptom(
            v->engine, v->cause, v->node, OM_BY_BOTH,
            om_format(ctx, "%s mixes %s", om_node_label(v->node), list_types(v, true)));
    else if (!om_group_runs(v->engine, &v->group, v->written) &&
             (v->elem != v->written || is_logical(v)))
        om_finding_symptom(v->engine, v->cause, v->node,
                           om_type_set_has(allowed, v->written) ? OM_BY_ORT : OM_BY_BOTH,
                           om_format(ctx, "%s does not take %s", om_node_label(v->node),
                                     om_type_name(ctx, v->written)));
}

// The path of a node's own fault starts at the operand that has to change.
static void start_path(const visit *v) {
    for (size_t i = 0; i < v->group.count && !v->cause->path.count; i++) {
        const om_value *value = v->group.operands[i].source;
        if (value->type != v->elem && value->producer && !om_value_tensor(value)) {
            OM_PUSH(v->engine->ctx, v->cause->path, value->producer);
            OM_PUSH(v->engine->ctx, v->cause->path, v->node);
        }
    }
}

static void record_edits(const visit *v) {
    for (size_t i = 0; v->elem && i < v->group.count; i++) {
        const om_operand *operand = &v->group.operands[i];
        operand->value->note->bypassed += operand->source != operand->value;
        if (operand->source != operand->value || operand->value->type != v->elem)
            om_finding_edit(v->engine, (om_type_edit){OM_EDIT_INPUT, v->cause, v->node,
                                                      .value = operand->source,
                                                      .index = operand->index, .elem = v->elem});
    }
    if (is_logical(v))
        om_finding_edit(v->engine, (om_type_edit){OM_EDIT_OPERATOR, v->cause, v->node,
                                                  .op_type = LOGICAL[v->node->op]});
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

// The exporter casts the operands of a / b to float, so a Div of integers was a // b or the like.
// The exception is 1 / x, which it also writes for rsqrt and reciprocal.
static void keep_division_whole(const visit *v) {
    om_node *node = v->node;
    if (node->op != OM_OP_Div || !v->engine->stale_casts || v->was_mixed || !v->group.is_tainted ||
        om_type_kind(v->written) != OM_KIND_INTEGER || om_type_kind(v->elem) != OM_KIND_FLOATING ||
        om_is_true_division(v->engine, node) || !node->outputs[0])
        return;
    om_numbers dividend;
    const om_tensor *constant = om_value_tensor(node->inputs[0]);
    if (constant && om_tensor_read(v->engine->ctx, constant, 1, &dividend) && dividend.count &&
        dividend.ints[0] == 1)
        return;
    static const char *const REPAIRS[] = {"truncate the quotient", "keep the quotient's fraction"};
    static const char *const SOURCES[] = {"a // b", "a / b"};
    if (om_ask(v->engine, v->cause, node, "quotient", REPAIRS, SOURCES) == 0)
        om_finding_edit(v->engine, (om_type_edit){OM_EDIT_TRUNCATE, v->cause, .node = node});
}

static om_type resolve(visit *v) {
    om_engine *engine = v->engine;
    const om_value *result = om_node_output(v->node, 0);
    survey(v);
    if (result && result->note->forced) {
        skip_casts_of_sizes(&v->group, result->note->forced);
        v->cause = result->note->size_cause;
    } else if (counts_to_a_size(v)) {
        skip_casts_of_sizes(&v->group, OM_INT64);
    } else {
        om_skip_stale_casts(engine, &v->group, v->cause);
    }
    v->likeliest = likeliest_type(v);
    int chosen = om_chosen(engine->run, om_place("type", v->node, NULL));
    v->elem = chosen ? (om_elem)chosen : v->likeliest;
    om_code code = own_code(v);
    if (code == OM_CODE_BOOL_ARITHMETIC && !chosen && !is_logical(v))
        code = OM_CODE_COUNT;
    if (code == OM_CODE_INTEGER_MATH && v->node->op == OM_OP_Div)
        v->node->outputs[0]->note->left_detour = true;
    if (code != OM_CODE_COUNT)
        v->cause = om_finding_at(engine, code, v->node, NULL);
    else if (!v->cause && result && (v->elem != v->written || v->is_mixed))
        v->cause = result->note->size_cause;
    if (engine->is_final && v->cause) {
        if (code != OM_CODE_COUNT) {
            describe(v, code);
            start_path(v);
        }
        note_symptom(v);
        record_edits(v);
        keep_division_whole(v);
        if (v->elem && (code != OM_CODE_COUNT || v->is_mixed || counts_to_a_size(v)) &&
            !(result && result->note->forced))
            offer_types(v);
    }
    return v->elem && v->cause ? v->elem : v->group.operands[0].value->type;
}

// The exporter writes `count * mask` as And when it believes that both are bool.
static bool was_product(visit *v) {
    om_node *node = v->node;
    if (node->op != OM_OP_And || !v->engine->stale_casts || !v->group.is_tainted)
        return false;
    survey(v);
    v->elem = om_group_promotion(v->engine, &v->group);
    if (v->written != OM_BOOL || v->was_mixed || v->elem == OM_BOOL || !v->elem)
        return false;
    static const char *const REPAIRS[] = {"turn the And into a Mul", "keep the And"};
    static const char *const SOURCES[] = {"count * mask", "count.logical_and(mask)"};
    if (om_ask(v->engine, v->cause, node, "product", REPAIRS, SOURCES) != 0)
        return false;
    if (v->engine->is_final)
        record_edits(v);
    om_finding_edit(v->engine, (om_type_edit){OM_EDIT_OPERATOR, v->cause, node, .op_type = "Mul"});
    return true;
}

static bool all_tensors(const om_group *group) {
    for (size_t i = 0; i < group->count; i++)
        if (!om_type_is_tensor(group->operands[i].value->type))
            return false;
    return true;
}

static void settle_results(const visit *v, const om_binding *binding) {
    om_engine *engine = v->engine;
    for (uint32_t i = 0; i < v->node->output_count; i++) {
        om_value *result = v->node->outputs[i];
        om_type type = om_result_type(v->node, i, binding);
        if (result && result->note->is_cut && om_type_kind(type) == OM_KIND_FLOATING) {
            om_finding_edit(engine, (om_type_edit){OM_EDIT_CUT, result->note->size_cause, v->node,
                                                   .value = result, .elem = om_type_elem(type)});
            om_settle_value(engine, result, OM_INT64, result->note->size_cause, NULL);
            // Its users must follow even where the file had it as int64, as after Sqrt.
            result->note->cause = result->note->size_cause;
        } else {
            om_settle_value(engine, result, v->cause ? type : 0, v->cause, v->from);
            // The detour's type may be the meant one, and the Cast back must still go.
            if (result && result->note->left_detour)
                result->note->cause = v->cause;
        }
    }
}

void om_walk_operator(om_engine *engine, om_node *node) {
    om_binding binding = {0};
    int main = main_var(node);
    visit first = {.engine = engine, .node = node};
    for (int var = 0; var < node->schema->var_count; var++) {
        visit v = {.engine = engine, .node = node, .group = om_group_of(engine, node, var)};
        if (!v.group.count)
            continue;
        if (!all_tensors(&v.group))
            binding.vars[var] = v.group.operands[0].value->type;
        else if (var == main && was_product(&v))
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
