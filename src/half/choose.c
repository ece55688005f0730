// Which sites stay float32: what the data shows to need it, and what the next input may.
#include "half/simulation.h"

// Outliers come with certain inputs: in flan-t5-small, one layer's result is 75 times as large for
// one sentence as for another.
#define OUTLIER_HEADROOM 128.0

static const char LIKE_ANOTHER[] = "values like those that overflow in another layer";

static uint64_t role_of(const om_half_site *site) {
    uint64_t role = om_hash(site->node->op_type);
    for (size_t i = 0; i < site->operands.count; i++) {
        const om_value *operand = om_half_origin(om_used_value(site->operands.items[i]));
        const om_tensor *weights = om_half_constant(operand);
        if (weights)
            role = om_hash_mix(role, (uint64_t)om_tensor_count(weights));
        else if (operand && operand->producer)
            role = om_hash_mix(role, om_hash(operand->producer->op_type));
    }
    return role;
}

om_half_traits om_half_traits_of(om_ctx *ctx, om_run *run, om_elem to) {
    om_half_sites sites = om_half_sites_of(run, to);
    const uint8_t *by_node = om_half_risks(run, to != OM_FLOAT);
    uint8_t *risks = OM_ARRAY(ctx, uint8_t, sites.count);
    uint64_t *roles = OM_ARRAY(ctx, uint64_t, sites.count);
    for (size_t i = 0; i < sites.count; i++) {
        risks[i] = by_node[sites.items[i].node->id];
        roles[i] = role_of(&sites.items[i]);
    }
    return (om_half_traits){sites.count, risks, roles};
}

typedef struct chooser {
    om_simulation *simulation;
    om_half_traits traits;
    om_half_trial trial;
    bool *kept, *firm;
    om_extent *extents; // unrounded
    const char **reasons;
} chooser;

static bool passes(const chooser *self) {
    return om_simulate(self->simulation, self->trial).excess <= self->trial.limit;
}

// What rules and ranges suggest is a short cut; all in float32 always passes.
static bool search(chooser *self) {
    size_t count = self->traits.count;
    memcpy(self->kept, self->firm, count * sizeof *self->kept);
    if (passes(self))
        return true;
    for (size_t i = 0; i < count; i++)
        self->kept[i] |= self->traits.risks[i] != OM_RISK_NONE ||
                         om_extent_largest(self->extents[i]) * OM_HALF_HEADROOM > OM_HALF_LARGEST;
    if (!passes(self))
        for (size_t i = 0; i < count; i++)
            self->kept[i] = true;
    return om_half_thin(self->simulation, self->kept, self->firm, self->trial);
}

// What overflows in one layer may do so in another on the next input.
static void keep_alike(chooser *self) {
    om_half_traits traits = self->traits;
    om_map overflowing = {0};
    bool has_variance = false;
    for (size_t i = 0; i < traits.count; i++) {
        if (!self->kept[i] || om_is_precision_cast(self->simulation->sites.items[i].node))
            continue;
        has_variance |= traits.risks[i] == OM_RISK_VARIANCE;
        if (om_extent_largest(self->extents[i]) > OM_HALF_LARGEST)
            *om_map_slot_id(self->simulation->ctx, &overflowing, traits.roles[i]) = self;
    }
    for (size_t i = 0; i < traits.count; i++)
        if (has_variance && traits.risks[i] == OM_RISK_VARIANCE)
            self->reasons[i] = om_risk_text(OM_RISK_VARIANCE);
        else if (!self->kept[i] && om_map_get_id(&overflowing, traits.roles[i]) &&
                 om_extent_largest(self->extents[i]) * OUTLIER_HEADROOM > OM_HALF_LARGEST)
            self->reasons[i] = LIKE_ANOTHER;
}

bool om_half_choose(om_simulation *simulation, om_half_traits traits, const om_culprit *culprit,
                    double share, const char **reasons) {
    om_ctx *ctx = simulation->ctx;
    chooser self = {simulation, traits, .reasons = reasons};
    self.kept = OM_ARRAY(ctx, bool, traits.count);
    self.firm = OM_ARRAY(ctx, bool, traits.count);
    self.extents = OM_ARRAY(ctx, om_extent, traits.count);
    bool is_repair = simulation->sites.to == OM_FLOAT;
    // A repair drops the Casts between float nodes, and rounds where a 16-bit node needs it.
    for (size_t i = 0; i < traits.count; i++)
        self.firm[i] = is_repair ? om_is_precision_cast(simulation->sites.items[i].node)
                                 : om_risk_is_firm((om_risk)traits.risks[i]);
    double least = om_simulate(simulation, (om_half_trial){.extents = self.extents}).excess;
    self.trial = (om_half_trial){self.kept, OM_HALF_HEADROOM, .limit = least + (1 - least) * share};
    bool in_time = search(&self);
    om_half_explain(simulation, self.kept, self.extents, culprit, reasons);
    for (size_t i = 0; !is_repair && i < traits.count; i++)
        if (self.firm[i])
            reasons[i] = om_risk_text((om_risk)traits.risks[i]);
    keep_alike(&self);
    return in_time;
}
