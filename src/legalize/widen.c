// Running a node in other types than its operands have, with Casts on both sides.
#include "legalize/draft.h"
#include "ops/promote.h"

enum { LOSSY = 100, IMPOSSIBLE = 10000, MOST_TRIALS = 4000 };

static const om_elem CANDIDATES[] = {OM_INT64, OM_INT32, OM_UINT64, OM_UINT32,
                                     OM_UINT8, OM_FLOAT, OM_DOUBLE};

// Its type says what such an operand means: a mask of bools hides, and one of numbers is added.
static bool is_read_by_type(const om_node *node, om_elem elem) {
    return node->op == OM_OP_BitCast || (node->op == OM_OP_Attention && elem == OM_BOOL);
}

// The cost of running the node in `to` where its operands are `from`.
static int detour_cost(const om_node *node, om_elem from, om_elem to) {
    bool copies = om_node_is(node, OM_MOVES | OM_SELECTS | OM_ASSIGNS | OM_COMPARES) ||
                  !node->input_count || node->op == OM_OP_ConstantOfShape;
    bool holds = om_elem_holds(to, from);
    om_kind kind = om_type_kind(from);
    if (kind == OM_KIND_OTHER || om_elem_about(from)->bits < 8 || is_read_by_type(node, from))
        return IMPOSSIBLE;
    if (om_type_kind(to) == OM_KIND_FLOATING) {
        if (holds && (kind == OM_KIND_FLOATING || copies))
            return to == OM_FLOAT ? 4 : 5;
        return to == OM_DOUBLE ? LOSSY : LOSSY + 1;
    }
    if (kind == OM_KIND_FLOATING)
        return IMPOSSIBLE;
    if (!holds) {
        bool same_bits = om_elem_about(from)->bits == om_elem_about(to)->bits;
        return same_bits && om_node_is(node, OM_WRAPS | OM_MOVES) ? 3 : IMPOSSIBLE;
    }
    // Some builds of ONNX Runtime get the int64 Max of numbers from 2**31 to 2**32 wrong.
    if (from == OM_UINT32 && to == OM_INT64 && om_node_is(node, OM_SELECTS))
        return 6;
    // Arithmetic must not overflow before the Cast back wraps it.
    return (to == OM_INT32) == copies && om_elem_about(to)->is_signed ? 1 : 2;
}

typedef struct search {
    om_legalizer *legalizer;
    const om_node *node;
    om_demand demand;
    om_binding own, trial, best;
    int best_cost, trials;
} search;

static bool is_input_var(const om_node *node, int var) {
    for (uint32_t i = 0; i < node->input_count; i++)
        if (om_input_var(node, i) == var)
            return true;
    return false;
}

static bool sets_own_type(const om_node *node) {
    const char *attr = om_type_attr(node);
    if (om_node_has_refs(node) || node->op == OM_OP_SequenceEmpty)
        return false;
    return node->op == OM_OP_ConstantOfShape ||
           (attr && (strcmp(attr, "dtype") == 0 || strcmp(attr, "output_datatype") == 0));
}

static void try_types(search *s, int var, int cost) {
    const om_node *node = s->node;
    if (cost >= s->best_cost || s->trials++ > MOST_TRIALS)
        return;
    if (var == node->schema->var_count) {
        if (s->demand < OM_KERNELS || !om_gap_at(s->legalizer, node, &s->trial).kind) {
            s->best = s->trial;
            s->best_cost = cost;
        }
        return;
    }
    om_type own = s->own.vars[var];
    bool is_input = is_input_var(node, var);
    // A sequence's type follows its elements'.
    s->trial.vars[var] = !is_input && om_type_wrapper(own) ? 0 : own;
    const om_type_set *allowed = node->schema->vars[var].allowed;
    if (!s->trial.vars[var] || om_type_set_has(allowed, own))
        try_types(s, var + 1, cost);
    if (!om_type_is_tensor(own) || !(is_input || sets_own_type(node)) || node->op == OM_OP_Cast)
        return;
    for (size_t i = 0; i < OM_COUNT(CANDIDATES); i++) {
        s->trial.vars[var] = CANDIDATES[i];
        const om_target *target = &s->legalizer->facts.run->options->target;
        bool exists = !om_target_lacks_type(target, CANDIDATES[i]);
        if (exists && CANDIDATES[i] != own && om_type_set_has(allowed, CANDIDATES[i]))
            try_types(s, var + 1, cost + detour_cost(node, om_type_elem(own), CANDIDATES[i]));
    }
}

// A widened sequence is cast back where its elements are taken out.
static bool is_only_read(om_legalizer *legalizer, const om_value *sequence) {
    if (!legalizer->uses)
        legalizer->uses = om_uses_build(legalizer->findings->run->model);
    om_use_list uses = om_uses_of(legalizer->uses, sequence);
    for (size_t i = 0; i < uses.count; i++) {
        const om_node *user = uses.items[i].node;
        if (!user || (user->op != OM_OP_SequenceAt && user->op != OM_OP_ConcatFromSequence &&
                      user->op != OM_OP_SequenceLength))
            return false;
    }
    return true;
}

static void cast_back(om_node *node, uint32_t index, om_elem wide) {
    om_value *result = om_node_divert_output(node, index), *back = node->outputs[index];
    om_elem own = om_type_elem(result->type);
    om_site site = om_after(node);
    back->type = wide;
    // A float beyond a small integer's range has no defined Cast; an int64 wraps.
    if (om_type_kind(wide) == OM_KIND_FLOATING && om_type_kind(own) == OM_KIND_INTEGER &&
        om_elem_about(own)->bits < 64 && !om_node_is(node, OM_MOVES | OM_SELECTS))
        back = om_emit_cast(site, back, OM_INT64);
    // The maximum of no elements is negative, and must come out false.
    if (own == OM_BOOL && node->op == OM_OP_ReduceMax)
        om_adopt(result,
                 om_emit(site, "Greater", OM_BOOL, OM_IN(back, om_emit_scalar(site, wide, 0))));
    else
        om_adopt(result, om_emit_cast(site, back, own));
}

void om_widen_sequence(om_legalizer *legalizer, om_value *sequence, om_type type) {
    om_use_list uses = om_uses_of(legalizer->uses, sequence);
    if (sequence->type == type)
        return;
    sequence->type = type;
    if (sequence->decl) {
        sequence->decl->type = type;
        om_touch_decl(sequence->graph, sequence->decl);
    }
    for (size_t i = 0; i < uses.count; i++)
        if (uses.items[i].node->op != OM_OP_SequenceLength && uses.items[i].node->outputs[0])
            cast_back(uses.items[i].node, 0, om_type_elem(type));
}

static void set_own_type(om_node *node, om_elem elem) {
    if (node->op != OM_OP_ConstantOfShape) {
        om_node_set_attr(node, om_type_attr(node), OM_ATTR_INT)->i = elem;
        return;
    }
    const om_attr *value = om_node_attr(node, "value");
    om_ctx *ctx = node->graph->model->ctx;
    om_tensor *fill = value && value->t ? om_tensor_cast(ctx, value->t, elem, 1) : NULL;
    if (fill)
        om_node_set_attr(node, "value", OM_ATTR_TENSOR)->t = fill;
}

// Range's length must not be rounded to the narrow type on its way in.
static om_value *unrounded(const om_node *node, om_value *input) {
    om_value *source = input;
    while (node->op == OM_OP_Range && source->type == input->type && source->producer &&
           source->producer->op == OM_OP_Cast)
        source = source->producer->inputs[0];
    return om_type_kind(source->type) == OM_KIND_INTEGER ? source : input;
}

static void retype(om_builder *b, const om_binding *binding) {
    om_node *node = b->node;
    for (uint32_t i = 0; i < node->input_count; i++) {
        int var = om_input_var(node, i);
        om_type type = var < 0 ? 0 : binding->vars[var];
        if (om_type_is_tensor(type) && node->inputs[i]->type != type)
            om_node_set_input(node, i,
                              om_cast(b, unrounded(node, node->inputs[i]), om_type_elem(type)));
    }
    for (uint32_t i = 0; i < node->output_count; i++) {
        int var = om_output_var(node, i);
        if (var < 0)
            continue;
        if (sets_own_type(node) && binding->vars[var])
            set_own_type(node, om_type_elem(binding->vars[var]));
        om_elem elem = om_type_elem(om_result_type(node, i, binding));
        om_value *result = node->outputs[i];
        if (!elem || !result->type || elem == om_type_elem(result->type))
            continue;
        if (om_type_wrapper(result->type))
            result->type = om_type_with_elem(result->type, elem);
        else
            cast_back(node, i, elem);
    }
}

void om_widen(om_draft *draft, om_demand demand) {
    om_builder *b = &draft->builder;
    const om_node *node = b->node;
    const om_value *result = om_node_output(node, 0);
    search s = {b->legalizer, node, demand, .best_cost = IMPOSSIBLE};
    if (node->has_graphs || !om_bind_inputs(node, &s.own) ||
        (result && om_type_wrapper(result->type) &&
         (draft->parent || !is_only_read(b->legalizer, result))))
        return;
    om_bind_outputs(node, &s.own);
    if (demand == OM_KERNELS && om_gap_at(b->legalizer, node, &s.own).kind == OM_GAP_SETTING)
        return;
    try_types(&s, 0, 0);
    for (int var = node->schema->var_count; var-- > 0;) {
        if (s.best.vars[var] && s.best.vars[var] != s.own.vars[var]) {
            draft->from = om_type_elem(s.own.vars[var]);
            draft->to = om_type_elem(s.best.vars[var]);
        }
    }
    if (!draft->to)
        return;
    om_weaken(b, s.best_cost >= LOSSY ? OM_LOSSY : OM_EXACT);
    retype(b, &s.best);
}
