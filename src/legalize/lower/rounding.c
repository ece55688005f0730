// Some targets keep 32 bits of each integer, and do some of its arithmetic in float. Sizes and
// indices never notice. A model's inputs may be any numbers, so those are followed to its results.
#include "legalize/gaps.h"
#include "legalize/lower/lower.h"
#include "ops/promote.h"

// What becomes of an input's numbers; each is worse than those before it.
typedef enum fate { HARMLESS, CONVERTED, CUT, ROUNDED } fate;

typedef struct arrival {
    om_value *value;
    bool is_long; // every type on its way has had 64 bits
    bool is_rounded;
} arrival;

typedef struct flow {
    om_ctx *ctx;
    const om_uses *uses;
    OM_VEC(arrival) pending;
    om_map seen;
    fate worst;
} flow;

static bool is_wide(om_type type) {
    return om_type_kind(type) == OM_KIND_INTEGER && om_elem_about(om_type_elem(type))->bits >= 32;
}

// These go through float, or sum so many numbers that 32 bits will not do.
static bool rounds(const om_node *node) {
    static const bool IS_EXACT[OM_OP_COUNT] = {
        [OM_OP_Abs] = true,        [OM_OP_Add] = true,       [OM_OP_BitwiseAnd] = true,
        [OM_OP_BitwiseNot] = true, [OM_OP_BitwiseOr] = true, [OM_OP_BitwiseXor] = true,
        [OM_OP_Cast] = true,       [OM_OP_CastLike] = true,  [OM_OP_Clip] = true,
        [OM_OP_Max] = true,        [OM_OP_Min] = true,       [OM_OP_Mul] = true,
        [OM_OP_Neg] = true,        [OM_OP_Sub] = true,       [OM_OP_TopK] = true};
    return !IS_EXACT[node->op] && !node->has_graphs && !om_node_is(node, OM_MOVES | OM_ASSIGNS);
}

static void arrive(flow *f, om_value *value, bool is_long, bool is_rounded) {
    is_long = is_long && om_elem_about(om_type_elem(value->type))->bits > 32;
    uint64_t key = 4 * (uint64_t)value->id + (is_long ? 2 : 0) + is_rounded;
    void **seen = om_map_slot_id(f->ctx, &f->seen, key);
    if (!*seen)
        OM_PUSH(f->ctx, f->pending, ((arrival){value, is_long, is_rounded}));
    *seen = value;
}

static void meet(flow *f, fate outcome) {
    f->worst = outcome > f->worst ? outcome : f->worst;
}

// As opposed to an index or a size.
static bool is_number(om_use use) {
    const om_node *node = use.node;
    if (node->op == OM_OP_Loop || node->op == OM_OP_Scan)
        return use.index >= 2 || node->op == OM_OP_Scan;
    const om_schema *schema = node->schema;
    if (!schema || node->op == OM_OP_Range)
        return false;
    int var = om_schema_input(schema, use.index)->var;
    return var == schema->outputs[0].var || om_node_is(node, OM_COMPARES) ||
           (node->op == OM_OP_Cast || (node->op == OM_OP_CastLike && !use.index));
}

static void follow(flow *f, arrival at, om_use use) {
    const om_node *node = use.node ? use.node : use.graph->owner;
    if (!node) {
        meet(f, at.is_rounded ? ROUNDED : at.is_long ? CUT : HARMLESS);
        return;
    }
    if (use.node && !is_number(use))
        return;
    bool is_cast = node->op == OM_OP_Cast || node->op == OM_OP_CastLike;
    om_kind kind = node->outputs[0] ? om_type_kind(node->outputs[0]->type) : OM_KIND_OTHER;
    if (is_cast && kind == OM_KIND_FLOATING && at.is_rounded)
        meet(f, ROUNDED);
    else if (kind != OM_KIND_INTEGER && !node->has_graphs && at.is_long)
        meet(f, CONVERTED);
    for (uint32_t i = 0; i < (node->op == OM_OP_TopK ? 1 : node->output_count); i++)
        if (node->outputs[i] && is_wide(node->outputs[i]->type))
            arrive(f, node->outputs[i], at.is_long, at.is_rounded || rounds(node));
}

static fate fate_of(om_run *run, const om_uses *uses, om_value *input) {
    flow f = {.ctx = run->ctx, .uses = uses};
    arrive(&f, input, true, false);
    while (f.pending.count && f.worst < ROUNDED) {
        arrival at = f.pending.items[--f.pending.count];
        om_use_list list = om_uses_of(uses, at.value);
        for (size_t i = 0; i < list.count; i++)
            follow(&f, at, list.items[i]);
    }
    return f.worst;
}

// With the loss written out, every runtime gives what the target will, and so `verify` sees it.
static void pass_through(om_value *input, om_elem narrow, om_use_list uses) {
    om_site site = {input->graph, input->graph->first, NULL};
    om_value *kept =
        om_emit_cast(site, om_emit_cast(site, input, narrow), om_type_elem(input->type));
    for (size_t i = 0; i < uses.count; i++)
        if (uses.items[i].node)
            om_node_set_input(uses.items[i].node, uses.items[i].index, kept);
}

bool om_lower_large_integers(om_run *run) {
    static const char *const LIMITS[] = {[CONVERTED] = "misreads any beyond 32 bits",
                                         [CUT] = "keeps only 32 bits of each",
                                         [ROUNDED] = "computes with them in float"};
    const om_decls *inputs = &run->model->graph->inputs;
    const om_uses *uses = NULL;
    bool edited = false;
    for (size_t i = 0;
         om_target_has(&run->options->target, OM_ROUNDS_INTEGERS) && i < inputs->count; i++) {
        om_value *input = inputs->items[i]->value;
        if (!input || input->initializer || !is_wide(input->type))
            continue;
        uses = uses ? uses : om_uses_build(run->model);
        fate worst = fate_of(run, uses, input);
        if (worst == HARMLESS)
            continue;
        const char *message = om_format(run->ctx, "the input '%.*s' holds %s numbers, and %s %s",
                                        OM_S(input->name), om_type_name(run->ctx, input->type),
                                        run->options->target.title, LIMITS[worst]);
        if (worst == CONVERTED) {
            om_warning_add(run, om_target_code(run, "unlisted"), NULL, "%s", message);
            continue;
        }
        om_fault *fault = om_fault_add(run, om_target_code(run, "int64"), NULL,
                                       om_target_rejecter(run), "%s", message);
        om_elem narrow = worst == CUT ? OM_INT32 : OM_FLOAT;
        fault->value = input;
        if (om_fault_repair(run, fault, OM_LOSSY, "pass it through %s, which is exact up to 2**%d",
                            om_type_name(run->ctx, narrow), om_elem_about(narrow)->digits)) {
            pass_through(input, narrow, om_uses_of(uses, input));
            edited = true;
        }
    }
    return edited;
}
