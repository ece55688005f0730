// The parts of om_pass_versions.
#ifndef OM_REPAIR_VERSIONS_VERSIONS_H
#define OM_REPAIR_VERSIONS_VERSIONS_H

#include "legalize/legalizer.h"
#include "repair/versions/form.h"

// The first node of a domain in the main graph or in one function.
typedef struct om_domain_use {
    om_graph *body;
    om_node *node;
} om_domain_use;

typedef struct om_versions {
    om_run *run;
    om_ctx *ctx;
    om_model *model;
    const om_target *target;
    om_findings *findings;
    om_legalizer *converter;
    om_map suggestions; // by unknown operator: the om_nearest that was found for it
    size_t suggestion_budget;
    om_map stuck; // by domain: the lowest opset that it cannot be raised to

    // What binding collects for the later parts.
    OM_VEC(om_domain_use) domain_uses;
    om_nodes unimported;   // not bound yet: their body has no version for their domain
    om_nodes strays;       // bound to a version that their opset does not have
    om_nodes leftovers;    // of TensorFlow's, for which there are rules
    om_nodes incomplete;   // unbound for want of an attribute that shapes may tell
    om_nodes group_norms;  // whose form only the number of channels tells
    om_nodes holders;      // bound, and with subgraphs
    om_graphs initialized; // graphs that have initializers
} om_versions;

// imports.c
void om_tidy_imports(om_versions *v);
// Also binds the nodes that waited for an import.
void om_complete_imports(om_versions *v);

// bind.c
void om_bind_body(om_versions *v, om_graph *body);
void om_bind_node(om_versions *v, om_node *node, int64_t opset);
void om_unbind(om_node *node);

// unknown.c: reports a node whose operator is none that we know. Returns whether it has one now.
bool om_mend_operator(om_versions *v, om_node *node);
void om_warn_of_runtime_operator(om_versions *v, const om_node *node);

// attributes.c. `schema` is the version to go by where they differ, or NULL for no known operator.
bool om_attributes_look_sound(const om_node *node);
void om_mend_encodings(om_versions *v, om_node *node, const om_schema *schema);
// Those that no version has or, if `strictly`, that `schema` does not.
void om_mend_unknown_attributes(om_versions *v, om_node *node, const om_schema *schema,
                                bool strictly);
// Stores the attribute, which `node` may hold, as `kind`. Returns whether it is of that kind now.
bool om_mend_kind(om_versions *v, om_node *node, om_attr *attr, om_attr_kind kind, unsigned by);

// missing.c. The first returns whether all is there; the second needs every other node bound.
bool om_has_required_attributes(om_versions *v, om_node *node, const om_schema *schema);
void om_supply_attributes(om_versions *v);

// operands.c: returns whether the node's inputs and outputs fit now.
bool om_mend_operands(om_versions *v, om_node *node, const om_schema *schema);
// Gives each output up to `count` that is left out a value that nothing uses.
void om_fill_outputs(om_node *node, size_t count);
// Whether any output from `first` on is used.
bool om_uses_outputs_from(om_versions *v, const om_node *node, size_t first);

// control.c
void om_check_subgraphs(om_versions *v, bool had_ir_3);
// call_forms.c
void om_check_calls(om_versions *v);
// ir.c
void om_settle_ir(om_versions *v);
// The IR version that came out with an opset of the default domain.
int64_t om_ir_of_opset(int64_t opset);
// The newest feature of the file format that a model uses.
typedef struct om_ir_need {
    int64_t version;
    const char *feature;
} om_ir_need;
om_ir_need om_ir_needed(om_model *model);
void om_set_ir(om_model *model, int64_t version);
// opsets.c: leaves one opset per domain that the target takes, where that can be done.
void om_settle_opsets(om_versions *v);
// leftovers.c
void om_settle_leftovers(om_versions *v);
// strays.c
void om_settle_strays(om_versions *v);

// "the default domain" or "domain NAME".
const char *om_domain_title(om_ctx *ctx, om_str domain);
// "opset 13", or "opset 2 of ai.onnx.ml".
const char *om_opset_title(om_ctx *ctx, om_str domain, int64_t opset);
// The last words of a repair that sets an opset: "", or ", converting 3 nodes".
const char *om_rewrites_text(om_ctx *ctx, size_t count);
// "NODE stands in the way: WHY".
const char *om_obstacle_text(om_ctx *ctx, const om_draft *draft);

#endif
