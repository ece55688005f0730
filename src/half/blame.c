// Which value is to blame, and why a node stays in float32.
#include "half/simulation.h"

#include <math.h>

// A value below this has lost some of its 11 bits, or will with headroom.
#define SMALL (OM_HALF_LEAST_NORMAL * OM_HALF_HEADROOM)

static const char TOO_LARGE[] = "values near or beyond 65504";
static const char TOO_SMALL[] = "values too near 0";
static const char TOO_FINE[] = "values whose last digits matter";

static void round_first(bool *kept, size_t count, size_t rounded) {
    for (size_t i = 0; i < count; i++)
        kept[i] = i >= rounded;
}

om_culprit om_half_culprit(om_simulation *simulation) {
    size_t count = simulation->sites.count, passing = 0, failing = count;
    bool *kept = OM_ARRAY(simulation->ctx, bool, count);
    om_half_trial trial = {kept, .limit = 1};
    while (passing + 1 < failing) {
        size_t middle = passing + (failing - passing) / 2;
        round_first(kept, count, middle);
        *(om_simulate(simulation, trial).excess <= 1 ? &passing : &failing) = middle;
    }
    round_first(kept, count, failing);
    om_extent *extents = OM_ARRAY(simulation->ctx, om_extent, count);
    om_simulate(simulation, (om_half_trial){kept, .extents = extents});
    om_culprit culprit = {passing, OM_CODE_HALF_DRIFT, extents[passing]};
    trial.unlimited = &simulation->sites.items[passing];
    if (trial.unlimited->half != OM_FLOAT16)
        return culprit;
    // If fewer digits in a wider range will do, then it is the range that is wanting.
    om_extent extent = culprit.extent;
    if (extent.largest_result > OM_HALF_LARGEST)
        culprit.code = OM_CODE_HALF_OVERFLOW;
    else if (extent.least_result && extent.least_result < OM_HALF_LEAST_NORMAL &&
             (extent.largest_result < OM_HALF_LEAST_NORMAL ||
              om_simulate(simulation, trial).excess <= 1))
        culprit.code = OM_CODE_HALF_UNDERFLOW;
    return culprit;
}

// "8.4e4", where printf gives "8.4e+04".
static const char *number_text(om_ctx *ctx, double number) {
    if (number == 0 || (number >= 1e-3 && number < 1e4))
        return om_format(ctx, "%.4g", number);
    int exponent = (int)floor(log10(number * 1.005));
    return om_format(ctx, "%.2ge%d", number / pow(10, exponent), exponent);
}

om_fault *om_half_blame(om_run *run, const om_half_site *site, om_culprit culprit) {
    om_ctx *ctx = run->ctx;
    const char *label = om_node_label(site->node), *type = om_type_name(ctx, site->half);
    double largest = culprit.extent.largest_result ? culprit.extent.largest_result
                                                   : culprit.extent.largest_operand;
    const char *message;
    if (culprit.code == OM_CODE_HALF_OVERFLOW) {
        message = om_format(ctx, "%s overflows: it reaches %s, and float16 ends at 65504", label,
                            number_text(ctx, largest));
    } else if (culprit.code == OM_CODE_HALF_UNDERFLOW) {
        message = om_format(ctx,
                            "%s underflows: it goes down to %s, and float16 loses digits below "
                            "6e-5 and all below 3e-8",
                            label, number_text(ctx, culprit.extent.least_result));
    } else {
        int digits = om_elem_about(site->half)->digits;
        double step = largest ? ldexp(1, ilogb(largest) + 1 - digits) : 0;
        message = om_format(ctx, "%s drifts: it reaches %s, where %s has steps of %s", label,
                            number_text(ctx, largest), type, number_text(ctx, step));
    }
    om_fault *fault = om_fault_add(run, culprit.code, site->node, 0, "%s", message);
    fault->value = om_node_output(site->node, 0);
    if (culprit.code == OM_CODE_HALF_DRIFT)
        om_fault_note(run, fault,
                      "with the results before it rounded, the outputs are still within the "
                      "tolerance; with this one they are not");
    return fault;
}

static size_t find_root(size_t *parents, size_t site) {
    while (parents[site] != site)
        site = parents[site] = parents[parents[site]];
    return site;
}

// Kept sites that hand values to each other are kept for one reason. Returns each one's parent.
static size_t *join_neighbours(om_simulation *simulation, const bool *kept) {
    om_ctx *ctx = simulation->ctx;
    size_t *parents = OM_ARRAY(ctx, size_t, simulation->sites.count);
    om_map makers = {0};
    for (size_t i = 0; i < simulation->sites.count; i++) {
        const om_half_site *site = &simulation->sites.items[i];
        parents[i] = i;
        if (!kept[i])
            continue;
        *om_map_slot_id(ctx, &makers, site->node->id) = &parents[i];
        for (size_t k = 0; k < site->operands.count; k++) {
            const om_node *maker = om_used_value(site->operands.items[k])->producer;
            while (maker && !om_map_get_id(&makers, maker->id) && om_hands_on(maker))
                maker = maker->inputs[0]->producer;
            const size_t *other = maker ? om_map_get_id(&makers, maker->id) : NULL;
            if (other)
                parents[find_root(parents, (size_t)(other - parents))] = i;
        }
    }
    return parents;
}

static const char *own_reason(const om_half_site *site, om_extent extent) {
    if (site->half != OM_FLOAT16)
        return NULL;
    if (om_extent_largest(extent) * OM_HALF_HEADROOM > OM_HALF_LARGEST)
        return TOO_LARGE;
    return extent.largest_result && extent.largest_result < SMALL ? TOO_SMALL : NULL;
}

void om_half_explain(om_simulation *simulation, const bool *kept, const om_extent *extents,
                     const om_culprit *culprit, const char **reasons) {
    enum { MOST_WITH_ONE_REASON = 16 };
    size_t count = simulation->sites.count, *parents = join_neighbours(simulation, kept);
    size_t *sizes = OM_ARRAY(simulation->ctx, size_t, count);
    const char **shared = OM_ARRAY(simulation->ctx, const char *, count);
    for (size_t i = 0; i < count; i++) {
        if (!kept[i])
            continue;
        size_t root = find_root(parents, i);
        reasons[i] = own_reason(&simulation->sites.items[i], extents[i]);
        if (culprit && culprit->site == i && culprit->code == OM_CODE_HALF_UNDERFLOW)
            reasons[i] = TOO_SMALL;
        shared[root] = shared[root] ? shared[root] : reasons[i];
        sizes[root]++;
    }
    for (size_t i = 0; i < count; i++) {
        size_t root = find_root(parents, i);
        if (kept[i] && !reasons[i])
            reasons[i] =
                shared[root] && sizes[root] <= MOST_WITH_ONE_REASON ? shared[root] : TOO_FINE;
    }
}
