#include "repair/passes.h"

#include "check/shapes.h"
#include "repair/types/engine.h"

static bool has_unrepaired(const om_run *run) {
    return om_run_unfixed(run) > 0 || run->options->ignored.count > 0;
}

// The repairs are not trusted: what they leave must pass the same check as any model.
static void check_again(om_run *run) {
    om_type_check check = om_types_infer(run);
    if (check.sound || has_unrepaired(run))
        return;
    if (check.first)
        om_fault_add(run, OM_CODE_MIXED_TYPES, check.first, OM_BY_BOTH,
                     "the types at %s do not fit together, and no repair is known for it",
                     om_node_label(check.first));
    else
        om_fault_add(run, OM_CODE_DECLARED_TYPE, NULL, OM_BY_BOTH,
                     "a declared type does not fit its value, and no repair is known for it");
}

void om_pass_types(om_run *run) {
    om_type_check check = om_types_infer(run);
    if (check.sound && !check.may_fuse_badly && !run->exploring && !om_truncates_late(run))
        return;
    om_engine engine = {.run = run, .ctx = run->ctx, .target = &run->options->target};
    om_shapes_infer(run); // for ranks: a 0-d tensor promotes differently
    om_engine_start(&engine);
    if (engine.stale_casts)
        om_suspect_narrowing(&engine);
    om_engine_infer(&engine);
    if (engine.converted)
        om_keep_scales_float(&engine);
    if (om_analyse_sizes(&engine) || engine.converted)
        om_engine_infer(&engine);
    om_engine_record(&engine);
    om_question_kept_casts(&engine);
    om_plan_declarations(&engine);
    om_causes_report(&engine);
    om_apply_edits(&engine);
    om_remove_unused(&engine);
    om_mend_unsupported(&engine);
    om_remove_unused(&engine);
    check_again(run);
}
