#include "repair/types/engine.h"

#include <math.h>

om_note *om_note_of(om_engine *engine, om_value *value) {
    if (!value->note) {
        value->note = OM_NEW(engine->ctx, om_note);
        value->note->was = value->type;
        value->note->strength = OM_TENSOR;
    }
    return value->note;
}

om_cause *om_cause_at(om_engine *engine, om_code code, const om_node *node, const om_value *value) {
    uint64_t place = om_place(om_code_about(code)->name, node, value);
    void **slot = om_map_slot_id(engine->ctx, &engine->findings_by_place, place);
    if (!*slot) {
        om_cause *finding = OM_NEW(engine->ctx, om_cause);
        *finding = (om_cause){.code = code, .node = node, .value = value};
        *slot = finding;
    }
    return *slot;
}

static bool revive(om_engine *engine, om_cause *finding) {
    if (engine->is_final && !finding->is_live) {
        finding->is_live = true;
        OM_PUSH(engine->ctx, engine->findings, finding);
    }
    return engine->is_final;
}

void om_cause_describe(om_engine *engine, om_cause *finding, om_grade grade, const char *message,
                       const char *repair, const char *advice) {
    if (!revive(engine, finding))
        return;
    if (grade > finding->grade)
        finding->grade = grade;
    if (finding->message)
        return;
    finding->message = message;
    finding->repair = repair;
    finding->advice = engine->from_torch ? advice : NULL;
}

// From the cause to `node`, by the operand that the cause reaches it through.
static void trace_path(om_engine *engine, om_cause *finding, const om_node *node) {
    enum { LONGEST = 64 };
    const om_value *value = NULL;
    for (uint32_t i = 0; i < node->input_count && !value; i++)
        if (node->inputs[i] && node->inputs[i]->note && node->inputs[i]->note->cause == finding)
            value = node->inputs[i];
    const om_node *backwards[LONGEST] = {node};
    size_t count = 1;
    for (size_t steps = 0; value && steps < LONGEST - 1; steps++, value = value->note->from)
        if (value->producer && value->producer != backwards[count - 1])
            backwards[count++] = value->producer;
    while (count)
        OM_PUSH(engine->ctx, finding->path, (om_node *)backwards[--count]);
}

void om_cause_symptom(om_engine *engine, om_cause *finding, const om_node *node,
                      unsigned rejected_by, const char *message) {
    if (!revive(engine, finding))
        return;
    finding->rejected_by |= rejected_by;
    for (uint32_t i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            node->outputs[i]->note->upstream = finding;
    // Instances of one function repeat each other.
    if (node->graph->function && finding->symptoms.count &&
        strcmp(finding->symptoms.items[finding->symptoms.count - 1].message, message) == 0)
        return;
    OM_PUSH(engine->ctx, finding->symptoms, ((om_symptom){node, message}));
    if (!finding->path.count && node->source.ptr != (finding->node ? finding->node->source.ptr : 0))
        trace_path(engine, finding, node);
}

void om_cause_edit(om_engine *engine, om_type_edit edit) {
    if (!revive(engine, edit.finding))
        return;
    const om_node *root = edit.finding->node;
    edit.finding->followers += edit.node && root && edit.node->source.ptr != root->source.ptr;
    OM_PUSH(engine->ctx, engine->edits, edit);
}

bool om_wants_alternative(const om_engine *engine, bool listed) {
    return engine->is_final && (listed || engine->run->exploring);
}

void om_cause_offer(om_engine *engine, om_cause *finding, om_alternative alternative) {
    if (!om_wants_alternative(engine, alternative.listed))
        return;
    if (!finding) {
        om_offer(engine->run, alternative);
        return;
    }
    revive(engine, finding);
    for (size_t i = 0;
         alternative.node && alternative.node->graph->function && i < finding->alternatives.count;
         i++) {
        om_choice known = finding->alternatives.items[i].choice;
        if (known.place == alternative.choice.place && known.option == alternative.choice.option)
            return;
    }
    OM_PUSH(engine->ctx, finding->alternatives, alternative);
}

int om_ask(om_engine *engine, om_cause *finding, const om_node *node, const char *question,
           const char *const repairs[2], const char *const sources[2]) {
    uint64_t place = om_place(question, node, NULL);
    for (int option = 0; option < 2; option++)
        om_cause_offer(engine, finding,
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
    om_note *note = om_note_of(engine, value);
    value->type = type ? type : note->was;
    note->cause = value->type != note->was ? cause : NULL;
    note->from = note->cause && from && from->note && from->note->cause == cause ? from : NULL;
    note->behind = NULL;
}

static const om_value *passed_on(const om_node *node, const om_node *next) {
    for (uint32_t i = 0; next && i < next->input_count; i++)
        if (next->inputs[i] && next->inputs[i]->producer == node)
            return next->inputs[i];
    return om_node_output(node, 0);
}

static void report(om_engine *engine, om_cause *finding) {
    om_run *run = engine->run;
    const char *message = finding->message ? finding->message : om_code_about(finding->code)->title;
    om_fault *fault =
        om_fault_add(run, finding->code, finding->node, finding->rejected_by, "%s", message);
    finding->fault = fault;
    fault->value = finding->value;
    fault->advice = finding->advice;
    fault->more_uses = finding->sinks ? finding->sinks - 1 : 0;
    for (size_t i = 0; i < finding->symptoms.count; i++)
        OM_PUSH(run->ctx, fault->symptoms, finding->symptoms.items[i]);
    for (size_t i = 0; finding->path.count > 1 && i < finding->path.count; i++) {
        const om_node *node = finding->path.items[i];
        const om_value *value =
            passed_on(node, i + 1 < finding->path.count ? finding->path.items[i + 1] : NULL);
        om_fault_step(run, fault, node, value, value && value->note ? value->note->was : 0);
    }
    for (size_t i = 0; i < finding->alternatives.count; i++) {
        finding->alternatives.items[i].fault = fault;
        om_offer(run, finding->alternatives.items[i]);
    }
    if (finding->message && !finding->repair)
        return;
    const char *repair = finding->repair ? finding->repair : "convert the operands to one type";
    om_grade grade = finding->message ? finding->grade : OM_INFERRED;
    if (finding->doubt) {
        grade = OM_GUESS;
        om_fault_note(run, fault, "%s", finding->doubt);
    }
    if (finding->followers && finding->code != OM_CODE_LOST_INT &&
        finding->code != OM_CODE_HALF_CONVERSION)
        om_fault_repair(run, fault, grade, "%s; %zu later %s the new type", repair,
                        finding->followers,
                        finding->followers == 1 ? "operand follows" : "operands follow");
    else
        om_fault_repair(run, fault, grade, "%s", repair);
}

void om_causes_report(om_engine *engine) {
    for (size_t i = 0; i < engine->findings.count; i++)
        report(engine, engine->findings.items[i]);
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
