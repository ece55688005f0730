#include "verify/search.h"

#include "repair/passes.h"
#include "verify/verify.h"

om_run *om_mend_verified(om_ctx *ctx, const om_file *file, const om_options *options) {
    om_run *run = om_mend(ctx, file, options);
    run->verdict = om_verify(om_verifier_open(ctx, options, run->model), run->model);
    return run;
}
