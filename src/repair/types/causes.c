#include "repair/types/engine.h"

#include <math.h>

om_meant *om_meant_of(om_engine *engine, om_value *value) {
    if (!value->meant) {
        value->meant = OM_NEW(engine->ctx, om_meant);
        value->meant->was = value->type;
        value->meant->strength = OM_TENSOR;
    }
    return value->meant;
}

om_cause *om_cause_at(om_engine *engine, om_code code, const om_node *node, const om_value *value) {
    uint64_t place = om_place(om_code_about(code)->name, node, value);
    void **slot = om_map_slot_id(engine->ctx, &engine->causes_by_place, place);
    if (!*slot) {
        om_cause *cause = OM_NEW(engine->ctx, om_cause);
        *cause = (om_cause){.code = code, .node = node, .value = value};
        *slot = cause;
    }
    return *slot;
}

static bool revive(om_engine *engine, om_cause *cause) {
    if (engine->is_final && !cause->is_live) {
        cause->is_live = true;
        OM_PUSH(engine->ctx, engine->causes, cause);
    }
    return engine->is_final;
}

void om_cause_describe(om_engine *engine, om_cause *cause, om_grade grade, const char *message,
                       const char *repair, const char *advice) {
    if (!revive(engine, cause))
        return;
    if (grade > cause->grade)
        cause->grade = grade;
    if (cause->message)
        return;
    cause->message = message;
    cause->repair = repair;
    cause->advice = engine->run->exporter->framework ? advice : NULL;
}

// From the cause to `node`, by the operand that the cause reaches it through.
static void trace_path(om_engine *engine, om_cause *cause, const om_node *node) {
    enum { LONGEST = 64 };
    const om_value *value = NULL;
    for (uint32_t i = 0; i < node->input_count && !value; i++)
        if (node->inputs[i] && node->inputs[i]->meant && node->inputs[i]->meant->cause == cause)
            value = node->inputs[i];
    const om_node *backwards[LONGEST] = {node};
    size_t count = 1;
    for (size_t steps = 0; value && steps < LONGEST - 1; steps++, value = value->meant->from)
        if (value->producer && value->producer != backwards[count - 1])
            backwards[count++] = value->producer;
    while (count)
        OM_PUSH(engine->ctx, cause->path, (om_node *)backwards[--count]);
}

void om_cause_symptom(om_engine *engine, om_cause *cause, const om_node *node, unsigned rejected_by,
                      const char *message) {
    if (!revive(engine, cause))
        return;
    cause->rejected_by |= rejected_by;
    for (uint32_t i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            node->outputs[i]->meant->upstream = cause;
    // Instances of one function repeat each other.
    if (node->graph->function && cause->symptoms.count &&
        strcmp(cause->symptoms.items[cause->symptoms.count - 1].message, message) == 0)
        return;
    OM_PUSH(engine->ctx, cause->symptoms, ((om_symptom){node, message}));
    if (!cause->path.count && node->source.ptr != (cause->node ? cause->node->source.ptr : 0))
        trace_path(engine, cause, node);
}

void om_cause_edit(om_engine *engine, om_type_edit edit) {
    if (!revive(engine, edit.cause))
        return;
    const om_node *root = edit.cause->node;
    edit.cause->followers += edit.node && root && edit.node->source.ptr != root->source.ptr;
    OM_PUSH(engine->ctx, engine->edits, edit);
}

bool om_wants_alternative(const om_engine *engine, bool listed) {
    return engine->is_final && (listed || engine->run->exploring);
}

void om_cause_offer(om_engine *engine, om_cause *cause, om_alternative alternative) {
    if (!om_wants_alternative(engine, alternative.listed))
        return;
    if (!cause) {
        om_offer(engine->run, alternative);
        return;
    }
    revive(engine, cause);
    for (size_t i = 0;
         alternative.node && alternative.node->graph->function && i < cause->alternatives.count;
         i++) {
        om_choice known = cause->alternatives.items[i].choice;
        if (known.place == alternative.choice.place && known.option == alternative.choice.option)
            return;
    }
    OM_PUSH(engine->ctx, cause->alternatives, alternative);
}

int om_ask(om_engine *engine, om_cause *cause, const om_node *node, const char *question,
           const char *const repairs[2], const char *const sources[2]) {
    uint64_t place = om_place(question, node, NULL);
    for (int option = 0; option < 2; option++)
        om_cause_offer(engine, cause,
                       (om_alternative){{place, option},
                                        .node = node,
                                        .unlikeliness = 2,
                                        .listed = true,
                                        .repair = repairs[option],
                                        .source = sources[option]});
    return om_chosen(engine->run, place);
}

void om_settle_value(om_engine *engine, om_value *value, om_type type, om_cause *cause,
                     const om_value *from) {
    if (!value)
        return;
    om_meant *meant = om_meant_of(engine, value);
    value->type = type ? type : meant->was;
    meant->cause = value->type != meant->was ? cause : NULL;
    meant->from = meant->cause && from && from->meant && from->meant->cause == cause ? from : NULL;
    meant->behind = NULL;
}

static const om_value *passed_on(const om_node *node, const om_node *next) {
    for (uint32_t i = 0; next && i < next->input_count; i++)
        if (next->inputs[i] && next->inputs[i]->producer == node)
            return next->inputs[i];
    return om_node_output(node, 0);
}

static void report(om_engine *engine, om_cause *cause) {
    om_run *run = engine->run;
    const char *message = cause->message ? cause->message : om_code_about(cause->code)->title;
    om_fault *fault =
        om_fault_add(run, cause->code, cause->node, cause->rejected_by, "%s", message);
    cause->fault = fault;
    fault->value = cause->value;
    fault->advice = cause->advice;
    fault->more_uses = cause->sinks ? cause->sinks - 1 : 0;
    for (size_t i = 0; i < cause->symptoms.count; i++)
        OM_PUSH(run->ctx, fault->symptoms, cause->symptoms.items[i]);
    for (size_t i = 0; cause->path.count > 1 && i < cause->path.count; i++) {
        const om_node *node = cause->path.items[i];
        const om_value *value =
            passed_on(node, i + 1 < cause->path.count ? cause->path.items[i + 1] : NULL);
        om_fault_step(run, fault, node, value, value && value->meant ? value->meant->was : 0);
    }
    for (size_t i = 0; i < cause->alternatives.count; i++) {
        cause->alternatives.items[i].fault = fault;
        om_offer(run, cause->alternatives.items[i]);
    }
    if (cause->message && !cause->repair)
        return;
    const char *repair = cause->repair ? cause->repair : "convert the operands to one type";
    om_grade grade = cause->message ? cause->grade : OM_INFERRED;
    if (cause->doubt) {
        grade = OM_GUESS;
        om_fault_note(run, fault, "%s", cause->doubt);
    }
    if (cause->followers && cause->code != OM_CODE_LOST_INT &&
        cause->code != OM_CODE_HALF_CONVERSION)
        om_fault_repair(run, fault, grade, "%s; %zu later %s the new type", repair,
                        cause->followers,
                        cause->followers == 1 ? "operand follows" : "operands follow");
    else
        om_fault_repair(run, fault, grade, "%s", repair);
}

void om_causes_report(om_engine *engine) {
    for (size_t i = 0; i < engine->causes.count; i++)
        report(engine, engine->causes.items[i]);
}

const char *om_advise_cast(const om_engine *engine, const char *what, om_elem elem) {
    return om_advise_conversion(engine->ctx, engine->run->exporter, what, elem);
}

const char *om_value_phrase(om_ctx *ctx, const om_value *value) {
    const om_tensor *tensor = om_value_tensor(value);
    om_numbers numbers;
    if (tensor && om_tensor_read(ctx, tensor, 1, &numbers) && numbers.count == 1) {
        if (om_type_kind(tensor->elem) == OM_KIND_FLOATING)
            return om_format(ctx, "the constant %g%s", numbers.reals[0],
                             fabs(numbers.reals[0]) < 1e6 && om_is_whole_constant(ctx, value) ? ".0"
                                                                                              : "");
        return om_format(ctx, "the constant %lld", (long long)numbers.ints[0]);
    }
    if (value->producer && value->producer->name.len)
        return om_format(ctx, "the result of %.*s", OM_S(value->producer->name));
    return om_format(ctx, "'%.*s'", OM_S(value->name));
}

const char *om_operand_phrase(om_ctx *ctx, const om_node *node, size_t index) {
    const om_formal *formal = om_schema_input(node->schema, index);
    const char *role = formal ? formal->name : "operand";
    if (node->op == OM_OP_Loop && index == 0)
        role = "trip count";
    else if (node->op == OM_OP_ConstantOfShape)
        role = "shape";
    return om_format(ctx, "%.*s's %s", OM_S(node->op_type), role);
}
