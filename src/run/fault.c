#include "run/run.h"

#define FORMATTED(run, format, text)                                                               \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        (text) = om_vformat((run)->ctx, format, arguments);                                        \
        va_end(arguments);                                                                         \
    } while (0)

static om_fault *new_fault(om_run *run, om_code code, const om_node *node) {
    om_fault *fault = OM_NEW(run->ctx, om_fault);
    fault->code = code;
    fault->node = node;
    for (size_t i = 0; i < run->options->ignored.count; i++)
        fault->ignored |= strcmp(run->options->ignored.items[i], om_code_about(code)->name) == 0;
    return fault;
}

om_fault *om_fault_add(om_run *run, om_code code, const om_node *node, unsigned rejected_by,
                       const char *format, ...) {
    om_fault *fault = new_fault(run, code, node);
    fault->rejected_by = rejected_by;
    FORMATTED(run, format, fault->message);
    if (fault->ignored)
        OM_PUSH(run->ctx, run->ignored, fault);
    else
        OM_PUSH(run->ctx, run->faults, fault);
    return fault;
}

om_fault *om_warning_add(om_run *run, om_code code, const om_node *node, const char *format, ...) {
    om_fault *warning = new_fault(run, code, node);
    FORMATTED(run, format, warning->message);
    if (!warning->ignored)
        OM_PUSH(run->ctx, run->warnings, warning);
    return warning;
}

void om_fault_symptom(om_run *run, om_fault *fault, const om_node *node, const char *format, ...) {
    om_symptom symptom = {.node = node};
    FORMATTED(run, format, symptom.message);
    OM_PUSH(run->ctx, fault->symptoms, symptom);
}

void om_fault_note(om_run *run, om_fault *fault, const char *format, ...) {
    const char *note;
    FORMATTED(run, format, note);
    OM_PUSH(run->ctx, fault->notes, note);
}

void om_fault_step(om_run *run, om_fault *fault, const om_node *node, const om_value *value,
                   om_type before) {
    om_step step = {.node = om_node_label(node), .op_type = node->op_type, .before = before};
    if (value) {
        step.value = value->name;
        step.after = value->type;
    }
    OM_PUSH(run->ctx, fault->path, step);
}

static bool has_open_question(const om_run *run, const om_fault *fault) {
    for (size_t i = 0; i < fault->alternatives.count; i++) {
        const om_alternative *alternative = fault->alternatives.items[i];
        if (!alternative->applied && !om_is_settled(run, alternative->choice.place))
            return true;
    }
    return false;
}

bool om_fault_repair(om_run *run, om_fault *fault, om_grade grade, const char *format, ...) {
    FORMATTED(run, format, fault->repair);
    fault->grade = has_open_question(run, fault) ? OM_GUESS : grade;
    fault->fixed = !fault->ignored && !(run->options->strict && fault->grade >= OM_LOSSY);
    return fault->fixed;
}

om_grade om_run_grade(const om_run *run) {
    om_grade weakest = run->half ? run->half->grade : OM_EXACT;
    for (size_t i = 0; i < run->faults.count; i++) {
        const om_fault *fault = run->faults.items[i];
        if (fault->fixed && fault->grade > weakest)
            weakest = fault->grade;
    }
    return weakest;
}

size_t om_run_unfixed(const om_run *run) {
    size_t count = 0;
    for (size_t i = 0; i < run->faults.count; i++)
        count += !run->faults.items[i]->fixed;
    return count;
}
