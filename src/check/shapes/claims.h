// The shapes that a model declares, held against inference and against ONNX's own weaker inference.
#ifndef OM_CHECK_SHAPES_CLAIMS_H
#define OM_CHECK_SHAPES_CLAIMS_H

#include "check/shapes/infer.h"

typedef struct om_claim om_claim;

// A declared shape, other than that of a model's input.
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
    const bool *informed;      // by value id: ONNX's inference knows it better for some claim
} om_audit;

// `truth` is the latest inference, whose shapes stay on the values. Unless `thorough`, it takes no
// second walk where inference confirms every claim and has found no flaw.
om_audit om_audit_claims(const om_infer *truth, const om_graphs *graphs, bool thorough);
// Declares what is known instead. False if that is not enough for a model's output.
bool om_claim_can_correct(const om_claim *claim);
void om_claim_correct(const om_claim *claim);

// onnx_view.c: what is left of `shape` for ONNX's inference, which keeps only fixed sizes and knows
// the contents of constants alone.
const om_shape *om_as_onnx_knows(om_dims *dims, const om_value *value, const om_shape *shape);

// declare.c
// Whether a declaration of this type has a place for a shape that we infer.
bool om_type_has_shape(om_type type);
// "[n, 3]"
const char *om_decl_shape_text(om_ctx *ctx, const om_decl *decl);
// Makes the declaration say `shape`, or no shape if that is NULL. It keeps its names for the sizes
// that are not fixed.
void om_declare_shape(om_graph *graph, om_decl *decl, const om_shape *shape);

#endif
