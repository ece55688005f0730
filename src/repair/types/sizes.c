// Where a lost int() stood. Marks the values to truncate and the nodes to compute in int64.
#include "repair/types/size_text.h"
#include "repair/types/size_trace.h"

enum { LONGEST_PATH = 64 };
// The options at a value that int() may have stood around.
enum { LIKELIEST, CUT, KEEP };

static om_size *size_of(const om_size_trace *trace, const om_value *value) {
    return &trace->sizes[value->id];
}

static bool is_floating(const om_value *value) {
    return value && om_type_kind(value->type) == OM_KIND_FLOATING;
}

// Whether the node's result can have a fraction that its operands do not.
static bool makes_fraction(om_ctx *ctx, const om_node *node) {
    if (node->op == OM_OP_Pow) {
        om_numbers exponent;
        const om_tensor *tensor = om_value_tensor(node->inputs[1]);
        return !tensor || !om_is_whole_constant(ctx, node->inputs[1]) ||
               !om_tensor_read(ctx, tensor, 1, &exponent) || !exponent.count ||
               exponent.ints[0] < 0;
    }
    return !om_passes_on(node) && !om_node_is(node, OM_KEEPS_WHOLE);
}

static bool value_has_fraction(const om_size_trace *trace, const om_value *value, bool after_cuts) {
    if (!is_floating(value))
        return false;
    if (value->kind == OM_VALUE_INITIALIZER)
        return !om_is_whole_constant(trace->engine->ctx, value);
    // What a loop carries to a sink is truncated where it is made.
    if (!value->producer)
        return !value->graph->owner;
    return after_cuts ? size_of(trace, value)->has_fraction
                      : size_of(trace, value)->may_have_fraction;
}

static bool result_has_fraction(const om_size_trace *trace, const om_node *node, bool after_cuts) {
    om_ctx *ctx = trace->engine->ctx;
    if (om_node_is(node, OM_ROUNDS) || node->has_graphs)
        return false;
    if (node->op == OM_OP_Constant || node->op == OM_OP_ConstantOfShape)
        return !om_is_whole_constant(ctx, node->outputs[0]);
    bool found = makes_fraction(ctx, node);
    for (uint32_t i = 0; i < node->input_count && !found; i++)
        found = value_has_fraction(trace, node->inputs[i], after_cuts);
    return found;
}

// On the way to a sink, or a Python float that int() may have been called on for another purpose.
static bool is_of_interest(const om_size_trace *trace, const om_node *node) {
    const om_value *result = om_node_output(node, 0);
    return is_floating(result) && (size_of(trace, result)->is_traced ||
                                   (om_exporter_would(trace->engine, NULL, OM_DROP_INT) &&
                                    result->meant->strength == OM_NUMBER));
}

static bool other_operands_are_whole(const om_size_trace *trace, om_use use) {
    for (uint32_t i = 0; i < use.node->input_count; i++)
        if (i != use.index && value_has_fraction(trace, use.node->inputs[i], false))
            return false;
    return true;
}

// For sizes, which are not negative, int(x) + 1 is int(x + 1), and so on.
static bool commutes_with_truncation(const om_size_trace *trace, om_use use) {
    switch (use.node->op) {
    case OM_OP_Sub:
    case OM_OP_Div:
        return use.index == 0 && other_operands_are_whole(trace, use);
    case OM_OP_Add:
        return other_operands_are_whole(trace, use);
    case OM_OP_Neg:
        // Arithmetic after it would get a negative number.
        return size_of(trace, use.node->outputs[0])->is_direct;
    default:
        return om_passes_on(use.node) || om_node_is(use.node, OM_SELECTS);
    }
}

// A use that only looks at a list of sizes: its length, or Expand's test for -1.
static bool only_inspects(const om_value *value, const om_node *user) {
    return user->op == OM_OP_Shape || user->op == OM_OP_Size ||
           (user->op == OM_OP_Equal && value->meant->strength == OM_TENSOR);
}

static bool is_sink(om_use use) {
    const om_value *result = om_node_output(use.node, 0);
    return om_is_integer_role(use.node, use.index) ||
           (use.node->op == OM_OP_Cast && result && om_type_kind(result->type) == OM_KIND_INTEGER);
}

static const om_value *result_of_use(om_use use) {
    if (use.node)
        return use.node->has_graphs ? NULL : om_node_output(use.node, 0);
    const om_node *owner = use.graph->owner;
    return owner && owner->op == OM_OP_If ? om_node_output(owner, use.index) : NULL;
}

static bool use_is_sensitive(const om_size_trace *trace, const om_value *value, om_use use) {
    if (use.node && (is_sink(use) || only_inspects(value, use.node)))
        return false;
    const om_value *result = result_of_use(use);
    if (!result)
        return true;
    if (use.node && !commutes_with_truncation(trace, use))
        return true;
    return size_of(trace, result)->is_sensitive ||
           (!size_of(trace, result)->is_traced && use.node && !om_passes_on(use.node));
}

static const om_use *sensitive_use(const om_size_trace *trace, const om_value *value) {
    om_use_list uses = om_uses_of(trace->engine->uses, value);
    for (size_t i = 0; i < uses.count; i++)
        if (use_is_sensitive(trace, value, uses.items[i]))
            return &uses.items[i];
    return NULL;
}

static uint64_t cut_place(const om_node *node) {
    return om_place("int", node, NULL);
}

// Whether a use reads like int(a / b) * c rather than like a step within int(a / b * c).
static bool use_takes_integer(const om_size_trace *trace, const om_node *node, om_use use) {
    const om_node *user = use.node;
    if (!om_node_is(user, OM_KEEPS_WHOLE))
        return false;
    // A logarithm is scaled before it is truncated, and a ratio of two sizes is a scale factor.
    if (user->op == OM_OP_Mul && om_node_is(node, OM_FLOAT_MATH) && node->op != OM_OP_Sqrt)
        return false;
    if (user->op == OM_OP_Mul && node->op == OM_OP_Div &&
        !om_value_tensor(om_cast_source(node->inputs[1])))
        return false;
    for (uint32_t i = 0; i < user->input_count; i++) {
        const om_value *other = user->inputs[i];
        if (i == use.index || !value_has_fraction(trace, other, false))
            continue;
        if (!other->producer || om_value_tensor(other) || !om_is_size_arithmetic(other->producer) ||
            om_chosen(trace->engine->run, cut_place(other->producer)) == KEEP)
            return false;
    }
    return true;
}

static bool is_likely_cut(const om_size_trace *trace, const om_node *node) {
    const om_value *value = node->outputs[0];
    const om_size *size = size_of(trace, value);
    if (size->is_direct)
        return size->is_needed || (trace->is_broken && size->is_sensitive);
    if (!size->is_needed)
        return false;
    om_use_list uses = om_uses_of(trace->engine->uses, value);
    for (size_t i = 0; i < uses.count; i++) {
        const om_value *result = result_of_use(uses.items[i]);
        if (result && size_of(trace, result)->is_traced &&
            !use_takes_integer(trace, node, uses.items[i]))
            return false;
    }
    return true;
}

static void follow_to_sink(const om_size_trace *trace, om_cause *cause, const om_value *value) {
    om_ctx *ctx = trace->engine->ctx;
    if (value->producer)
        OM_PUSH(ctx, cause->path, value->producer);
    for (int step = 0; value && size_of(trace, value)->is_traced && step < LONGEST_PATH; step++) {
        om_use use = size_of(trace, value)->toward;
        OM_PUSH(ctx, cause->path, use.node ? use.node : use.graph->owner);
        value = use.node && is_sink(use) ? NULL : result_of_use(use);
    }
}

static om_cause *blame(const om_size_trace *trace, om_value *value, const char *repair) {
    om_engine *engine = trace->engine;
    om_ctx *ctx = engine->ctx;
    om_use sink = size_of(trace, value)->sink;
    bool is_constant = om_value_tensor(value) != NULL;
    om_cause *cause = om_cause_at(engine, OM_CODE_LOST_INT, value->producer, value);
    value->meant->size_cause = cause;
    if (cause->message)
        return cause;
    if (is_constant || !value->producer)
        cause->node = size_of(trace, value)->toward.node;
    const char *type = om_type_name(ctx, om_type_elem(value->type));
    if (engine->run->doubts_sizes)
        cause->rejected_by = OM_BY_RUN;
    if (!sink.node)
        cause->message = om_format(ctx, "a %s is used where the program had an int", type);
    else if (sink.node->op == OM_OP_Cast)
        cause->message = om_format(ctx, "a size that the program truncated is still %s", type);
    else
        cause->message = om_format(ctx, "a %s %s reaches %s, which must be int64", type,
                                   om_is_number(value) ? "size" : "tensor",
                                   om_operand_phrase(ctx, sink.node, sink.index));
    cause->repair = om_format(ctx, repair, om_value_phrase(ctx, value));
    cause->grade = OM_INFERRED;
    om_scene scene = {.node = sink.node, .size = value};
    const om_habit *habit = sink.node ? om_habit_at(engine, OM_ASK_SIZE, &scene) : NULL;
    cause->doubt = habit ? habit->doubt : NULL;
    if (om_exporter_would(engine, NULL, OM_DROP_INT) && !is_constant)
        cause->advice = value->producer && value->producer->op == OM_OP_Div
                            ? "write a // b; the exporter drops int()"
                            : "keep sizes in integers, as in n * 3 // 4; the exporter drops int()";
    follow_to_sink(trace, cause, value);
    return cause;
}

static const char *source_of(const om_size_trace *trace, const om_value *value, bool cut) {
    om_ctx *ctx = trace->engine->ctx;
    const om_use *use = sensitive_use(trace, value);
    const om_value *result = use && use->node ? result_of_use(*use) : NULL;
    if (!result || !om_is_size_arithmetic(use->node) || !size_of(trace, result)->is_traced)
        return om_format(
            ctx, cut ? "v = %s, and every use takes v" : "v = %s, and only sizes take int(v)",
            om_size_text(ctx, value, value, cut));
    return om_format(ctx, cut ? "%s" : "int(%s)", om_size_text(ctx, result, value, cut));
}

// The cause is not live yet, so the alternatives wait in it.
static void offer(const om_size_trace *trace, om_cause *cause, const om_node *node, bool likely_cut,
                  bool listed, int unlikeliness) {
    om_engine *engine = trace->engine;
    const om_value *value = node->outputs[0];
    listed = listed && cause;
    for (int option = !listed; option < 2 && (listed || engine->run->exploring); option++) {
        bool cut = likely_cut == (option == 0);
        om_alternative alternative = {
            {cut_place(node), !option ? LIKELIEST
                              : cut   ? CUT
                                      : KEEP},
            .node = node,
            .unlikeliness = unlikeliness,
            .listed = listed,
            .repair = om_format(engine->ctx, cut ? "truncate %s" : "keep the fraction of %s",
                                om_value_phrase(engine->ctx, value)),
            .source = source_of(trace, value, cut)};
        if (cause)
            OM_PUSH(engine->ctx, cause->alternatives, alternative);
        else
            om_offer(engine->run, alternative);
    }
}

static void decide_cut(om_size_trace *trace, om_node *node, om_nodes *uncut) {
    om_engine *engine = trace->engine;
    om_value *value = node->outputs[0];
    om_size *size = size_of(trace, value);
    om_evidence evidence =
        om_exporter_would(engine, NULL, OM_DROP_INT) ? om_read_int_call(node) : OM_NO_EVIDENCE;
    bool likely = evidence == OM_WAS_CUT ? trace->is_broken
                                         : evidence == OM_NO_EVIDENCE && is_likely_cut(trace, node);
    bool is_open = evidence == OM_NO_EVIDENCE && size->is_sensitive;
    int chosen = om_chosen(engine->run, cut_place(node));
    if (chosen == LIKELIEST ? likely : chosen == CUT) {
        om_cause *cause = blame(trace, value, "cast %s to int64");
        value->meant->is_cut = size->is_integer = true;
        size->has_fraction = false;
        offer(trace, cause, node, likely, is_open, is_open ? 1 : 4);
    } else if (likely && size->is_direct) {
        offer(trace, blame(trace, value, "cast %s to int64 where it is used as a size"), node, true,
              is_open, 1);
    } else if (likely || is_open || evidence == OM_WAS_CUT) {
        OM_PUSH(engine->ctx, *uncut, node);
    }
}

// A question about a value that keeps its fraction belongs to the truncation after it.
static void offer_uncut(const om_size_trace *trace, const om_node *node) {
    const om_value *value = node->outputs[0];
    const om_size *size = size_of(trace, value);
    om_cause *cause = NULL;
    const om_value *next = value;
    for (int step = 0; next && size_of(trace, next)->is_traced && !cause && step < LONGEST_PATH;
         step++) {
        next = result_of_use(size_of(trace, next)->toward);
        cause = next && next->meant->is_cut ? next->meant->size_cause : NULL;
    }
    // Nobody truncates a number and then adds 0.5 to it.
    bool is_plausible =
        size->is_needed && size->toward.node && other_operands_are_whole(trace, size->toward);
    bool shown_cut = om_read_int_call(node) == OM_WAS_CUT;
    bool likely = shown_cut ? trace->is_broken : is_likely_cut(trace, node);
    offer(trace, cause, node, likely, (is_plausible && size->is_sensitive) || likely,
          shown_cut         ? 1
          : size->is_direct ? 2
                            : 3);
}

static void warn_if_late(const om_size_trace *trace, const om_node *node) {
    const om_value *value = node->outputs[0];
    const om_use *use = size_of(trace, value)->is_direct ? sensitive_use(trace, value) : NULL;
    const om_value *result = use && use->node ? result_of_use(*use) : NULL;
    if (!result || !size_of(trace, result)->is_direct || trace->is_broken ||
        om_chosen(trace->engine->run, cut_place(node)))
        return;
    om_fault *warning =
        om_warning_add(trace->engine->run, OM_CODE_LATE_TRUNCATION, node,
                       "the model computes %s; if the program has %s, odd sizes go wrong",
                       source_of(trace, value, false), source_of(trace, value, true));
    warning->advice = "write a // b; the exporter drops int()";
    om_fault_note(trace->engine->run, warning, "fix --data can tell, from data of an odd size");
}

static bool serves_only_sizes(const om_size_trace *trace, const om_value *value) {
    om_use_list uses = om_uses_of(trace->engine->uses, value);
    for (size_t i = 0; i < uses.count; i++) {
        om_use use = uses.items[i];
        const om_value *result = result_of_use(use);
        if (!(use.node && (is_sink(use) || only_inspects(value, use.node))) &&
            !(result && size_of(trace, result)->is_direct))
            return false;
    }
    return true;
}

// Where a float that is whole, or that nothing marks as truncated, comes from.
static om_cause *blame_origin(const om_size_trace *trace, om_value *value) {
    om_value *origin = value;
    for (int step = 0; step < LONGEST_PATH && !origin->meant->size_cause; step++) {
        const om_node *node = origin->producer;
        if (!om_node_is(node, OM_MOVES) || node->op == OM_OP_Concat ||
            !is_floating(node->inputs[0]))
            break;
        origin = node->inputs[0];
    }
    if (!origin->meant->size_cause) {
        om_cause *cause = blame(trace, origin, "convert %s to int64");
        if (om_value_tensor(origin) && !om_is_whole_constant(trace->engine->ctx, origin))
            cause->doubt =
                "the constant has a fraction: this truncates it, but rounding may be meant";
    }
    return value->meant->size_cause = origin->meant->size_cause;
}

// Arithmetic on integers stays in int64, and so does every list of sizes: float holds neither a
// product above 2**24 nor Slice's "to the end".
static void decide_integer(om_size_trace *trace, om_node *node) {
    om_value *result = node->outputs[0], *culprit = NULL;
    om_size *size = size_of(trace, result);
    om_cause *cause = NULL;
    bool has_integer = false;
    for (uint32_t i = 0; i < node->input_count && node->schema && !node->has_graphs; i++) {
        om_value *input = node->inputs[i];
        if (!input || om_is_integer_role(node, i) || input->type == OM_BOOL)
            continue;
        cause = cause ? cause : input->meant->size_cause;
        has_integer |= !is_floating(input) || size_of(trace, input)->is_integer;
        if (is_floating(input) && (!culprit || om_value_tensor(culprit)))
            culprit = input;
    }
    bool is_list = om_node_is(node, OM_MOVES) && size->is_direct && node->output_count == 1 &&
                   (has_integer || node->op == OM_OP_Concat) && serves_only_sizes(trace, result);
    bool is_exact = om_node_is(node, OM_KEEPS_WHOLE) && !size->has_fraction && has_integer;
    if (om_passes_on(node))
        result->meant->size_cause = cause;
    if (!(size->is_needed || cause) || !(is_list || is_exact) || !(cause || culprit) ||
        !om_type_is_tensor(result->type) || !om_type_is_tensor(node->inputs[0]->type))
        return;
    result->meant->size_cause = cause ? cause : blame_origin(trace, culprit);
    result->meant->forced = OM_INT64;
    size->is_integer = true;
    size->has_fraction = false;
}

// What an If or a Loop hands on was truncated inside it.
static void pass_causes_out(const om_node *node) {
    const om_graph *inner;
    for (size_t i = 0; (inner = om_node_graph(node, i)); i++)
        for (uint32_t k = 0; k < node->output_count; k++) {
            const om_value *value = om_decls_value(&inner->outputs, k + (node->op == OM_OP_Loop));
            if (value && node->outputs[k] && value->meant->size_cause)
                node->outputs[k]->meant->size_cause = value->meant->size_cause;
        }
}

static void weigh_fractions(om_size_trace *trace) {
    for (size_t i = 0; i < trace->nodes.count; i++) {
        const om_node *node = trace->nodes.items[i];
        for (uint32_t k = 0; k < node->output_count; k++)
            if (is_floating(node->outputs[k]))
                size_of(trace, node->outputs[k])->may_have_fraction =
                    size_of(trace, node->outputs[k])->has_fraction =
                        !is_of_interest(trace, node) || result_has_fraction(trace, node, false);
    }
    for (size_t i = trace->nodes.count; i-- > 0;) {
        const om_node *node = trace->nodes.items[i];
        for (uint32_t k = 0; k < node->output_count; k++)
            if (is_floating(node->outputs[k]))
                size_of(trace, node->outputs[k])->is_sensitive =
                    sensitive_use(trace, node->outputs[k]) != NULL;
    }
}

bool om_analyse_sizes(om_engine *engine) {
    om_size_trace trace = om_trace_sizes(engine);
    if (!trace.is_broken && !om_exporter_would(engine, NULL, OM_DROP_INT))
        return false;
    om_nodes uncut = {0};
    weigh_fractions(&trace);
    for (size_t i = 0; i < trace.nodes.count; i++) {
        om_node *node = trace.nodes.items[i];
        if (om_passes_on(node))
            pass_causes_out(node);
        if (!is_of_interest(&trace, node))
            continue;
        om_size *size = size_of(&trace, node->outputs[0]);
        size->has_fraction = result_has_fraction(&trace, node, true);
        if (size->has_fraction && om_is_size_arithmetic(node))
            decide_cut(&trace, node, &uncut);
        else if (size->is_traced)
            decide_integer(&trace, node);
    }
    for (size_t i = 0; i < uncut.count; i++) {
        offer_uncut(&trace, uncut.items[i]);
        warn_if_late(&trace, uncut.items[i]);
    }
    for (size_t i = 0; i < trace.sinks.count; i++) {
        om_use sink = trace.sinks.items[i];
        blame_origin(&trace, sink.node->inputs[sink.index])->sinks++;
    }
    return trace.is_broken || engine->run->choices.count;
}

bool om_truncates_late(const om_run *run) {
    if (!(run->exporter->manners & OM_DROP_INT))
        return false;
    OM_EACH_NODE (node, run->model->graph) {
        const om_value *input = node->op == OM_OP_Cast ? node->inputs[0] : NULL;
        if (is_floating(input) && input->producer && input->producer->op == OM_OP_Concat &&
            node->outputs[0] && node->outputs[0]->type == OM_INT64)
            return true;
    }
    return false;
}
