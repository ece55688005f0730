// Any bytes as a model or as reference data. What can be read must be written and read again.
#include "data/data.h"
#include "fuzz.h"
#include "io/model.h"
#include "ir/tensor_walk.h"

static void decode_tensor(void *ctx, om_tensor_site site) {
    om_str bytes;
    const om_str *strings;
    om_tensor_bytes(ctx, site.tensor, &bytes);
    om_tensor_strings(ctx, site.tensor, &strings);
    om_tensor_cast(ctx, site.tensor, OM_FLOAT16, 1000);
    site.tensor->edited = true;
}

// Marks what can be written from the overlay while names are unresolved.
static om_str rewrite(om_model *model) {
    om_model_each_tensor(model, decode_tensor, model->ctx);
    for (om_node *node = model->graph->first; node; node = node->next)
        for (uint32_t i = 0; i < node->attr_count; i++)
            node->attrs[i].edited = true;
    for (size_t i = 0; i < model->graph->inputs.count; i++)
        model->graph->inputs.items[i]->edited = true;
    model->edited = true;
    return om_model_encode(model);
}

static void read_again(om_ctx *ctx, void *argument) {
    om_model *model = argument;
    om_model *again = om_model_read(ctx, om_file_of_bytes(ctx, rewrite(model)));
    require(again->node_count == model->node_count && again->ir_version == model->ir_version &&
                again->functions.count == model->functions.count &&
                again->graph->initializers.count == model->graph->initializers.count,
            "writing keeps the model's parts");
}

static void read_model(om_ctx *ctx, void *bytes) {
    om_model *model = om_model_read(ctx, om_file_of_bytes(ctx, *(om_str *)bytes));
    require(om_try(ctx, read_again, model) != OM_ERROR_FORMAT, om_ctx_message(ctx));
}

static void read_data(om_ctx *ctx, void *argument) {
    const om_str *bytes = argument;
    static const unsigned WRAPPERS[] = {OM_WRAP_NONE, OM_WRAP_SEQUENCE, OM_WRAP_OPTIONAL,
                                        OM_WRAP_MAP | OM_INT64};
    om_data_decode(ctx, *bytes, om_type_wrap(OM_FLOAT, WRAPPERS[bytes->len % OM_COUNT(WRAPPERS)]));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    try_input(read_model, data, size);
    return try_input(read_data, data, size);
}
