// The parts of om_pass_shapes.
#ifndef OM_REPAIR_SHAPES_PASS_H
#define OM_REPAIR_SHAPES_PASS_H

#include "check/shapes/claims.h"

typedef struct om_shape_pass {
    om_run *run;
    om_infer *truth; // the latest inference, and what goes with it
    om_graphs graphs;
    om_audit audit;
    om_map reported; // nodes, and values whose declarations stay wrong, by address
    bool *to_fold;   // by node id: the Ifs that are to give way to a branch; NULL if there is none
    bool asked;      // the model was changed on request, so a stale declaration is no fault
} om_shape_pass;

// The functions that return bool say whether they changed the model, or are about to.

// inputs.c
void om_check_input_shapes(om_run *run);
bool om_pin_dims(om_run *run);

// flaws.c
bool om_report_flaws(om_shape_pass *pass);

// forms.c
bool om_repair_form(om_run *run, om_fault *fault, const om_flaw *flaw);

// misread.c: for the nodes whose results ONNX's inference gets wrong.
bool om_repair_misread(om_shape_pass *pass);

// stale.c
bool om_repair_claims(om_shape_pass *pass);
// Wrong declarations that do no harm, and outputs without a shape.
bool om_finish_claims(om_shape_pass *pass);

// branches.c
void om_plan_fold(om_shape_pass *pass, const om_node *node);
bool om_choose_folds(om_shape_pass *pass);
void om_report_kept_ifs(om_shape_pass *pass);

// inline.c
bool om_can_inline(const om_node *node, om_branch branch);
void om_inline_branches(om_shape_pass *pass);

// pass.c: true the first time for each address.
bool om_first_report(om_shape_pass *pass, const void *subject);

#endif
