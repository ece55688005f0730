// Faults of the file as a whole.
#include "base/limits.h"
#include "ir/edit.h"
#include "repair/tensors/tensors.h"

static void check_size(om_run *run) {
    if (run->model->source.len <= OM_MAX_MESSAGE)
        return;
    om_fault *fault = om_fault_add(run, OM_CODE_MODEL_TOO_LARGE, NULL, OM_BY_BOTH,
                                   "the file has %zu bytes, and protobuf reads at most 2 GiB",
                                   run->model->source.len);
    // The writer moves them out of any edited model of this size.
    if (om_fault_repair(run, fault, OM_EXACT, "move the weights to external data"))
        om_touch_graph(run->model->graph);
}

static void check_metadata(om_run *run) {
    om_metadata metadata = om_model_metadata(run->ctx, run->model);
    for (size_t i = 0; i < metadata.count; i++) {
        if (!metadata.items[i].superseded)
            continue;
        om_fault *fault = om_fault_add(run, OM_CODE_DUPLICATE_METADATA, NULL, OM_BY_CHECKER,
                                       "the model's metadata has the key '%.*s' more than once",
                                       OM_S(metadata.items[i].key));
        if (om_fault_repair(run, fault, OM_EXACT, "keep the last value of each key")) {
            run->model->unique_metadata = true;
            om_touch_graph(run->model->graph);
        }
        return;
    }
}

void om_check_container(om_run *run) {
    check_size(run);
    check_metadata(run);
}
