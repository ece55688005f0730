// What a job found, as plain text and numbers. It does not point into the model, so a thousand
// reports can wait for one document while their models are long closed.
#ifndef OM_REPORT_REPORT_H
#define OM_REPORT_REPORT_H

#include "data/interface.h"
#include "diff/diff.h"
#include "repro/repro.h"

typedef enum om_job {
    OM_JOB_CHECK,
    OM_JOB_FIX,
    OM_JOB_VERIFY,
    OM_JOB_INFER,
    OM_JOB_WHY,
    OM_JOB_REPRO,
    OM_JOB_DIFF,
} om_job;

// Throughout, a string is NULL where there is nothing to say.
typedef OM_VEC(const char *) om_lines;

typedef struct om_location {
    const char *file, *function, *excerpt, *scope;
    size_t line;
    size_t column, width; // of the underline, in bytes of `excerpt`
} om_location;

typedef struct om_hop {
    const char *node, *op_type, *value, *before, *after;
} om_hop;

typedef struct om_consequence {
    const char *node, *message;
} om_consequence;

typedef struct onnxmend_alternative {
    size_t number;
    size_t question; // from 1; a fault may leave several open, each with one meaning applied
    const char *repair, *source;
    bool applied;
} om_meaning;

// A fault, a warning or a difference, as the report lists it.
typedef struct onnxmend_fault {
    om_code code;
    const char *message, *node, *op_type, *value, *repair, *advice;
    const char *function; // the model's own, in which `node` lies
    om_location location;
    OM_VEC(om_hop) path;
    size_t more_uses;
    OM_VEC(om_consequence) consequences;
    OM_VEC(om_meaning) meanings;
    om_lines notes;
    unsigned rejected_by;
    om_grade grade;
    bool fixed, is_warning;
    bool is_difference; // then it has these, and no repair:
    double error, input_error;
    om_remarks remarks;
} om_entry;
typedef OM_VEC(om_entry) om_entries;

// The error at a node.
typedef struct om_measured {
    const char *node, *op_type;
    double error;
    bool is_culprit;
} om_measured;
typedef OM_VEC(om_measured) om_measures;

typedef struct om_retyped_output {
    const char *name, *from, *to;
} om_retyped_output;

// One link in the answer to `why`.
typedef struct om_reason {
    const char *value, *node, *op_type, *type, *shape, *because;
    om_location location;
} om_reason;
typedef OM_VEC(om_reason) om_reasons;

typedef struct om_report {
    om_ctx *ctx;
    om_job job;
    const char *model;     // its path, or the name that the caller gave
    const char *reference; // of `diff`, named likewise
    const char *target;
    const char *command; // the `fix` that makes the repairs that `check` lists
    const char *output;  // where the result was written
    om_lines data_files; // that were written with it
    om_error error;
    const char *error_message;
    const om_exporter *exporter; // NULL if no model was read
    om_entries faults, warnings, differences;
    om_measures errors, damages; // along the graph; of quantized nodes, worst first
    om_lines nodes_to_exclude;
    OM_VEC(om_retyped_output) retyped;
    om_ports inputs; // for check: as fix would leave them
    om_lines notes;
    om_grade grade;
    bool edited;
    const om_verdict *verdict;
    const om_half_outcome *half;
    struct {
        size_t values, typed, ranked, shaped;
    } inferred;
    struct {
        om_reasons type, shape; // each from the value asked about back to the origin
    } why;
    struct {
        const char *code, *text;
        size_t nodes, bytes;
    } repro;
} om_report;

const char *om_job_name(om_job job);
// A copy in the report; NULL for empty text.
const char *om_report_keep(om_report *report, om_str text);
om_location om_report_location(om_report *report, const om_node *node);
void om_report_add_run(om_report *report, const om_run *run);
void om_report_add_verdict(om_report *report, const om_verdict *verdict);
// Counts what is known of the nodes' results.
void om_report_add_inferred(om_report *report, om_model *model);
void om_report_add_repro(om_report *report, const om_repro *repro);

size_t om_report_fixed(const om_report *report);
bool om_verdict_fails(const om_verdict *verdict);
int om_report_exit_code(const om_report *report);

#endif
