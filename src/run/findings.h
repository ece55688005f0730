// A finding is one place where a pass sees something wrong. One mistake in a tool often marks
// thousands of nodes, so findings of one kind make one fault.
#ifndef OM_RUN_FINDINGS_H
#define OM_RUN_FINDINGS_H

#include "ir/edit.h"
#include "run/run.h"

typedef struct om_findings {
    om_run *run;
    om_ctx *ctx;
    om_map called; // the functions that the main graph reaches, by address
    om_map groups;
    bool *used; // by value id, below `used_count`; made on demand
    uint32_t used_count;
} om_findings;

typedef struct om_finding {
    om_code code;
    const om_node *node;
    const om_graph *graph; // where it is, if there is no node; NULL for the model
    unsigned rejected_by;  // 0 for a warning
    bool runtime_quirk;    // the specification allows it, so it counts only under `ort`
    const char *message;
    const char *repair; // NULL if there is none
    om_grade grade;
    const char *kind; // findings that agree in this, or else in `repair`, are one fault
    const char *note, *advice;
} om_finding;

// Calls must have their `callee`.
om_findings om_findings_start(om_run *run);
// The fault that the finding is now part of: repair the finding only if that is `fixed`.
om_fault *om_finding_add(om_findings *findings, om_finding finding);
// `by`, less the runtime where `graph` lies in a function that nothing calls.
unsigned om_rejecters(const om_findings *findings, const om_graph *graph, unsigned by);
// Whether a node or a graph's output used the value when this was first asked.
bool om_is_used(om_findings *findings, const om_value *value);

// The main graph, then the body of each function definition, then NULL.
om_graph *om_written_body(const om_model *model, size_t index);
// "the graph", "function F" or "the then_branch of If_3".
const char *om_graph_title(const om_graph *graph);

// The minor release of ONNX Runtime that the target loads models as; 0 for any other target.
static inline int om_ort_minor(const om_target *target) {
    return om_target_has(target, OM_LOADS_AS_ORT) ? target->release % 100 : 0;
}

// Whether what began with that release holds. Other targets go by the newest onnx.checker.
static inline bool om_is_as_new_as(const om_target *target, int ort_minor) {
    return !om_ort_minor(target) || om_ort_minor(target) >= ort_minor;
}

static inline const char *om_plural(size_t count) {
    return count == 1 ? "" : "s";
}

#endif
