#include "repair/passes.h"

#include "check/promises.h"
#include "check/shapes.h"
#include "check/types.h"
#include "exporters/exporter.h"
#include "io/model.h"
#include "repair/constraints.h"
#include "repair/functions.h"
#include "repair/shapes/pass.h"

#include <stdio.h>
#include <stdlib.h>

// In terms of check/promises.h. A promise holds through all later passes, unless one `spoils` it.
typedef struct pass {
    const char *name;
    void (*run)(om_run *run);
    unsigned needs, promises, spoils;
} pass;

enum { READABLE = OM_RESOLVED | OM_ORDERED | OM_WELL_FORMED };

// These bring the model into a form that inference can work on.
static const pass PREPARATION[] = {
    {"structure", om_pass_structure, .promises = OM_RESOLVED | OM_ORDERED},
    {"tensors", om_pass_tensors, .needs = OM_RESOLVED},
    {"versions", om_pass_versions, .needs = OM_RESOLVED, .promises = OM_WELL_FORMED},
};

static const pass REPAIR[] = {
    {"types", om_pass_types, .needs = READABLE, .promises = OM_TYPED},
    {"shapes", om_pass_shapes, .needs = READABLE | OM_TYPED, .promises = OM_SHAPED},
    {"target", om_pass_tensorrt, .needs = READABLE | OM_TYPED | OM_SHAPED},
    {"asked versions", om_pass_asked_versions, .needs = READABLE | OM_TYPED},
    {"half", om_pass_half, .needs = READABLE | OM_TYPED},
    {"constraints", om_pass_constraints, .needs = READABLE | OM_TYPED},
    {"functions", om_settle_functions, .needs = READABLE | OM_TYPED, .spoils = OM_TYPED},
};

// Only a build for testing stops the process, as its sanitizer would.
static void insist(const pass *pass, const char *failure) {
    if (!failure)
        return;
    fprintf(stderr, "onnxmend: the %s pass: %s\n", pass->name, failure);
    abort();
}

static void run_each(om_run *run, const pass *passes, size_t count) {
    for (const pass *pass = passes; pass < passes + count; pass++) {
        om_heed_interrupt(run->ctx);
        if (OM_SANITIZED && pass->needs & ~run->promised)
            insist(pass, "it needs what no earlier pass has promised");
        pass->run(run);
        run->promised = (run->promised | pass->promises) & ~pass->spoils;
        if (run->unordered)
            run->promised &= ~(unsigned)OM_ORDERED;
        if (OM_SANITIZED)
            insist(pass, om_broken_promise(run->model, run->promised));
    }
}

static om_run *start_run(om_ctx *ctx, const om_file *file, const om_options *options,
                         om_choices choices, bool exploring) {
    om_run *run = OM_NEW(ctx, om_run);
    *run = (om_run){.ctx = ctx, .options = options, .choices = choices, .exploring = exploring};
    run->model = om_model_read(ctx, file);
    run->exporter = om_exporter_of(run->model);
    run_each(run, PREPARATION, OM_COUNT(PREPARATION));
    return run;
}

static om_run *finish_run(om_run *run) {
    if (!run->unordered)
        run_each(run, REPAIR, OM_COUNT(REPAIR));
    return run;
}

static size_t count_unrepairable(const om_run *run) {
    size_t count = 0;
    for (size_t i = 0; i < run->faults.count; i++)
        count += !run->faults.items[i]->repair;
    return count;
}

static bool warns_of(const om_run *run, om_code code) {
    for (size_t i = 0; i < run->warnings.count; i++)
        if (run->warnings.items[i]->code == code)
            return true;
    return false;
}

om_run *om_run_passes(om_ctx *ctx, const om_file *file, const om_options *options,
                      om_choices choices, bool exploring) {
    om_run *run = finish_run(start_run(ctx, file, options, choices, exploring));
    if (!count_unrepairable(run) || !warns_of(run, OM_CODE_LATE_TRUNCATION))
        return run;
    // The late truncation is the cause if the shapes come right without it.
    om_run *again = start_run(ctx, file, options, choices, exploring);
    again->doubts_sizes = true;
    return count_unrepairable(finish_run(again)) < count_unrepairable(run) ? again : run;
}

om_run *om_inspect(om_ctx *ctx, const om_file *file, const om_options *options) {
    om_run *run = start_run(ctx, file, options, (om_choices){0}, false);
    if (!run->unordered) {
        om_pin_dims(run);
        om_types_infer(run);
        om_shapes_infer(run);
    }
    return run;
}
