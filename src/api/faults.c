#include "api/handles.h"

#include <math.h>

size_t onnxmend_report_fault_count(const onnxmend_report *report) {
    return report ? report->content.faults.count : 0;
}

size_t onnxmend_report_warning_count(const onnxmend_report *report) {
    return report ? report->content.warnings.count : 0;
}

const onnxmend_fault *onnxmend_report_fault(const onnxmend_report *report, size_t index) {
    return index < onnxmend_report_fault_count(report) ? &report->content.faults.items[index]
                                                       : NULL;
}

const onnxmend_fault *onnxmend_report_warning(const onnxmend_report *report, size_t index) {
    return index < onnxmend_report_warning_count(report) ? &report->content.warnings.items[index]
                                                         : NULL;
}

size_t onnxmend_report_difference_count(const onnxmend_report *report) {
    return report ? report->content.differences.count : 0;
}

const onnxmend_fault *onnxmend_report_difference(const onnxmend_report *report, size_t index) {
    return index < onnxmend_report_difference_count(report)
               ? &report->content.differences.items[index]
               : NULL;
}

double onnxmend_difference_error(const onnxmend_fault *difference) {
    return difference && difference->is_difference ? difference->error : NAN;
}

const char *onnxmend_report_node_to_exclude(const onnxmend_report *report, size_t index) {
    return report && index < report->content.nodes_to_exclude.count
               ? report->content.nodes_to_exclude.items[index]
               : NULL;
}

const char *onnxmend_fault_text(const onnxmend_fault *fault, onnxmend_field field) {
    if (!fault)
        return NULL;
    const char *fields[] = {
        [ONNXMEND_FIELD_CODE] = om_code_about(fault->code)->name,
        [ONNXMEND_FIELD_MESSAGE] = fault->message,
        [ONNXMEND_FIELD_NODE] = fault->node,
        [ONNXMEND_FIELD_VALUE] = fault->value,
        [ONNXMEND_FIELD_REPAIR] = fault->repair,
        [ONNXMEND_FIELD_GRADE] = fault->repair ? om_grade_name(fault->grade) : NULL,
        [ONNXMEND_FIELD_ADVICE] = fault->advice,
        [ONNXMEND_FIELD_FILE] = fault->location.file,
        [ONNXMEND_FIELD_EXCERPT] = fault->location.excerpt,
        [ONNXMEND_FIELD_SCOPE] = fault->location.scope,
        [ONNXMEND_FIELD_OP_TYPE] = fault->op_type,
    };
    return (size_t)field < OM_COUNT(fields) ? fields[field] : NULL;
}

size_t onnxmend_fault_line(const onnxmend_fault *fault) {
    return fault ? fault->location.line : 0;
}

bool onnxmend_fault_is_fixed(const onnxmend_fault *fault) {
    return fault && fault->fixed;
}

size_t onnxmend_fault_alternative_count(const onnxmend_fault *fault) {
    return fault ? fault->meanings.count : 0;
}

const onnxmend_alternative *onnxmend_fault_alternative(const onnxmend_fault *fault, size_t index) {
    return index < onnxmend_fault_alternative_count(fault) ? &fault->meanings.items[index] : NULL;
}

size_t onnxmend_alternative_number(const onnxmend_alternative *alternative) {
    return alternative ? alternative->number : 0;
}

size_t onnxmend_alternative_question(const onnxmend_alternative *alternative) {
    return alternative ? alternative->question : 0;
}

const char *onnxmend_alternative_repair(const onnxmend_alternative *alternative) {
    return alternative ? alternative->repair : NULL;
}

const char *onnxmend_alternative_source(const onnxmend_alternative *alternative) {
    return alternative ? alternative->source : NULL;
}

bool onnxmend_alternative_is_applied(const onnxmend_alternative *alternative) {
    return alternative && alternative->applied;
}
