// Finds the nodes behind a bad verdict: where the numbers go wrong, where a NaN starts, where a run
// fails.
#ifndef OM_DIFF_DIFF_H
#define OM_DIFF_DIFF_H

#include "verify/verify.h"

typedef struct om_remark {
    const char *label, *text;
} om_remark;
typedef OM_VEC(om_remark) om_remarks;

// Errors are relative, and NaN where there is none to give.
typedef struct om_difference {
    om_code code;
    const char *message;
    const om_node *node;    // may be NULL
    const om_value *value;  // may be NULL
    const om_node *located; // lends its source line if `node` has none; may be NULL
    double error, input_error;
    om_remarks remarks;
    bool is_located; // the line of `located` holds even then
    bool is_warning; // it makes no claim fail
} om_difference;

// A value of the model that has a counterpart in the reference.
typedef struct om_gauge {
    const om_value *value;
    double error;
    bool is_culprit;
} om_gauge;

// What a quantized node does to the reference's own inputs to it.
typedef struct om_damage {
    const om_node *node;
    const char *name; // in the float model
    double error;
} om_damage;

struct om_explanation {
    OM_VEC(om_difference) differences; // worst first
    OM_VEC(om_gauge) gauges;           // in the order of the graph
    OM_VEC(om_damage) damages;         // worst first
    om_notes nodes_to_exclude;         // for ONNX Runtime's quantizer
};

// A verdict of om_verify with its explanation, in the model's context. Values inside the model that
// differ from the data make `matches` fail. It costs nothing where all is well.
const om_verdict *om_explain(om_verifier *verifier, om_model *model, const om_verdict *verdict);

#endif
