// Some targets compute int64 as int32, and clamp the constants that do not fit.
#include "ir/uses.h"
#include "legalize/gaps.h"
#include "legalize/lower/lower.h"

enum { LARGEST_READ = 1 << 16 };

static bool find_oversized(om_run *run, const om_value *value, int64_t *number) {
    const om_tensor *tensor = value && value->type == OM_INT64 ? om_value_tensor(value) : NULL;
    om_numbers numbers;
    if (!tensor || !om_tensor_read(run->ctx, tensor, LARGEST_READ, &numbers))
        return false;
    for (size_t i = 0; i < numbers.count; i++) {
        *number = numbers.ints[i];
        if (*number > INT32_MAX || *number < INT32_MIN)
            return true;
    }
    return false;
}

// As a bound, the largest int32 means what any larger number does: Slice's "to the end", say.
static bool is_bound(om_use use) {
    switch (use.node->op) {
    case OM_OP_Slice:
    case OM_OP_Clip:
        return use.index > 0;
    case OM_OP_Loop:
        return use.index == 0;
    case OM_OP_Shape:
    case OM_OP_Size:
        return true;
    default:
        return false;
    }
}

// Which of two numbers is smaller does not change when one is clamped.
static bool hands_on(const om_node *node) {
    const om_value *result = om_node_output(node, 0);
    return result && result->type == OM_INT64 && (node->op == OM_OP_Cast || om_only_selects(node));
}

typedef struct search {
    om_run *run;
    const om_uses *uses;
    om_map seen; // by value id; what one constant has reached needs no second look
} search;

// A node that would compute something else from the clamped constant, or NULL.
static const om_node *find_victim(search *s, om_value *constant) {
    om_values pending = {0};
    OM_PUSH(s->run->ctx, pending, constant);
    while (pending.count) {
        om_value *value = pending.items[--pending.count];
        void **seen = om_map_slot_id(s->run->ctx, &s->seen, value->id);
        om_use_list uses = *seen ? (om_use_list){0} : om_uses_of(s->uses, value);
        *seen = value;
        for (size_t i = 0; i < uses.count; i++) {
            const om_node *user = uses.items[i].node;
            if (!user || user->callee || is_bound(uses.items[i]))
                continue;
            if (!hands_on(user))
                return user;
            OM_PUSH(s->run->ctx, pending, user->outputs[0]);
        }
    }
    return NULL;
}

static void check_constant(search *s, om_value *value) {
    int64_t number;
    const om_node *victim = find_oversized(s->run, value, &number) ? find_victim(s, value) : NULL;
    if (!victim)
        return;
    om_fault *fault =
        om_fault_add(s->run, om_target_code(s->run, "int64"), victim, om_target_rejecter(s->run),
                     "%s computes with %lld, which %s would clamp to 32 bits",
                     om_node_label(victim), (long long)number, s->run->options->target.title);
    fault->value = value;
    fault->advice = "keep integers within 32 bits, or use a release that has int64";
}

void om_check_int64(om_run *run) {
    if (!om_target_has(&run->options->target, OM_LACKS_INT64))
        return;
    search s = {.run = run, .uses = om_uses_build(run->model)};
    om_nodes nodes = om_model_nodes(run->model);
    om_map checked = {0};
    for (size_t i = 0; i < nodes.count; i++) {
        for (uint32_t k = 0; k < nodes.items[i]->input_count; k++) {
            om_value *input = nodes.items[i]->inputs[k];
            if (!input || input->type != OM_INT64 || om_map_get_id(&checked, input->id))
                continue;
            *om_map_slot_id(run->ctx, &checked, input->id) = input;
            check_constant(&s, input);
        }
    }
}
