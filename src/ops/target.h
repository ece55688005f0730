// A target describes whatever is to take the model. Passes ask it for traits, limits and gaps, and
// never for which one it is. The descriptors are in src/targets.
#ifndef OM_OPS_TARGET_H
#define OM_OPS_TARGET_H

#include "ir/graph.h"

enum {
    // Loads the file as ONNX Runtime does, with the quirks of its loader and its optimizer.
    OM_LOADS_AS_ORT = 1 << 0,
    // Builds a network of its own, so its gaps count only once types and shapes are settled.
    OM_CONVERTS = 1 << 1,
    OM_HAS_TRT_PLUGINS = 1 << 2,
    OM_LACKS_CUSTOM_OPERATORS = 1 << 3,
    OM_LACKS_FUNCTIONS = 1 << 4,
    OM_LACKS_SEQUENCES = 1 << 5,
    OM_LACKS_OPTIONALS = 1 << 6,
    OM_LACKS_INT64 = 1 << 7,        // computes it as int32, and clamps constants
    OM_NEEDS_IF_RANKS = 1 << 8,     // both branches give one rank; this implies --fold-if
    OM_NEEDS_IF_SHAPES = 1 << 9,    // and shapes that broadcast
    OM_NEEDS_IF_NAMES = 1 << 10,    // and name their results differently
    OM_NEEDS_FIXED_LOOPS = 1 << 11, // carried values keep their shape, stacked ones a known length
    OM_NEEDS_FLAT_SHAPES = 1 << 12, // sizes that an If decides stay out of other Ifs and Loops
    OM_SHARES_LOOP_BUFFERS = 1 << 13, // a Loop works in place, on values that must be its alone
    OM_COUNTS_IN_1D = 1 << 14,        // a Loop's counter has one axis
    OM_ROUNDS_INTEGERS = 1 << 15,     // does some of their arithmetic in float
    OM_NEEDS_OWN_RESULTS = 1 << 16,   // a Loop's body returns none of its inputs as they are
    OM_LACKS_NESTED_IFS = 1 << 17,
};

typedef enum om_gap_kind { OM_NO_GAP, OM_GAP_OPERATOR, OM_GAP_TYPE, OM_GAP_SETTING } om_gap_kind;

// What keeps a target from running a valid node.
typedef struct om_gap {
    om_gap_kind kind;
    bool is_unsure; // it may run all the same, so this is only a warning
    bool loads;     // the model loads, and every run fails
    const char *message, *note, *advice;
} om_gap;

// A node with `vars[i]` bound to its schema's type variable i, where 0 fits anything.
typedef struct om_gap_query {
    const om_schema *schema;
    const om_node *node; // lends its attributes and operands; may be NULL
    const om_type *vars;
    om_ctx *ctx;  // NULL if the gap needs no words
    om_type type; // the one to name in them
} om_gap_query;

// Lists of these end with a NULL domain.
typedef struct om_domain_limit {
    const char *domain;
    int64_t newest;
} om_domain_limit;

typedef struct om_target om_target;
struct om_target {
    const char *name;        // "onnx", "ort:1.24", "tensorrt:10"
    const char *title;       // "ONNX Runtime 1.24"
    const char *code_prefix; // of its faults' codes, such as "tensorrt"; NULL for no-kernel
    int release;             // 100 * major + minor
    unsigned traits;
    // What it reads at all: 0 and NULL for all that ONNX has.
    int64_t newest_ir;
    const om_domain_limit *domains;
    // For one that converts, and reads any stamp: the opsets that it is made for.
    int64_t oldest_opset, newest_opset;
    int largest_rank;        // 0 for any
    uint32_t lacking_types;  // 1 << om_elem for each that it cannot compute in
    uint32_t bindable_types; // those of them that a model's inputs and outputs may have
    // Those of the default domain that it has and ONNX lacks, then NULL. May be NULL.
    const char *const *extra_operators;
    size_t ort_column; // 1 + the ONNX Runtime release whose own operators it has, or 0
    om_gap (*find_gap)(const om_target *target, const om_gap_query *query); // NULL if it has none
    // How it goes wrong when it fuses a node with the maker of that operand, or NULL. May be NULL.
    const char *(*misfuses)(const om_node *node, size_t operand);
};

// "onnx", or a family with or without ":VERSION"; anything else fails as bad usage. A bare "ort"
// means `installed_ort`, such as "1.24.2", or the newest table if that is NULL.
om_target om_target_parse(om_ctx *ctx, const char *spelling, const char *installed_ort);

static inline bool om_target_has(const om_target *target, unsigned traits) {
    return (target->traits & traits) != 0;
}

int64_t om_target_max_ir(const om_target *target);
// 0 for a domain that the target does not know.
int64_t om_target_max_opset(const om_target *target, om_str domain);
bool om_target_has_extra(const om_target *target, const om_node *node);
bool om_target_lacks_type(const om_target *target, om_type type);
om_gap om_target_gap(const om_target *target, om_gap_query query);
// Whether it has no gap that counts while types are being settled.
bool om_target_runs(const om_target *target, const om_schema *schema, const om_node *node,
                    const om_type *vars);
// The one element of a value, if shape inference has found it to be a whole number.
bool om_known_int(const om_value *value, int64_t *number);

#endif
