// TensorRT for RTX. It shares TensorRT's parser, but not its plugins or all its kernels.
#include "targets/probed.h"
#include "targets/tensorrt.h"

// The release of TensorRT whose parser it has.
enum { PARSER = OM_TRT_11 + 2 };

static om_gap find_gap(const om_target *target, const om_gap_query *query) {
    om_target as_parser = *target;
    as_parser.release = PARSER;
    return om_probed_gap(&as_parser, query, &om_tensorrt_rtx_probed, om_trt_restrictions);
}

static om_target describe(om_ctx *ctx, int release) {
    (void)release;
    om_target target = om_tensorrt_family.describe(ctx, PARSER);
    target.name = "tensorrt-rtx";
    target.title = "TensorRT-RTX";
    target.traits |= OM_LACKS_NESTED_IFS;
    target.find_gap = find_gap;
    return target;
}

const om_family om_tensorrt_rtx_family = {"tensorrt-rtx", NULL, describe};
