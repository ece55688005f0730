// Some exporters insert Casts by the types that they believe in. Once a repair changes one
// of those, such a Cast can undo the repair, and the file does not say which Casts are the user's.
#include "repair/types/engine.h"

static om_elem elem_was(const om_value *value) {
    return om_type_elem(value->meant->was);
}

// What the exporter took the group's operands to be, before its own Casts.
typedef struct belief {
    om_elem weighed; // by the rules of promotion
    om_elem flat;    // with every operand as a tensor, as it does for sizes and comparisons
} belief;

static belief belief_of(const om_group *group) {
    om_promotion weighed = {0}, flat = {0};
    for (size_t i = 0; i < group->count; i++) {
        const om_value *source = om_cast_source(group->operands[i].value);
        bool is_number = om_value_tensor(source) && source->meant->strength == OM_NUMBER;
        om_promotion_add(&weighed, elem_was(source), source->meant->strength);
        // It has converted the constants already, so only their kind still tells.
        om_promotion_add(&flat, elem_was(source),
                         is_number && !om_node_is(group->node, OM_COMPARES) ? OM_NUMBER
                                                                            : OM_TENSOR);
    }
    return (belief){om_promotion_result(&weighed, true), om_promotion_result(&flat, true)};
}

// For a type that the opset lacks, it casts the operands to another and the result back.
static bool is_detour(const om_engine *engine, const om_node *node, om_elem home) {
    om_use_list uses = om_uses_of(engine->uses, om_node_output(node, 0));
    for (size_t i = 0; i < uses.count; i++) {
        const om_node *user = uses.items[i].node;
        if (!user || user->op != OM_OP_Cast || !user->outputs[0] ||
            elem_was(user->outputs[0]) != home)
            return false;
    }
    return uses.count > 0;
}

static bool exporter_would_cast(const om_engine *engine, const om_group *group, belief believed,
                                om_elem target) {
    const om_node *node = group->node;
    bool was_integral = om_type_kind(believed.weighed) != OM_KIND_FLOATING;
    if (target == believed.weighed || target == believed.flat ||
        is_detour(engine, node, believed.weighed))
        return true;
    // Two 0-d tensors meet in the last one's type.
    if (node->outputs[0] && node->outputs[0]->meant->strength == OM_SCALAR && group->count == 2 &&
        group->operands[1].value->meant->strength == OM_SCALAR &&
        target == elem_was(om_cast_source(group->operands[1].value)))
        return true;
    if (node->op == OM_OP_Div || node->op == OM_OP_Pow || om_node_is(node, OM_FLOAT_MATH))
        return was_integral && target == OM_FLOAT;
    return was_integral && target == OM_INT64 && om_node_is(node, OM_ACCUMULATES | OM_COMPARES);
}

static om_elem computed_type(const om_engine *engine, const om_group *group) {
    return om_reading_of(engine, group, om_group_promotion(engine, group), NULL).elem;
}

// Offers to drop or keep the Cast of `operand`, and says whether to drop it.
static bool ask(om_engine *engine, om_cause *cause, const om_node *place_node, const om_value *cast,
                bool drop_is_likelier, bool listed) {
    om_ctx *ctx = engine->ctx;
    uint64_t place = om_place("cast", place_node, NULL);
    for (int option = !listed; option < 2 && om_wants_alternative(engine, listed); option++) {
        bool drops = drop_is_likelier == (option == 0);
        const char *type = om_type_name(ctx, cast->meant->was);
        om_cause_offer(
            engine, cause,
            (om_alternative){
                {place, option},
                .node = cast->producer,
                .listed = listed,
                .unlikeliness = listed ? 2 : 4,
                .repair = om_format(ctx, "%s %s, the Cast to %s", drops ? "drop" : "keep",
                                    om_node_label(cast->producer), type),
                .source = drops ? "a program with no conversion here, which the exporter added"
                                : om_format(ctx, "a program that converts to %s here", type)});
    }
    return drop_is_likelier == (om_chosen(engine->run, place) == 0);
}

static void skip_promotion_casts(om_engine *engine, om_group *group, om_cause *cause) {
    belief believed = belief_of(group);
    om_elem with_casts = computed_type(engine, group);
    const om_value *asked = NULL;
    bool detours = is_detour(engine, group->node, believed.weighed);
    bool undoes_repair = false, loses = false;
    for (size_t i = 0; i < group->count; i++) {
        om_operand *operand = &group->operands[i];
        om_value *source = om_cast_source(operand->value);
        om_elem target = elem_was(operand->value);
        if (source == operand->value || elem_was(source) == target ||
            operand->value->meant->cause || !exporter_would_cast(engine, group, believed, target))
            continue;
        // On a detour, the Cast that promotes comes before the one that leaves.
        if (detours && source->meant->behind && elem_was(source) == believed.weighed)
            source = om_cast_source(source);
        operand->source = source;
        bool holds = om_elem_holds(target, om_type_elem(source->type)) || target == with_casts;
        bool truncates = om_type_kind(source->type) > om_type_kind(target) ||
                         (!om_elem_holds(target, om_type_elem(source->type)) &&
                          om_type_kind(target) == OM_KIND_INTEGER);
        loses |= !holds || truncates;
        undoes_repair |= source->meant->cause && (!holds || truncates);
        if (!asked || source->meant->cause)
            asked = operand->value;
    }
    om_elem without = asked ? computed_type(engine, group) : with_casts;
    bool matters = asked && without && (without != with_casts || loses || detours);
    // Sizes compare the same in either type.
    bool is_size = asked && asked->meant->is_plain && cause->code == OM_CODE_LOST_INT &&
                   om_node_is(group->node, OM_COMPARES);
    bool listed = !is_size && (undoes_repair || without != with_casts);
    if (matters && ask(engine, cause, group->node, asked, true, listed)) {
        if (group->node->outputs[0])
            group->node->outputs[0]->meant->left_detour = detours;
        return;
    }
    // The question has been asked, or there is none, so the Casts need not raise it again.
    for (size_t i = 0; i < group->count; i++) {
        om_operand *operand = &group->operands[i];
        operand->value->meant->bypassed += engine->is_final && operand->source != operand->value;
        operand->source = operand->value;
    }
}

void om_skip_stale_casts(om_engine *engine, om_group *group, om_cause *cause) {
    if (group->node->outputs[0])
        group->node->outputs[0]->meant->left_detour = false;
    if (cause && om_node_is(group->node, OM_CAST_FOR) &&
        om_exporter_would(engine, group->node, OM_TRUST_BELIEFS))
        skip_promotion_casts(engine, group, cause);
}

static bool can_drop(const om_node *cast) {
    om_type from = om_cast_source(cast->outputs[0])->type, to = cast->outputs[0]->meant->was;
    return om_type_is_tensor(from) && from != to && om_type_kind(from) != OM_KIND_OTHER &&
           om_type_kind(to) != OM_KIND_OTHER;
}

static om_cause *blame_cast(om_engine *engine, const om_node *cast) {
    om_ctx *ctx = engine->ctx;
    om_cause *cause = om_cause_at(engine, OM_CODE_WRONG_RESULT, cast, NULL);
    if (engine->is_final)
        om_cause_describe(engine, cause, OM_INFERRED,
                          om_format(ctx, "a Cast to %s is not part of what the program computed",
                                    om_type_name(ctx, cast->outputs[0]->meant->was)),
                          om_format(ctx, "drop %s", om_node_label(cast)),
                          om_advise_cast(engine, "the operands", OM_UNKNOWN));
    return cause;
}

// Casts of one habit are one fault: the first of them stands for all.
static om_cause *blame_habit(om_engine *engine, const om_node *cast, const om_habit *habit,
                             om_elem elem) {
    om_ctx *ctx = engine->ctx;
    om_cause *cause = om_cause_at(engine, OM_CODE_NARROWING_CAST, habit->rival ? cast : NULL, NULL);
    cause->node = cause->node ? cause->node : cast;
    om_cause_describe(engine, cause, OM_INFERRED, habit->fault,
                      elem == cast->inputs[0]->type
                          ? "drop the Cast"
                          : om_format(ctx, "cast to %s instead", om_type_name(ctx, elem)),
                      NULL);
    if (!habit->rival)
        om_cause_symptom(engine, cause, cast, 0,
                         om_format(ctx, "%s casts %s to %s", om_node_label(cast),
                                   om_type_name(ctx, cast->inputs[0]->type),
                                   om_type_name(ctx, cast->outputs[0]->meant->was)));
    return cause;
}

void om_walk_cast(om_engine *engine, om_node *node) {
    om_value *result = om_node_output(node, 0);
    if (!result)
        return;
    om_value *source = om_cast_source(result);
    om_cause *suspect = result->meant->suspect;
    om_cause *cause = source->meant->cause ? source->meant->cause : suspect;
    bool is_home_again = source->meant->cause && source->meant->left_detour, drops = true;
    om_scene scene = {.node = node, .elem = om_type_elem(source->type)};
    const om_habit *habit = suspect || is_home_again || !om_is_cast(result)
                                ? NULL
                                : om_habit_at(engine, OM_ASK_CAST, &scene);
    if (habit && habit->fault)
        cause = blame_habit(engine, node, habit, scene.elem);
    else if (habit && !cause && source->producer && om_node_input(source->producer, 0))
        cause = source->producer->inputs[0]->meant->behind;
    if (result->meant->forced) {
        cause = result->meant->size_cause;
        scene.elem = result->meant->forced;
    } else if (suspect || (habit && habit->rival)) {
        drops = ask(engine, suspect ? suspect : cause, node, result, true, true);
    } else if (!habit) {
        drops = can_drop(node) &&
                (is_home_again || om_chosen(engine->run, om_place("cast", node, NULL)));
    }
    if (drops) {
        cause = cause ? cause : blame_cast(engine, node);
        om_cause_edit(engine, (om_type_edit){OM_EDIT_DROP_CAST, cause, node, .value = source,
                                             .elem = scene.elem});
    }
    om_settle_value(engine, result, drops ? scene.elem : 0, cause, source);
    const om_meant *input = node->inputs[0]->meant;
    if (!drops)
        result->meant->behind = input->cause ? input->cause : input->behind;
    if (engine->is_final && can_drop(node) && !suspect && !habit && !is_home_again &&
        !result->meant->forced && (input->cause || engine->run->exploring))
        OM_PUSH(engine->ctx, engine->kept_casts, node);
}

// A Cast of a size that is an integer again, or one that loses nothing, raises no question.
static bool may_undo_repair(const om_engine *engine, const om_node *cast) {
    const om_value *input = cast->inputs[0], *result = cast->outputs[0];
    const om_cause *cause = input->meant->cause;
    return om_exporter_would(engine, cast, OM_TRUST_BELIEFS) && cause &&
           cause->code != OM_CODE_LOST_INT &&
           result->meant->bypassed < om_uses_of(engine->uses, result).count &&
           !om_elem_holds(elem_was(result), om_type_elem(input->type)) &&
           !(elem_was(result) == OM_FLOAT && om_type_kind(input->type) != OM_KIND_FLOATING);
}

void om_question_kept_casts(om_engine *engine) {
    for (size_t i = 0; i < engine->kept_casts.count; i++) {
        om_node *cast = engine->kept_casts.items[i];
        om_cause *cause = cast->inputs[0]->meant->cause;
        bool listed = may_undo_repair(engine, cast);
        // Undoing a conversion to float16 would match any data, and is no repair.
        if (!cause && om_is_converted(cast))
            continue;
        // Sizes are cast to and fro all over an export, and rightly.
        if (listed || !cast->inputs[0]->meant->is_plain ||
            om_type_kind(cast->inputs[0]->type) == OM_KIND_FLOATING)
            ask(engine, cause, cast, cast->outputs[0], false, listed);
    }
}
