// One trip of a model through the passes: the faults that they found and the repairs that they made
// to the overlay. `check` reports a run; `fix` also writes its model.
#ifndef OM_RUN_RUN_H
#define OM_RUN_RUN_H

#include "run/options.h"

typedef enum om_code {
#define OM_CODE(id, name, title, explanation) OM_CODE_##id,
#include "run/codes/all.def"
#undef OM_CODE
    OM_CODE_COUNT
} om_code;

typedef struct om_code_info {
    const char *name, *title, *explanation;
} om_code_info;

const om_code_info *om_code_about(om_code code);
// OM_CODE_COUNT for an unknown name.
om_code om_code_find(const char *name);

// Strongest first.
typedef enum om_grade { OM_EXACT, OM_VERIFIED, OM_INFERRED, OM_LOSSY, OM_GUESS } om_grade;
const char *om_grade_name(om_grade grade);

// Who rejects the model because of a fault.
enum {
    OM_BY_CHECKER = 1,  // onnx.checker
    OM_BY_ORT = 2,      // ONNX Runtime, when it loads the model
    OM_BY_RUN = 4,      // any runtime, once it runs the model
    OM_BY_TENSORRT = 8, // its parser or builder
    OM_BY_TARGET = 16,  // any other target, such as OpenVINO
    OM_BY_BOTH = OM_BY_CHECKER | OM_BY_ORT,
};

// A node on the way from cause to symptom. Passes edit nodes, so this copies what reports show.
typedef struct om_step {
    const char *node;
    om_str op_type;
    om_str value;          // what it hands to the next step; may be empty
    om_type before, after; // that value's type in the file, and once repaired
} om_step;

// A place where the fault shows: what a checker or runtime would complain about.
typedef struct om_symptom {
    const om_node *node; // may be NULL
    const char *message;
} om_symptom;

// One option at a place where the file allows several meanings. Option 0 is the likeliest.
typedef struct om_choice {
    uint64_t place; // the same on every run over one file
    int option;
} om_choice;
typedef OM_VEC(om_choice) om_choices;

typedef struct om_fault om_fault;

typedef struct om_alternative {
    om_choice choice;
    om_fault *fault;     // NULL where the model is valid as it stands
    const om_node *node; // what it changes
    const char *repair;  // what fix does under this option
    const char *source;  // the program that it would correspond to
    size_t number;       // for --choose; 0 if the report does not list it
    int unlikeliness;    // the search tries lower ones first
    bool listed;         // likely enough to make the repair a guess; else only for the search
    bool applied;
} om_alternative;

struct om_fault {
    om_code code;
    const char *message;
    const om_node *node;   // the root cause, whose source line is shown; may be NULL
    const om_value *value; // may be NULL
    unsigned rejected_by;
    OM_VEC(om_step) path; // cause first; empty if cause and symptom are one place
    size_t more_uses;     // of the cause, beside the one that `path` follows
    OM_VEC(om_symptom) symptoms;
    OM_VEC(const char *) notes;
    OM_VEC(om_alternative *) alternatives; // the listed ones, the applied one among them
    const char *repair;                    // NULL if there is none
    const char *advice;                    // what to change in the source; may be NULL
    om_grade grade;
    bool fixed;   // false with a `repair` means that --strict held it back
    bool ignored; // by --ignore: neither listed nor repaired
};

typedef struct om_type_change {
    om_str output;
    om_type from, to;
} om_type_change;

typedef struct om_kept_nodes {
    const char *reason;
    OM_VEC(const char *) nodes;
} om_kept_nodes;

// What --half, or the repair of a float16 model, has left.
typedef struct om_half_outcome {
    om_grade grade;
    uint64_t bytes_before, bytes_after; // of the weights
    size_t nodes, float_nodes;          // with a floating result, Casts and Constants aside
    double error;                       // relative L2, on the data; negative without data
    OM_VEC(om_kept_nodes) kept;         // in float32
} om_half_outcome;

typedef struct om_exporter om_exporter;
typedef struct om_thawed om_thawed;
typedef struct om_verdict om_verdict;

typedef struct om_run {
    om_ctx *ctx;
    const om_options *options;
    om_model *model;
    const om_exporter *exporter;
    OM_VEC(om_fault *) faults, warnings, ignored;
    OM_VEC(om_type_change) changed_outputs;
    OM_VEC(const char *) notes;            // about the whole run, such as edits that were asked for
    OM_VEC(om_alternative *) alternatives; // listed or not
    om_choices choices;                    // where this run departs from the likeliest option
    const om_verdict *verdict;             // NULL unless the result was verified
    const om_half_outcome *half;           // NULL unless precisions were changed
    const om_thawed *thawed;               // NULL unless sizes were frozen
    size_t copied_nodes;                   // in instances of functions
    unsigned promised;                     // by the passes so far: see check/promises.h
    bool exploring;    // a search is on: also offer alternatives where the model is valid
    bool doubts_sizes; // a shape is provably wrong, so a late truncation counts as a fault
    bool unordered;    // a cycle or a recursive call is left, so nothing can be inferred
} om_run;

om_fault *om_fault_add(om_run *run, om_code code, const om_node *node, unsigned rejected_by,
                       const char *format, ...) OM_PRINTF(5, 6);
om_fault *om_warning_add(om_run *run, om_code code, const om_node *node, const char *format, ...)
    OM_PRINTF(4, 5);
void om_fault_symptom(om_run *run, om_fault *fault, const om_node *node, const char *format, ...)
    OM_PRINTF(4, 5);
void om_fault_note(om_run *run, om_fault *fault, const char *format, ...) OM_PRINTF(3, 4);
// Adds `node` to the path. `value` may be NULL; `before` is its type in the file.
void om_fault_step(om_run *run, om_fault *fault, const om_node *node, const om_value *value,
                   om_type before);
// States the repair, and says whether to make it. Edit the model only if this returns true.
bool om_fault_repair(om_run *run, om_fault *fault, om_grade grade, const char *format, ...)
    OM_PRINTF(4, 5);

// The weakest grade among the repairs made.
om_grade om_run_grade(const om_run *run);
size_t om_run_unfixed(const om_run *run);

// Names a place by a word for the question and the node or value that it is about.
uint64_t om_place(const char *question, const om_node *node, const om_value *value);
// The place of an output's element type. Its options are om_elem values.
uint64_t om_output_place(om_str name);
// The option to take there: 0 unless the user or the search chose another.
int om_chosen(const om_run *run, uint64_t place);
// Whether they chose at all, if only option 0.
bool om_is_settled(const om_run *run, uint64_t place);
// Records an option; offer option 0 too where the report should list the others. Call it before
// om_fault_repair, which grades a fault with an open listed alternative as a guess.
void om_offer(om_run *run, om_alternative alternative);

#endif
