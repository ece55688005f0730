#include "repair/shapes/pass.h"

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
    pass->audit = om_audit_claims(pass->truth, &pass->graphs, false);
}

static void mend(om_shape_pass *pass) {
    infer(pass);
    // Declarations are judged only once the nodes are as they will stay.
    for (int round = 0; round < MAX_ROUNDS && (om_report_flaws(pass) || om_repair_claims(pass));
         round++)
        infer(pass);
}

void om_pass_shapes(om_run *run) {
    om_shape_pass pass = {.run = run};
    om_check_input_shapes(run);
    mend(&pass);
    pass.asked = true;
    if (om_pin_dims(run))
        mend(&pass);
    for (int round = 0; round < MAX_ROUNDS && om_choose_folds(&pass); round++)
        mend(&pass);
    if (om_finish_claims(&pass))
        mend(&pass);
    om_report_kept_ifs(&pass);
}
