// No operator casts a sequence or an optional, so each element is converted on its way in.
#include "repair/types/engine.h"

struct om_list {
    om_list *parent;
    om_elem elem;
    om_cause *cause;
    bool is_pinned;
};

bool om_is_container(om_type type) {
    unsigned wrapper = om_type_wrapper(type);
    if (wrapper != OM_WRAP_SEQUENCE && wrapper != OM_WRAP_OPTIONAL)
        return false;
    type = om_type_unwrap(type);
    return om_type_is_tensor(type) || om_is_container(type);
}

static om_list *list_of(om_engine *engine, om_value *value) {
    om_meant *meant = om_meant_of(engine, value);
    if (!meant->list)
        meant->list = OM_NEW(engine->ctx, om_list);
    om_list *list = meant->list;
    for (; list->parent; list = list->parent)
        if (list->parent->parent)
            list->parent = list->parent->parent;
    return list;
}

static void widen(om_engine *engine, om_list *list, om_elem elem, om_cause *cause) {
    om_elem wider = list->elem && elem ? om_promote(list->elem, elem) : elem;
    if (!list->is_pinned && wider && wider != list->elem) {
        list->elem = wider;
        engine->unstable = true;
    }
    if (cause && !list->cause) {
        list->cause = cause;
        engine->unstable = true;
    }
}

void om_lists_join(om_engine *engine, om_value *a, om_value *b, om_cause *conflict) {
    if (!a || !b || !om_is_container(a->meant->was) || !om_is_container(b->meant->was))
        return;
    om_list *kept = list_of(engine, a), *merged = list_of(engine, b);
    if (merged->is_pinned && !kept->is_pinned) {
        om_list *pinned = merged;
        merged = kept;
        kept = pinned;
    }
    if (kept != merged) {
        merged->parent = kept;
        widen(engine, kept, merged->elem, merged->cause);
        engine->unstable = true;
    }
    widen(engine, kept, OM_UNKNOWN, conflict);
}

void om_list_pin(om_engine *engine, om_value *value, om_type type, om_cause *cause) {
    om_list *list = list_of(engine, value);
    list->elem = om_type_elem(type);
    list->is_pinned = true;
    widen(engine, list, OM_UNKNOWN, cause);
}

static om_cause *blame(om_engine *engine, om_list *list, const om_node *node) {
    if (!list->cause)
        widen(engine, list, OM_UNKNOWN, om_cause_at(engine, OM_CODE_SEQUENCE_TYPES, node, NULL));
    return list->cause;
}

void om_list_settle(om_engine *engine, om_value *value) {
    om_list *list = list_of(engine, value);
    om_type was = value->meant->was;
    om_settle_value(engine, value, list->elem ? om_type_with_elem(was, list->elem) : was,
                    list->cause, NULL);
}

static void describe(om_engine *engine, om_cause *cause, const om_node *node, om_elem held,
                     om_elem added, const om_list *list) {
    om_ctx *ctx = engine->ctx;
    const char *a = om_type_name(ctx, held), *b = om_type_name(ctx, added);
    if (list->is_pinned && !om_elem_holds(list->elem, added))
        cause->doubt = "the list comes from outside with its type, so the element loses precision";
    const char *repair = om_format(ctx, "make every element %s", om_type_name(ctx, list->elem));
    if (cause->code == OM_CODE_SEQUENCE_TYPES)
        om_cause_describe(engine, cause, OM_INFERRED,
                          om_format(ctx, "a list holds both %s and %s", a, b),
                          om_promote(held, added) ? repair : NULL,
                          om_advise_cast(engine, "the elements", OM_UNKNOWN));
    om_cause_symptom(engine, cause, node, OM_BY_BOTH,
                     om_format(ctx, "%s adds %s to a list of %s", om_node_label(node), b, a));
}

// The node's tensor operands from `first` up to `end` become elements of its result.
static void add_elements(om_engine *engine, om_node *node, uint32_t first, uint32_t end) {
    om_list *list = list_of(engine, node->outputs[0]);
    om_elem held = om_type_elem(node->inputs[0]->meant->was);
    for (uint32_t i = first; i < end; i++) {
        om_value *element = node->inputs[i];
        if (element && om_type_is_tensor(element->type))
            widen(engine, list, om_type_elem(element->type), element->meant->cause);
    }
    for (uint32_t i = first; i < end; i++) {
        om_value *element = node->inputs[i];
        if (!element || !om_type_is_tensor(element->type))
            continue;
        om_elem added = om_type_elem(element->meant->was);
        if (added != held) {
            om_cause *cause = blame(engine, list, node);
            if (engine->is_final)
                describe(engine, cause, node, held, added, list);
        }
        if (element->type != list->elem)
            om_cause_edit(engine, (om_type_edit){OM_EDIT_INPUT, blame(engine, list, node), node,
                                                 .value = element, .index = i, .elem = list->elem});
    }
}

static void make_empty(om_engine *engine, om_node *node) {
    om_list *list = list_of(engine, node->outputs[0]);
    if (list->elem && list->elem != om_type_elem(node->outputs[0]->meant->was))
        om_cause_edit(engine, (om_type_edit){OM_EDIT_EMPTY, blame(engine, list, node), node,
                                             .elem = list->elem});
}

bool om_walk_list_node(om_engine *engine, om_node *node) {
    om_value *input = om_node_input(node, 0), *result = om_node_output(node, 0);
    bool reads = input && om_is_container(input->meant->was);
    bool makes = result && om_is_container(result->meant->was);
    if (!result || !(reads || makes))
        return false;
    for (uint32_t i = 1; i < node->input_count; i++)
        if (om_is_integer_role(node, i))
            om_meet_role(engine, node, om_input_var(node, i), NULL);
    if (!makes) {
        bool copies = om_node_is(node, OM_MOVES) && reads;
        om_settle_value(engine, result, copies ? om_type_elem(input->type) : 0, input->meant->cause,
                        input);
        return true;
    }
    om_lists_join(engine, input, result, NULL);
    if (node->op == OM_OP_SequenceInsert && reads)
        add_elements(engine, node, 1, 2);
    else if (node->op == OM_OP_SequenceConstruct && input)
        add_elements(engine, node, 0, node->input_count);
    else if (!input && (node->op == OM_OP_SequenceEmpty || node->op == OM_OP_Optional))
        make_empty(engine, node);
    else if (input && !reads && om_node_is(node, OM_MOVES))
        add_elements(engine, node, 0, 1);
    else if (!reads)
        om_list_pin(engine, result, result->meant->was, NULL);
    om_list_settle(engine, result);
    return true;
}
