#include "base/worker.h"
#include "runtime/ort.h"

#include <onnxmend.h>

static void *new_runtime(om_ctx *ctx) {
    return om_ort_new(ctx);
}

OM_ENTRY_POINT void onnxmend_worker(void) {
    om_worker_serve((om_worker_job){new_runtime, om_ort_answer, "ORT_DISABLE_TELEMETRY"});
}
