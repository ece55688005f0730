// Loop, Scan and SequenceMap: a body that runs many times. Its values get the shapes that hold in
// every round. A symbol made inside stands for another number in each round, so it never leaves.
#include "check/shapes/rule.h"

// After so many rounds without settling, the carried values are taken as unknown.
enum { MAX_ROUNDS = 5 };

// Body inputs from `first_input` on are fed by body outputs from `first_output` on.
typedef struct carried {
    const om_graph *body;
    size_t count, first_input, first_output;
    const om_shape **shapes;
    uint32_t outside; // the id of the last symbol from before the body
} carried;

static carried start_body(om_infer *at, size_t count, size_t first_input, size_t first_output) {
    return (carried){om_node_graph(at->node, 0),
                     count,
                     first_input,
                     first_output,
                     OM_ARRAY(at->ctx, const om_shape *, count),
                     at->dims->last_id};
}

static const om_shape *body_result(om_infer *at, const carried *loop, size_t index) {
    return om_shape_forget(at->dims, om_decl_shape(&loop->body->outputs, index), loop->outside);
}

static const om_shape *input_shape(const om_infer *at, size_t index) {
    const om_value *value = om_node_input(at->node, index);
    return value ? value->shape : NULL;
}

// Widens the carried shapes until another round would change nothing. Keeps that round's flaws.
static void settle(om_infer *at, carried *loop) {
    size_t first = at->flaws.count;
    at->conditions++;
    for (int round = 1, settled = 0; !settled; round++) {
        at->flaws.count = first;
        bool give_up = round == MAX_ROUNDS || at->visits_left <= 0;
        for (size_t i = 0; i < loop->count; i++) {
            if (give_up)
                loop->shapes[i] = NULL;
            om_infer_assign(at, om_decl_value(&loop->body->inputs, loop->first_input + i),
                            loop->shapes[i]);
        }
        om_infer_graph(at, loop->body);
        settled = 1;
        for (size_t i = 0; i < loop->count && !at->observer; i++) {
            const om_shape *next = body_result(at, loop, loop->first_output + i);
            // What a fault leaves unknown must not hide that fault in the next round.
            if (om_infer_failed(at, first))
                next = loop->shapes[i];
            next = om_shape_join(at->dims, loop->shapes[i], next);
            settled &= next == loop->shapes[i];
            loop->shapes[i] = next;
        }
    }
    at->conditions--;
}

// Gives output `index` the shape `round`, with `length` put in at `axis`.
static void give_stacked(om_infer *at, size_t index, const om_shape *round, int64_t axis,
                         om_dim length) {
    if (!round || round->sequence || round->rank < 0)
        return;
    int place = om_need_axis(at, OM_FAILS_ALL, axis, round->rank + 1);
    if (place < 0)
        return;
    om_sizes sizes;
    for (int i = 0; i < round->rank; i++)
        sizes[i + (i >= place)] = round->dims[i];
    sizes[place] = length;
    om_give(at, index, round->rank + 1, sizes);
}

// ONNX Runtime gives the counter and the condition the rank that the body declares.
// Without one there, the condition keeps the rank of `first`, its value before the first round.
static void bind_number(om_infer *at, const om_graph *body, size_t index, om_dim number,
                        const om_shape *first) {
    if (index >= body->inputs.count)
        return;
    const om_decl *decl = body->inputs.items[index];
    int rank = decl->rank < 0 && first ? first->rank : decl->rank;
    const om_shape *shape =
        om_shape_tensor(at->dims, rank > 0, (om_dim[]){om_number(at, 1)}, &number);
    // ONNX's inference gives the condition the rank of `first`, whatever the body declares.
    at->disputed |= first && first->rank != rank;
    om_infer_assign(at, decl->value, at->observer ? om_shape_element(at->dims, first) : shape);
}

static bool is_true(const om_shape *flag) {
    return flag && flag->data && flag->count == 1 && om_dim_is(flag->data[0], 1);
}

// A list that gains one tensor in each round has a known length after the last.
static const om_shape *count_appends(om_infer *at, const carried *loop, size_t index,
                                     const om_shape *result, om_dim rounds) {
    const om_shape *initial = input_shape(at, 2 + index);
    const om_value *next = om_decl_value(&loop->body->outputs, 1 + index);
    const om_node *append = next ? next->producer : NULL;
    if (!result || !result->sequence || !initial || !append || append->op != OM_OP_SequenceInsert ||
        om_node_input(append, 0) != om_decl_value(&loop->body->inputs, 2 + index))
        return result;
    return om_shape_sequence(at->dims, om_shape_element(at->dims, result),
                             om_dim_add(at->dims, initial->length, rounds));
}

void om_rule_loop(om_infer *at) {
    const om_node *node = at->node;
    carried loop = start_body(at, node->input_count > 2 ? node->input_count - 2 : 0, 2, 1);
    if (!loop.body)
        return;
    om_need_single(at, OM_FAILS_RUN, 0);
    om_need_single(at, OM_FAILS_RUN, 1);
    om_dim limit = at->observer ? NULL : om_in_number(at, 0);
    bind_number(at, loop.body, 0, om_dim_symbol(at->dims, NULL, limit), NULL);
    bind_number(at, loop.body, 1, om_number(at, 1), om_in(at, 1));
    for (size_t i = 0; i < loop.count && !at->observer; i++)
        loop.shapes[i] = input_shape(at, 2 + i);
    size_t first = at->flaws.count;
    settle(at, &loop);
    bool failed = om_infer_failed(at, first);

    bool starts = !om_node_input(node, 1) || is_true(om_in(at, 1));
    bool never_breaks = starts && is_true(om_decl_shape(&loop.body->outputs, 0));
    om_dim rounds = never_breaks ? om_dim_max(at->dims, limit, om_number(at, 0)) : NULL;
    bool runs = starts && limit && limit->least > 0;
    // A body that fails in any round is a fault, but no proof against a branch before the loop.
    if (!at->observer && ((limit && limit->most <= 0) || om_dim_is(om_in_number(at, 1), 0)))
        om_limit_reach(at, first, at->flaws.count, OM_NEVER_REACHED);
    else if (at->assumptions && !runs)
        om_limit_reach(at, first, at->flaws.count, OM_PERHAPS_REACHED);
    for (size_t i = 0; i < loop.count && !failed; i++) {
        const om_shape *last = runs ? body_result(at, &loop, 1 + i) : loop.shapes[i];
        om_give_shape(at, i, count_appends(at, &loop, i, last, rounds));
        // ONNX's inference takes it that a list's tensors are all like those that it starts with.
        const om_shape *initial = input_shape(at, 2 + i);
        bool is_list = initial && initial->sequence && initial->rank >= 0;
        at->disputed |= is_list;
        if (is_list && at->observer)
            om_give_shape(at, i, initial);
    }
    for (size_t i = loop.count; i < node->output_count; i++)
        give_stacked(at, i, body_result(at, &loop, 1 + i), 0, rounds);
}

// `x` without `axis`, whose size joins `length`.
static const om_shape *one_step(om_infer *at, const om_shape *x, int64_t axis, om_dim *length) {
    int place = x ? om_need_axis(at, OM_FAILS_ALL, axis, x->rank) : -1;
    if (place < 0)
        return NULL;
    *length = om_need_equal(at, OM_FAILS_ALL, *length, "steps in one input", x->dims[place],
                            "in another");
    om_sizes sizes;
    for (int i = 0; i + 1 < x->rank; i++)
        sizes[i] = x->dims[i + (i >= place)];
    return om_shape_tensor(at->dims, x->rank - 1, sizes, NULL);
}

// Until opset 9 the first input held the lengths, and all the rest had a batch axis in front.
void om_rule_scan(om_infer *at) {
    size_t batched = om_since(at) < 9, inputs = at->node->input_count;
    int64_t scanned = om_attr_int(at->node, "num_scan_inputs", -1);
    if (scanned < 0 || (uint64_t)scanned + batched > inputs)
        return;
    inputs -= batched;
    carried loop = start_body(at, inputs - (size_t)scanned, 0, 0);
    if (!loop.body)
        return;
    om_dim batch = NULL, steps = NULL;
    for (size_t i = 0; i < inputs; i++) {
        const om_shape *x = batched ? one_step(at, om_in(at, i + 1), 0, &batch) : om_in(at, i);
        if (i < loop.count)
            loop.shapes[i] = x;
        else
            om_infer_assign(
                at, om_decl_value(&loop.body->inputs, i),
                one_step(at, x, om_attr_at(at, "scan_input_axes", i - loop.count, 0), &steps));
    }
    const om_shape **initial = om_copy(at->ctx, loop.shapes, loop.count, sizeof *loop.shapes);
    settle(at, &loop);
    for (size_t i = 0; i < loop.count; i++) {
        const om_shape *next = body_result(at, &loop, i);
        at->disputed |= initial[i] != loop.shapes[i];
        if (initial[i] && next && om_shapes_clash(initial[i], next))
            om_refuse(at, OM_CODE_SHAPE_MISMATCH, OM_FAILS_ALL,
                      "'s body turns a state of shape %s into %s",
                      om_sizes_text(at->ctx, initial[i]->rank, initial[i]->dims),
                      om_sizes_text(at->ctx, next->rank, next->dims));
    }
    for (size_t i = 0; i < at->node->output_count; i++) {
        if (i < loop.count)
            om_give_like(at, i, loop.shapes[i]);
        else
            give_stacked(at, i, body_result(at, &loop, i),
                         om_attr_at(at, "scan_output_axes", i - loop.count, 0), steps);
        if (batched && at->node->outputs[i])
            give_stacked(at, i, at->node->outputs[i]->shape, 0, batch);
    }
}

void om_rule_sequence_map(om_infer *at) {
    carried loop = start_body(at, 0, 0, 0);
    if (!loop.body)
        return;
    for (size_t i = 0; i < loop.body->inputs.count; i++)
        om_infer_assign(at, om_decl_value(&loop.body->inputs, i),
                        om_shape_element(at->dims, input_shape(at, i)));
    settle(at, &loop);
    om_dim length = input_shape(at, 0) ? input_shape(at, 0)->length : NULL;
    for (size_t i = 0; i < at->node->output_count; i++)
        om_give_shape(at, i, om_shape_sequence(at->dims, body_result(at, &loop, i), length));
}
