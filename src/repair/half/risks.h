// What the file alone shows of where 16 bits will not do.
#ifndef OM_REPAIR_HALF_RISKS_H
#define OM_REPAIR_HALF_RISKS_H

#include "repair/half/sites.h"

typedef enum om_risk {
    OM_RISK_NONE,
    // Data cannot clear these: the next input may be longer, larger or all zeros.
    OM_RISK_VARIANCE,
    OM_RISK_ANGLE,
    OM_RISK_POSITION,
    OM_RISK_CONSTANT,
    OM_RISK_QUANTIZED,
    OM_RISK_LAST_FIRM = OM_RISK_QUANTIZED,
    OM_RISK_NEAR_CONSTANT,
    OM_RISK_MASK,
    OM_RISK_GROWTH,
    OM_RISK_LOUD,
    OM_RISK_SCALED_DOWN,
    OM_RISK_CANCELLATION,
    OM_RISK_NEAR_ZERO,
    OM_RISK_COUNT,
    OM_RISK_RAW_INPUT,
    OM_RISK_LOOP,
    OM_RISKS
} om_risk;

// The first risk that each node bears, by node id. Constants count only with `reads_weights`.
const uint8_t *om_half_risks(om_run *run, bool reads_weights);
// What such nodes are: "spelled-out variances, whose squares overflow".
const char *om_risk_text(om_risk risk);

static inline bool om_risk_is_firm(om_risk risk) {
    return risk != OM_RISK_NONE && risk <= OM_RISK_LAST_FIRM;
}

// lineage.c. Where each value comes from, by value id.
enum {
    OM_FROM_INPUT = 1,   // a floating input of the model
    OM_FROM_COUNT = 2,   // a whole number
    OM_FROM_WEIGHTS = 4, // a matrix of constants
    OM_FROM_LAYER = 8,   // a layer with weights, which keeps numbers at an ordinary size
};
const uint8_t *om_half_lineage(om_model *model, om_nodes nodes);
// Whether the node hands on its first operand's numbers as they are.
bool om_hands_on(const om_node *node);
// What `value` is a copy or a rearrangement of.
const om_value *om_half_origin(const om_value *value);
// A constant of one element, through such copies.
bool om_half_scalar(const om_value *value, double *number);
// Whether a 0 in `value` soon becomes a divisor or the operand of a logarithm.
bool om_must_not_be_zero(const om_uses *uses, const om_value *value);

#endif
