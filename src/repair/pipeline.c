#include "repair/passes.h"

#include "check/shapes.h"
#include "check/types.h"
#include "exporters/exporter.h"
#include "io/model.h"
#include "repair/constraints.h"
#include "repair/functions.h"
#include "repair/shapes/pass.h"

// Reads the model and brings it into a form that inference can work on.
static om_run *start_run(om_ctx *ctx, const om_file *file, const om_options *options,
                         om_choices choices, bool exploring) {
    om_run *run = OM_NEW(ctx, om_run);
    *run = (om_run){.ctx = ctx, .options = options, .choices = choices, .exploring = exploring};
    run->model = om_model_read(ctx, file);
    run->exporter = om_exporter_of(run->model);
    om_pass_structure(run);
    om_pass_tensors(run);
    om_pass_versions(run);
    return run;
}

static om_run *finish_run(om_run *run) {
    if (run->unordered)
        return run;
    om_pass_types(run);
    om_pass_shapes(run);
    om_pass_tensorrt(run);
    om_pass_asked_versions(run);
    om_pass_half(run);
    om_pass_constraints(run);
    om_settle_functions(run);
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
