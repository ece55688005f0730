// Gives nodes back to float16, in runs of halving length.
#include "half/simulation.h"

#include "base/os_process.h"

#include <math.h>

// The search ends after this many seconds, unless it has not had its trials by then.
static const double SECONDS = 40;
enum { LEAST_TRIALS = 60 };

typedef struct thinning {
    om_simulation *simulation;
    om_half_trial trial;
    bool *kept;
    OM_VEC(size_t) open; // the sites that are kept, and need not be
    double limit, excess, deadline;
    size_t trials, least_trials;
} thinning;

static void set_run(thinning *self, size_t first, size_t end, bool kept) {
    for (size_t i = first; i < end; i++)
        self->kept[self->open.items[i]] = kept;
}

// Errors add as squares. A run may use up no more than its share of what is left, lest one
// sensitive node take it all and keep a hundred others in float32.
static bool gives_back(thinning *self, size_t first, size_t end, bool is_last_round) {
    double share = is_last_round ? 1 : fmax((double)(end - first) / (double)self->open.count, 0.25);
    double used = self->excess * self->excess;
    self->trial.limit = sqrt(used + (self->limit * self->limit - used) * share);
    const om_options *options = self->simulation->verifier->options;
    if (options->progress)
        options->progress(options->progress_user,
                          om_format(self->simulation->ctx, "float16 trial %zu", self->trials + 1));
    self->trials++;
    set_run(self, first, end, false);
    double excess = om_simulate(self->simulation, self->trial).excess;
    if (excess <= self->trial.limit)
        self->excess = excess;
    else
        set_run(self, first, end, true);
    return excess <= self->trial.limit;
}

static bool has_time(const thinning *self) {
    return self->trials < self->least_trials || om_os_clock() < self->deadline;
}

static void sweep(thinning *self, size_t length, bool is_last_round) {
    for (size_t end = self->open.count; end && has_time(self);) {
        size_t first = end > length ? end - length : 0;
        if (gives_back(self, first, end, is_last_round)) {
            memmove(self->open.items + first, self->open.items + end,
                    (self->open.count - end) * sizeof *self->open.items);
            self->open.count -= end - first;
        }
        end = first;
    }
}

static bool has_weights(const om_half_site *site) {
    for (size_t i = 0; i < site->operands.count; i++) {
        const om_tensor *tensor =
            om_half_constant(om_half_origin(om_used_value(site->operands.items[i])));
        if (tensor && om_tensor_count(tensor) > OM_HALF_SMALL)
            return true;
    }
    return false;
}

static void halve(thinning *self, const bool *firm, bool weights_only) {
    om_half_sites sites = self->simulation->sites;
    self->open.count = 0;
    for (size_t i = 0; i < sites.count; i++)
        if (self->kept[i] && !firm[i] && (!weights_only || has_weights(&sites.items[i])))
            OM_PUSH(self->simulation->ctx, self->open, i);
    for (size_t length = (self->open.count + 1) / 2; length > 1; length = (length + 1) / 2)
        sweep(self, length, false);
    sweep(self, 1, false);
}

bool om_half_thin(om_simulation *simulation, bool *kept, const bool *firm, om_half_trial trial) {
    trial.kept = kept;
    thinning self = {simulation,
                     trial,
                     kept,
                     .limit = trial.limit,
                     .least_trials = LEAST_TRIALS / 2,
                     .deadline = om_os_clock() + SECONDS / 2};
    self.excess = fmin(om_simulate(simulation, trial).excess, trial.limit);
    // The size and the speed lie in the nodes with weights, so those have the first claim on the
    // tolerance, and on half of the time.
    halve(&self, firm, true);
    self.deadline += SECONDS / 2;
    self.least_trials = LEAST_TRIALS;
    halve(&self, firm, false);
    sweep(&self, 1, true);
    return has_time(&self);
}
