#include "repair/shapes/pass.h"

#include "repair/frozen/frozen.h"
#include "repair/passes.h"

// An edit can bring more to light, so inference runs again after it, up to so many times.
enum { MAX_ROUNDS = 12 };

bool om_first_report(om_shape_pass *pass, const void *subject) {
    void **slot = om_map_slot_id(pass->run->ctx, &pass->reported, (uintptr_t)subject);
    bool first = !*slot;
    *slot = pass;
    return first;
}

static void infer(om_shape_pass *pass) {
    if (pass->to_fold)
        om_inline_branches(pass);
    pass->to_fold = NULL;
    om_model *model = pass->run->model;
    pass->truth = om_infer_model(model, pass->truth ? pass->truth->dims : NULL, NULL);
    pass->graphs = om_all_graphs(model);
    pass->audit = om_audit_claims(pass->truth, &pass->graphs, &pass->run->options->target);
}

static void mend(om_shape_pass *pass) {
    infer(pass);
    // Declarations are judged only once the nodes are as they will stay.
    for (int round = 0; round < MAX_ROUNDS && (om_report_flaws(pass) || om_repair_claims(pass));
         round++)
        infer(pass);
}

static void fold_ifs(om_shape_pass *pass) {
    for (int round = 0; round < MAX_ROUNDS && om_choose_folds(pass); round++)
        mend(pass);
}

void om_fold_ifs(om_run *run) {
    om_shape_pass pass = {.run = run, .asked = true};
    for (size_t i = 0; i < run->faults.count; i++) {
        const om_fault *fault = run->faults.items[i];
        if (!fault->fixed && fault->node)
            om_first_report(&pass, fault->node);
        if (!fault->fixed && fault->value)
            om_first_report(&pass, fault->value);
    }
    size_t warnings = run->warnings.count;
    infer(&pass);
    fold_ifs(&pass);
    run->warnings.count = warnings; // all were given before
}

void om_pass_shapes(om_run *run) {
    om_shape_pass pass = {.run = run};
    om_check_input_shapes(run);
    mend(&pass);
    pass.asked = true;
    if (om_pin_dims(run))
        mend(&pass);
    if (om_thaw_sizes(run, pass.truth))
        mend(&pass);
    fold_ifs(&pass);
    if (om_finish_claims(&pass))
        mend(&pass);
    om_report_kept_ifs(&pass);
}
