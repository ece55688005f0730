// Removes sequences: follows what each one holds, and hands its readers the tensors.
// A group of sequences is walked twice: first to see that every node can go, then to rewrite.
#include "check/shapes.h"
#include "ir/shape.h"
#include "legalize/lower/lower.h"

// Each edit of a list copies it, and each element of a mapped one copies a graph.
enum { LONGEST_EDITED_LIST = 1024, LONGEST_MAPPED_LIST = 64 };

typedef struct contents {
    om_pieces pieces; // counts if it has a `whole`; else `items` do
    om_values items;
    const om_value *carried; // a loop body's input, whose unknown elements come before `items`
} contents;

typedef struct walk {
    om_builder *b; // builds before the node at hand
    const om_linked *group;
    om_map contents; // by value id
    bool rewriting;
} walk;

static bool is_sequence(const om_value *value) {
    return value && om_type_wrapper(value->type) == OM_WRAP_SEQUENCE;
}

static om_type sequence_key(const om_run *run, om_type type) {
    (void)run;
    return om_type_wrapper(type) == OM_WRAP_SEQUENCE;
}

static bool record(walk *w, const om_value *sequence, contents held) {
    if (sequence)
        *om_map_slot_id(w->b->ctx, &w->contents, sequence->id) =
            om_copy(w->b->ctx, &held, 1, sizeof held);
    return true;
}

static bool look_up(const walk *w, const om_value *sequence, contents *held) {
    const contents *found = sequence ? om_map_get_id(&w->contents, sequence->id) : NULL;
    const om_node *owner = sequence ? sequence->graph->owner : NULL;
    if (found)
        *held = *found;
    else if (owner && owner->op == OM_OP_Loop && sequence->kind == OM_VALUE_INPUT)
        *held = (contents){.carried = sequence};
    else
        return false;
    return true;
}

// Also turns a split into a list, if the number of its pieces is known.
static bool look_up_list(walk *w, const om_value *sequence, contents *held) {
    if (!look_up(w, sequence, held))
        return false;
    if (!held->pieces.whole)
        return true;
    om_dim length = sequence->shape ? sequence->shape->length : NULL;
    if (!length || !om_dim_fixed(length) || length->number > LONGEST_EDITED_LIST)
        return false;
    om_values items = {0};
    for (int64_t i = 0; i < length->number; i++) {
        om_value *item = held->pieces.whole;
        if (w->rewriting)
            item = om_piece_at(w->b, &held->pieces, om_scalar(w->b, OM_INT64, (double)i));
        OM_PUSH(w->b->ctx, items, item);
    }
    *held = (contents){.items = items};
    return true;
}

// False unless `position` is known and below `limit`. A negative one counts back from `count`.
static bool known_index(const om_value *position, size_t count, size_t limit, size_t *index) {
    int64_t number;
    if (!om_known_int(position, &number))
        return false;
    *index = (size_t)(number < 0 ? number + (int64_t)count : number);
    return *index < limit;
}

static void replace_with_copy(om_node *node, om_value *value) {
    om_node_replace(node, om_emit(om_before(node), "Identity", value->type, OM_IN(value)));
}

static bool follow_construct(walk *w, om_node *node) {
    contents held = {0};
    for (uint32_t i = 0; i < node->input_count; i++) {
        if (!node->inputs[i])
            return false;
        OM_PUSH(w->b->ctx, held.items, node->inputs[i]);
    }
    return record(w, node->outputs[0], held);
}

static bool follow_split(walk *w, om_node *node) {
    om_pieces pieces = {.whole = node->inputs[0],
                        .sizes = om_node_input(node, 1),
                        .axis = om_attr_int(node, "axis", 0),
                        .rank = om_value_rank(node->inputs[0])};
    pieces.squeezed = !pieces.sizes && !om_attr_int(node, "keepdims", 1);
    int sizes_rank = pieces.sizes ? om_value_rank(pieces.sizes) : 0;
    if (sizes_rank < 0 || sizes_rank > 1)
        return false;
    if (pieces.rank >= 0 && (pieces.axis < -pieces.rank || pieces.axis >= pieces.rank))
        return false;
    return record(w, node->outputs[0], (contents){.pieces = pieces});
}

// SequenceInsert and SequenceErase, which both default to the end.
static bool follow_edit(walk *w, om_node *node) {
    contents held;
    if (!look_up_list(w, node->inputs[0], &held))
        return false;
    bool inserts = node->op == OM_OP_SequenceInsert;
    const om_value *position = om_node_input(node, inserts ? 2 : 1);
    om_values before = held.items;
    size_t places = before.count + inserts;
    size_t index = places - 1;
    if (places == 0 || places > LONGEST_EDITED_LIST || (held.carried && (position || !inserts)))
        return false;
    if (position && !known_index(position, before.count, places, &index))
        return false;
    held.items = (om_values){0};
    for (size_t i = 0; i < places; i++) {
        if (i == index && inserts)
            OM_PUSH(w->b->ctx, held.items, node->inputs[1]);
        if (i < before.count && (i != index || inserts))
            OM_PUSH(w->b->ctx, held.items, before.items[i]);
    }
    return record(w, node->outputs[0], held);
}

static om_value *position_from_front(om_builder *b, const om_pieces *pieces, om_value *given) {
    int64_t number;
    if (om_known_int(given, &number) && number >= 0)
        return om_scalar(b, OM_INT64, (double)number);
    om_value *position = om_cast(b, given, OM_INT64);
    if (om_value_rank(given) != 0)
        position = OM_MAKE(b, "Reshape", position, om_ints(b, NULL, 0));
    // Mod takes the divisor's sign.
    return OM_MAKE(b, "Mod", position, om_piece_count(b, pieces));
}

static bool follow_at(walk *w, om_node *node) {
    contents held;
    size_t index;
    if (!look_up(w, node->inputs[0], &held) || held.carried)
        return false;
    if (held.pieces.whole) {
        if (w->rewriting) {
            om_value *position = position_from_front(w->b, &held.pieces, node->inputs[1]);
            om_node_replace(node, om_piece_at(w->b, &held.pieces, position));
        }
        return true;
    }
    if (!known_index(node->inputs[1], held.items.count, held.items.count, &index))
        return false;
    if (w->rewriting)
        replace_with_copy(node, held.items.items[index]);
    return true;
}

static bool follow_length(walk *w, om_node *node) {
    contents held;
    if (!look_up(w, node->inputs[0], &held) || held.carried)
        return false;
    if (w->rewriting)
        om_node_replace(node, held.pieces.whole
                                  ? om_piece_count(w->b, &held.pieces)
                                  : om_scalar(w->b, OM_INT64, (double)held.items.count));
    return true;
}

static om_value *concatenate(om_builder *b, om_values items, int64_t axis, bool new_axis) {
    om_value **parts = om_copy(b->ctx, items.items, items.count, sizeof *parts);
    for (size_t i = 0; new_axis && i < items.count; i++)
        parts[i] = om_unsqueeze(b, parts[i], axis);
    return om_concat(b, axis, parts, items.count);
}

// The cases that need not know how many pieces there are.
static bool follow_rejoin(walk *w, om_node *node, const om_pieces *pieces, int64_t axis,
                          bool new_axis) {
    int rank = pieces->rank + new_axis - pieces->squeezed;
    if (pieces->rank < 0 || axis < -rank || axis >= rank)
        return false;
    axis = axis < 0 ? axis + rank : axis;
    if (!pieces->squeezed && (new_axis || axis != (pieces->axis + rank) % rank))
        return false;
    if (w->rewriting && pieces->squeezed)
        replace_with_copy(node, om_join_pieces(w->b, pieces, (int)axis, new_axis));
    else if (w->rewriting)
        replace_with_copy(node, pieces->whole);
    return true;
}

static bool follow_concat(walk *w, om_node *node) {
    int64_t axis = om_attr_int(node, "axis", 0);
    bool new_axis = om_attr_int(node, "new_axis", 0) != 0;
    contents held;
    if (!look_up(w, node->inputs[0], &held) || held.carried)
        return false;
    if (held.pieces.whole && follow_rejoin(w, node, &held.pieces, axis, new_axis))
        return true;
    if (!look_up_list(w, node->inputs[0], &held) || held.items.count == 0)
        return false;
    if (w->rewriting)
        om_node_replace(node, concatenate(w->b, held.items, axis, new_axis));
    return true;
}

// Branches that return lists of one length return the tensors instead.
static bool follow_if_result(walk *w, om_node *node, size_t index) {
    om_graph *branches[] = {om_attr_graph(node, "then_branch"), om_attr_graph(node, "else_branch")};
    contents held[2];
    for (size_t side = 0; side < 2; side++) {
        om_graph *branch = branches[side];
        w->b->site = (om_site){branch, NULL, node};
        if (!branch || branch->outputs.count != node->output_count ||
            !look_up_list(w, branch->outputs.items[index]->value, &held[side]) ||
            held[side].carried)
            return false;
    }
    if (held[0].items.count != held[1].items.count || held[0].items.count == 0)
        return false;
    if (!w->rewriting)
        return record(w, node->outputs[index], held[0]);
    contents result = {0};
    for (size_t i = 0; i < held[0].items.count; i++) {
        for (size_t side = 0; side < 2; side++)
            om_add_output(branches[side], held[side].items.items[i], node);
        OM_PUSH(w->b->ctx, result.items, om_add_result(node, held[0].items.items[i]->type));
    }
    record(w, node->outputs[index], result);
    for (size_t side = 0; side < 2; side++)
        om_drop_decl(branches[side], &branches[side]->outputs, index);
    om_drop_result(node, index);
    return true;
}

// A scan output needs one shape in every round. Stacking the list afterwards proves that too.
static bool has_uniform_elements(const om_linked *group, const om_value *sequence) {
    const om_shape *shape = sequence->shape;
    bool known = shape && shape->rank >= 0;
    for (int axis = 0; known && axis < shape->rank; axis++)
        known = shape->dims[axis] != NULL;
    for (size_t i = group->nodes.count; !known && i-- > 0;) {
        const om_node *user = group->nodes.items[i];
        if (user->graph != sequence->graph)
            continue;
        if (user == sequence->producer)
            break;
        known = user->op == OM_OP_ConcatFromSequence && user->inputs[0] == sequence &&
                om_attr_int(user, "new_axis", 0);
    }
    return known;
}

static void append_by_scan_output(walk *w, om_node *loop, size_t index, om_values first,
                                  om_values items, int rank) {
    om_graph *body = om_attr_graph(loop, "body");
    bool several = items.count > 1;
    om_value *round = items.items[0];
    w->b->site = (om_site){body, NULL, loop};
    if (several)
        round = concatenate(w->b, items, 0, true);
    om_add_output(body, round, loop);
    om_pieces pieces = {om_add_result(loop, round->type), NULL, 0, rank + 1, true};
    w->b->site = om_after(loop);
    if (several) {
        om_pieces rounds = {pieces.whole, NULL, 0, rank + 2, true};
        pieces.whole = om_join_pieces(w->b, &rounds, 0, false);
    }
    if (first.count)
        pieces.whole = om_concat(w->b, 0, OM_IN(concatenate(w->b, first, 0, true), pieces.whole));
    record(w, loop->outputs[index], (contents){.pieces = pieces});
    // The trip count and the condition come before the carried values; the body returns only the
    // condition before them.
    om_drop_result(loop, index);
    om_drop_decl(body, &body->outputs, index + 1);
    body->inputs.items[index + 2]->value->kind = OM_VALUE_RESULT;
    om_drop_decl(body, &body->inputs, index + 2);
    loop->input_count--;
    memmove(loop->inputs + index + 2, loop->inputs + index + 3,
            (loop->input_count - index - 2) * sizeof *loop->inputs);
}

// What each round only appends to a list is a scan output.
static bool follow_loop_result(walk *w, om_node *loop, size_t index) {
    om_graph *body = om_attr_graph(loop, "body");
    const om_value *result = loop->outputs[index];
    contents start;
    contents end;
    if (!body || body->inputs.count != loop->input_count || index + 2 >= loop->input_count ||
        body->outputs.count != (size_t)loop->output_count + 1 ||
        !look_up(w, loop->inputs[index + 2], &start) ||
        !look_up(w, body->outputs.items[index + 1]->value, &end))
        return false;
    if (start.pieces.whole || start.carried || end.items.count == 0 ||
        end.carried != body->inputs.items[index + 2]->value)
        return false;
    int rank = om_value_rank(result);
    if (rank < 0 || !om_has_fixed_trips(loop) || !has_uniform_elements(w->group, result))
        return false;
    if (w->rewriting)
        append_by_scan_output(w, loop, index, start.items, end.items, rank);
    else
        record(w, result, (contents){.pieces = {end.items.items[0], NULL, 0, rank + 1, true}});
    return true;
}

static bool can_copy(om_graph *body, const om_node *map) {
    if (!body || body->function || body->initializers.count ||
        body->inputs.count != map->input_count || body->outputs.count != map->output_count)
        return false;
    om_nodes nodes = {0};
    om_graph_collect(body, &nodes);
    for (size_t i = 0; i < nodes.count; i++)
        if (om_node_handles(nodes.items[i], OM_WRAP_SEQUENCE) ||
            om_node_handles(nodes.items[i], OM_WRAP_OPTIONAL))
            return false;
    return true;
}

// Each element gets a copy of the body.
static bool follow_map(walk *w, om_node *node) {
    om_ctx *ctx = w->b->ctx;
    om_graph *body = om_attr_graph(node, "body");
    contents *lists = OM_ARRAY(ctx, contents, node->input_count);
    contents *results = OM_ARRAY(ctx, contents, node->output_count);
    om_value **arguments = OM_ARRAY(ctx, om_value *, node->input_count);
    if (!can_copy(body, node))
        return false;
    for (uint32_t i = 0; i < node->input_count; i++)
        if (is_sequence(node->inputs[i]) &&
            (!look_up_list(w, node->inputs[i], &lists[i]) || lists[i].carried ||
             lists[i].items.count != lists[0].items.count ||
             lists[i].items.count > LONGEST_MAPPED_LIST))
            return false;
    for (size_t place = 0; place < lists[0].items.count; place++) {
        for (uint32_t i = 0; i < node->input_count; i++)
            arguments[i] =
                is_sequence(node->inputs[i]) ? lists[i].items.items[place] : node->inputs[i];
        om_values made = w->rewriting
                             ? om_inline_graph(w->b->facts->run, w->b->site, body, arguments)
                             : (om_values){0};
        for (uint32_t i = 0; i < node->output_count; i++)
            OM_PUSH(ctx, results[i].items,
                    made.count ? made.items[i] : body->outputs.items[i]->value);
    }
    for (uint32_t i = 0; i < node->output_count; i++)
        record(w, node->outputs[i], results[i]);
    return true;
}

// Last result first, since rewriting one moves those after it.
static bool follow_results(walk *w, om_node *node, bool (*follow_one)(walk *, om_node *, size_t)) {
    for (size_t i = node->output_count; i-- > 0;)
        if (is_sequence(node->outputs[i]) && !follow_one(w, node, i))
            return false;
    return true;
}

static bool follow_node(walk *w, om_node *node) {
    contents held;
    if (om_node_has_refs(node) || !om_node_output(node, 0))
        return false;
    switch (node->op) {
    case OM_OP_SequenceEmpty:
    case OM_OP_SequenceConstruct:
        return follow_construct(w, node);
    case OM_OP_SplitToSequence:
        return follow_split(w, node);
    case OM_OP_SequenceInsert:
    case OM_OP_SequenceErase:
        return follow_edit(w, node);
    case OM_OP_Identity:
        return look_up(w, node->inputs[0], &held) && record(w, node->outputs[0], held);
    case OM_OP_SequenceAt:
        return follow_at(w, node);
    case OM_OP_SequenceLength:
        return follow_length(w, node);
    case OM_OP_ConcatFromSequence:
        return follow_concat(w, node);
    case OM_OP_SequenceMap:
        return follow_map(w, node);
    case OM_OP_If:
        return follow_results(w, node, follow_if_result);
    case OM_OP_Loop:
        return follow_results(w, node, follow_loop_result);
    default:
        return false;
    }
}

static const om_node *follow(om_builder *b, const om_linked *group, bool rewriting) {
    walk w = {.b = b, .group = group, .rewriting = rewriting};
    for (size_t i = 0; i < group->nodes.count; i++) {
        om_node *node = group->nodes.items[i];
        b->site = om_before(node);
        if (!follow_node(&w, node))
            return node;
        if (rewriting && is_sequence(om_node_output(node, 0)) && node->op != OM_OP_If &&
            node->op != OM_OP_Loop)
            om_node_remove(node);
    }
    return NULL;
}

const om_container om_sequences = {
    .topic = "sequence",
    .noun = "a sequence",
    .repair = "work on the tensors themselves",
    .advice = "keep the elements in one tensor, or use a Python list whose length tracing can see",
    .key_of = sequence_key,
    .follow = follow,
};
