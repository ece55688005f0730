// A constraint is a row of table.c: a check, and what that check is to look for.
#ifndef OM_REPAIR_CONSTRAINTS_CONSTRAINT_H
#define OM_REPAIR_CONSTRAINTS_CONSTRAINT_H

#include "ops/build.h"
#include "repair/constraints.h"

typedef struct om_constraint om_constraint;

// One node, held against one constraint.
typedef struct om_probe {
    om_findings *findings;
    om_ctx *ctx;
    const om_target *target;
    om_node *node;
    const om_constraint *constraint;
    const om_attr *attr; // the constraint's, if the node has it
    bool is_shared;      // other calls of the node's function may differ, so it must not change
} om_probe;

typedef void om_check(om_probe *probe);

// Who notices a breach.
typedef enum om_judge {
    OM_JUDGE_RUNTIME, // ONNX Runtime, as it loads the model; the specification forbids it too
    OM_JUDGE_QUIRK,   // ONNX Runtime, though the specification allows it
    OM_JUDGE_LOADERS, // both onnx.checker and ONNX Runtime
    OM_JUDGE_CHECKER,
    OM_JUDGE_RUN, // nobody, until the node runs
} om_judge;

struct om_constraint {
    om_check *check;
    const char *attr;  // if set, the check is made only on nodes that have this attribute
    const char *words; // choices, or attributes; one space follows each
    int32_t least, most;
    uint8_t judge;   // om_judge
    uint8_t release; // the first minor release of ONNX Runtime that refuses it; 0 for all
    bool is_late;    // it needs types or shapes
};

// table.c: the operator's rows, which end with one that has no check; or NULL.
const om_constraint *om_constraints_of(const om_schema *schema);
// runtime.c: the same, for one of ONNX Runtime's own operators.
const om_constraint *om_runtime_constraints_of(const om_schema *schema);

// pass.c
// Reports a breach, and returns whether to repair it. The message goes on from the node's label.
bool om_breach(om_probe *probe, om_finding finding, const char *format, ...) OM_PRINTF(3, 4);
// The same for an attribute that is repaired by removing it.
void om_drop_attribute(om_probe *probe, const char *name, om_grade grade, const char *problem);

// values.c
// The listed word that `text` is in any case; else an empty one.
om_str om_find_word(const char *words, om_str text);
// The entries of a list or a tensor; 0 if it is absent.
int64_t om_list_length(const om_node *node, const char *name);
om_check om_check_choice, om_check_range, om_check_flag, om_check_truth, om_check_positive,
    om_check_float_type, om_check_present, om_check_one_of, om_check_lengths;

// layers.c
om_check om_check_window_lists, om_check_auto_pad, om_check_pool_pads, om_check_split_count,
    om_check_constant, om_check_fill, om_check_hidden_size, om_check_clip, om_check_activations,
    om_check_odd, om_check_clip_bounds, om_check_time_axis, om_check_sampling_ratio,
    om_check_scan_lists, om_check_optional, om_check_last_input, om_check_stated_axes,
    om_check_attention_cache;

// resize.c
om_check om_check_resize_filter, om_check_resize_operands, om_check_resize_scales;

// operands.c
om_check om_check_saturation, om_check_bit_width, om_check_zero_point, om_check_pad_axes,
    om_check_divisor, om_check_spatial, om_check_signal, om_check_key_type, om_check_spare_entries,
    om_check_head_counts, om_check_causal_mask, om_check_float_only, om_check_locale;

// subgraphs.c
om_check om_check_returned_types;
void om_check_passed_types(om_findings *findings, om_node *call);

// tabular.c
om_check om_check_trees, om_check_tree_ensemble, om_check_split_type, om_check_linear_classifier,
    om_check_svm, om_check_default_label, om_check_ngrams;

// fusions.c: what it learns of the model on the way. Start it with just `findings`.
typedef struct om_fusions {
    om_findings *findings;
    struct om_uses *uses;
    uint32_t *visits;    // by node id: the order in which the optimizer visits a graph's nodes
    uint32_t node_count; // that `visits` has room for
    size_t twos;         // uses of a float16 constant 2; counted at the first need
    bool folds_a_cast;   // some other float16 constant has one use
} om_fusions;
void om_prevent_fusions(om_fusions *fusions, om_node *node);

#endif
