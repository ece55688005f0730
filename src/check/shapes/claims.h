// The shapes that a model declares, held against inference and against ONNX's own weaker inference.
#ifndef OM_CHECK_SHAPES_CLAIMS_H
#define OM_CHECK_SHAPES_CLAIMS_H

#include "check/shapes/infer.h"

typedef struct om_claim om_claim;

// A declared shape. That of a model's input is one only if it has a size below 1.
struct om_claim {
    om_decl *decl;
    om_graph *graph;
    om_claim *next;           // about the same value
    om_claim *root;           // the first faulty claim that its value depends on, or itself
    const om_shape *declared; // its fixed sizes
    const om_shape *computed; // by ONNX's inference, where no declaration could have misled that
    const om_node *victim;    // a node that it makes fail, or give a wrong result
    const char *harm;         // what happens there
    unsigned rejected_by;     // 0 if it does no harm
    bool wrong;               // inference proves it so
    bool narrow;    // it fixes a size that follows the inputs, and a Shape node believes it
    bool confirmed; // inference proves all of it
    bool is_model_output;
};

typedef struct om_audit {
    OM_VEC(om_claim *) claims; // the wrong, narrow or rejected ones, in the order of the nodes
    om_flaws load_flaws;       // what ONNX's inference refuses, through no fault of a claim
    om_flaws folded_flaws;     // what ONNX Runtime refuses once it has folded constants
    const om_node *misled;     // fails or goes wrong because ONNX misreads a node before it
    const bool *informed;      // by value id: ONNX's inference knows it better for some claim
} om_audit;

// `truth` is the latest inference, whose shapes stay on the values. It takes no second walk where
// that confirms every claim and has found no flaw.
om_audit om_audit_claims(const om_infer *truth, const om_graphs *graphs, const om_target *target);
// For a rule that follows such an audit: whether the loaders are those of OM_FAILS_NEW_LOAD.
bool om_loaders_are_new(const om_observer *observer);

// reshape.c: a Squeeze or an Unsqueeze from before opset 11. ONNX Runtime counts such an axis from
// the end, and ONNX's inference passes over it.
bool om_has_early_negative_axis(const om_node *node);

// corrections.c
// Declares what is known instead. False if that is not enough for a model's output.
bool om_claim_can_correct(const om_claim *claim);
void om_claim_correct(const om_claim *claim);

// onnx_view.c
// What is left of `shape` for ONNX's inference, which keeps only fixed sizes and knows the contents
// of constants alone. If it `folds`, as in ONNX Runtime, also of what follows from those.
const om_shape *om_as_onnx_knows(om_dims *dims, const om_value *value, const om_shape *shape,
                                 bool is_new, bool folds);
// Unless `literally`, sizes below 1 count as open, which is what their writers mean. For a rank
// that is known, and at most OM_MAX_SHAPE_RANK.
const om_shape *om_shape_of_decl(om_dims *dims, const om_decl *decl, bool literally);

// declare.c
// Whether a declaration of this type has a place for a shape that we infer.
bool om_type_has_shape(om_type type);
// "[n, 3]"
const char *om_decl_shape_text(om_ctx *ctx, const om_decl *decl);
// Makes the declaration say `shape`, or no shape if that is NULL. It keeps its names for the sizes
// that are not fixed.
void om_declare_shape(om_graph *graph, om_decl *decl, const om_shape *shape);

#endif
