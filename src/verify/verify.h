// Loads, runs and compares a model in ONNX Runtime.
#ifndef OM_VERIFY_VERIFY_H
#define OM_VERIFY_VERIFY_H

#include "data/data.h"
#include "run/run.h"
#include "runtime/session.h"

typedef enum om_outcome { OM_NOT_TRIED, OM_HOLDS, OM_FAILS } om_outcome;

typedef enum om_mismatch {
    OM_SAME,
    OM_DIFFERENT_TYPE, // the shape and, as numbers, the values agree
    OM_DIFFERENT_VALUES,
    OM_DIFFERENT_SHAPE,
} om_mismatch;

// One output over all data sets: the worst of them.
typedef struct om_comparison {
    om_str output;
    om_mismatch mismatch;
    om_type got, expected;
    om_elem saved_as;     // the data's float type, where that is only how it was saved; or 0
    double largest_error; // infinite where only one side is NaN or infinite
    double excess;        // the most times that an error exceeds what is allowed; may be infinite
    // Of the data set with the largest relative error, |got - expected| / |expected|:
    double relative_error, cosine;
    const char *where;   // of that error: "[0, 3] in test_data_set_1"; NULL if there is none
    const char *message; // how it differs; NULL if it is the same
} om_comparison;

// A run on made-up inputs.
typedef struct om_trial {
    om_named_data inputs;
    const om_datum **outputs; // NULL if it failed
} om_trial;

typedef struct om_explanation om_explanation;

struct om_verdict {
    om_outcome loads, runs, matches;
    const char *failure;    // why it did not load or run: the runtime's words, a crash, a time-out
    const char *runtime;    // its version
    size_t data_sets;       // compared; 0 if the inputs were made up
    size_t failed_data_set; // the first that did not run or match, from 1; or 0
    size_t trials;          // runs on made-up inputs
    OM_VEC(om_comparison) outputs;
    bool only_optimized; // it is right with the runtime's optimizations off
    bool timed_out;
    om_notes notes;
    OM_VEC(om_trial) made_up;          // the first that failed, and those that ran
    const om_explanation *explanation; // see diff/diff.h; may be NULL
};

typedef struct om_reference om_reference;

typedef struct om_verifier {
    om_ctx *ctx;
    const om_options *options;
    om_interface interface;
    om_data_sets sets;
    om_runtime *runtime;
    om_reference *reference; // NULL unless a model gives the expected outputs
    om_notes notes;          // about the data and the runtime, for every verdict
    om_elem precision;       // as in om_comparer
} om_verifier;

// Finds the runtime and reads the data, checked against the interface of `model`. Fails with advice
// if the runtime is missing or the data does not fit.
om_verifier *om_verifier_open(om_ctx *ctx, const om_options *options, om_model *model);
// Ends the child process and drops the data, which otherwise last as long as the context.
void om_verifier_close(om_verifier *verifier);
// Whether the data has outputs.
bool om_verifier_compares(const om_verifier *verifier);
// `model` has the interface that the verifier was opened with, output types aside. It may be
// edited, or fresh from om_model_read. The verdict lives in the model's context.
om_verdict *om_verify(om_verifier *verifier, om_model *model);
// Runs both on seeded inputs like the data, with other values and sizes. Describes an input on
// which they differ ("x of shape [2, 7]"), in the context of `first`; or returns NULL.
const char *om_verify_separate(om_verifier *verifier, om_model *first, om_model *second);

#endif
