// What the rules of risks.c and sizes.c share: marking a stretch of nodes with a risk.
#ifndef OM_REPAIR_HALF_STRETCH_H
#define OM_REPAIR_HALF_STRETCH_H

#include "repair/half/risks.h"

// A stretch that is longer is no idiom, but the model's main line.
enum { OM_LONGEST_STRETCH = 9 };

typedef struct om_risk_finder {
    om_ctx *ctx;
    const om_uses *uses;
    const uint8_t *lineage;
    uint8_t *risks;
    uint32_t *seen; // by node id: 1 << each risk that has passed through
} om_risk_finder;

// A number outside float16's range, on its way through the graph.
typedef struct om_stray {
    om_risk risk;
    double size;        // if it is too small; else 0
    bool passes_layers; // a power spectrum goes through a matrix on its way to Log
} om_stray;

static inline bool om_is_floating(const om_value *value) {
    return value && om_type_kind(value->type) == OM_KIND_FLOATING;
}

static inline bool om_comes_from(const om_risk_finder *self, const om_value *value,
                                 unsigned lineage) {
    return self->lineage[value->id] & lineage;
}

// False if that risk has been here.
bool om_mark(om_risk_finder *self, const om_node *node, om_risk risk);
// A Pow with a constant exponent in that range.
bool om_raises_to(const om_node *node, double least, double most);
// Whether the node's result is in range again, although its operand `index` was not.
bool om_absorbs(const om_node *node, uint32_t index, om_stray number);
// Marks the readers of `value` up to those that absorb it; for OM_RISK_GROWTH, only adds them to
// `stretch`. False if some path does not end so.
bool om_follow(om_risk_finder *self, const om_value *value, om_stray number, int depth,
               om_nodes *stretch);
void om_mark_ahead(om_risk_finder *self, const om_value *value, om_stray number);
// Marks the producers of `value` back to the inputs; or, if it comes from a layer, at most `depth`
// of those after the last layer.
void om_mark_behind(om_risk_finder *self, const om_value *value, om_risk risk, int depth);
// Marks the producers of `value` for `depth` steps back, up to and with the last layer.
void om_mark_to_layer(om_risk_finder *self, const om_value *value, om_risk risk, int depth);

// sizes.c. Reads every weight. `nodes` are in the order in which they run.
void om_find_sizes(om_risk_finder *self, om_model *model, om_nodes nodes);

#endif
