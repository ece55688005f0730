#include "ir/edit.h"
#include "repair/passes.h"
#include "repair/tensors/tensors.h"

#include <inttypes.h>

const char *om_tensor_subject(const om_tensor_check *check) {
    om_ctx *ctx = check->run->ctx;
    om_tensor_site site = check->site;
    if (site.value)
        return om_format(ctx, "tensor '%.*s'", OM_S(site.value->name));
    if (site.node)
        return om_format(ctx, "attribute '%.*s' of %s", OM_S(site.attr->name),
                         om_node_label(site.node));
    return om_format(ctx, "attribute '%.*s' of function %.*s", OM_S(site.attr->name),
                     OM_S(site.graph->function->name));
}

const char *om_tensor_describe(om_ctx *ctx, const om_tensor *tensor) {
    om_text text = {.ctx = ctx};
    om_text_printf(&text, "%s[", om_type_name(ctx, tensor->elem));
    for (int32_t i = 0; i < tensor->rank; i++)
        om_text_printf(&text, "%s%" PRId64, i ? ", " : "", tensor->dims[i]);
    om_text_printf(&text, "]");
    return om_text_cstr(&text);
}

om_fault *om_tensor_fault(om_tensor_check *check, om_code code, unsigned rejected_by,
                          const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *rest = om_vformat(check->run->ctx, format, arguments);
    va_end(arguments);
    om_fault *fault = om_fault_add(check->run, code, check->site.node, rejected_by, "%s %s",
                                   om_tensor_subject(check), rest);
    fault->value = check->site.value;
    return fault;
}

void om_tensor_touch(const om_tensor_check *check, om_tensor *tensor) {
    tensor->edited = true;
    om_touch_graph(check->site.graph);
}

static void check_dense(om_tensor_check *check, om_tensor *tensor) {
    if (!om_check_tensor_type(check, tensor) || !om_check_tensor_dims(check, tensor))
        return;
    if (tensor->external)
        om_check_external_data(check, tensor);
    else if (!tensor->segmented)
        om_check_inline_data(check, tensor);
}

// What is wrong with the way that its values and indices fit together, or NULL.
static const char *sparse_flaw(const om_tensor *tensor) {
    const om_tensor *values = &tensor->parts[0], *indices = &tensor->parts[1];
    if (om_tensor_count(tensor) <= 0 || tensor->rank == 0)
        return "its shape has no dimensions, or one below 1";
    if (values->rank != 1)
        return "its values are not a flat list";
    if (!indices->source.ptr)
        return values->dims[0] ? "it has no indices" : NULL;
    if (indices->elem != OM_INT64)
        return "its indices are not int64";
    bool shaped = indices->rank == 1 || (indices->rank == 2 && indices->dims[1] == tensor->rank);
    return shaped && indices->dims[0] == values->dims[0] ? NULL
                                                         : "it lacks one index for each value";
}

static void check_tensor(void *user, om_tensor_site site) {
    om_tensor_check *check = user;
    om_tensor *tensor = site.tensor;
    check->site = site;
    if (!tensor->sparse) {
        check_dense(check, tensor);
        return;
    }
    const char *flaw = sparse_flaw(tensor);
    if (flaw) {
        om_tensor_fault(check, OM_CODE_SPARSE_TENSOR, OM_BY_CHECKER, "is sparse, but %s", flaw);
        return;
    }
    check_dense(check, &tensor->parts[0]);
    if (tensor->parts[1].source.ptr)
        check_dense(check, &tensor->parts[1]);
    tensor->elem = tensor->parts[0].elem;
}

void om_pass_tensors(om_run *run) {
    om_tensor_check check = {.run = run, .files = {.ctx = run->ctx, .model = run->model->file}};
    om_check_container(run);
    om_model_each_tensor(run->model, check_tensor, &check);
    if (check.any_external) {
        om_sum_up_data_files(&check);
        om_check_external_operands(&check);
    }
}
