// A tensor's type and dimensions, against the data that it holds itself.
#include "ir/number.h"
#include "repair/tensors/tensors.h"
#include "wire/onnx.h"

#include <inttypes.h>
#include <math.h>

// Data past this many elements is not decoded, even for a repair.
enum { MOST_DECODED = 1 << 20, LONGEST_VARINT = 10 };

// The typed fields, and the type whose values each holds as plain numbers.
static const struct list {
    const char *name;
    om_elem elem;
    bool tells_type; // no other type fills it with one entry for each element
} LISTS[] = {
    [OM_PB_TENSOR_FLOATS] = {"float_data", OM_FLOAT, true},
    [OM_PB_TENSOR_INT32S] = {"int32_data", OM_INT32, false},
    [OM_PB_TENSOR_STRINGS] = {"string_data", OM_STRING, true},
    [OM_PB_TENSOR_INT64S] = {"int64_data", OM_INT64, true},
    [OM_PB_TENSOR_DOUBLES] = {"double_data", OM_DOUBLE, true},
    [OM_PB_TENSOR_UINT64S] = {"uint64_data", OM_UINT64, false},
};

static const struct list *first_list(unsigned lists) {
    return &LISTS[om_lowest_bit(lists)];
}

static bool has_one_list(const om_tensor *tensor) {
    return tensor->lists && !(tensor->lists & (tensor->lists - 1));
}

static bool entries_fit(const om_tensor *tensor) {
    int64_t wanted = om_tensor_entries(tensor);
    if (wanted < 0 || !tensor->uncounted)
        return (int64_t)tensor->entries == wanted;
    return (uint64_t)wanted <= tensor->entries &&
           (uint64_t)wanted >= tensor->entries / LONGEST_VARINT;
}

static bool raw_fits(const om_tensor *tensor) {
    return tensor->raw.ptr && (int64_t)tensor->raw.len == om_tensor_size(tensor);
}

static bool fits_as(om_tensor tensor, om_elem elem) {
    tensor.elem = elem;
    if (tensor.raw.len)
        return raw_fits(&tensor);
    return tensor.lists == 1U << om_elem_list(elem) && entries_fit(&tensor);
}

bool om_check_tensor_type(om_tensor_check *check, om_tensor *tensor) {
    if (tensor->elem != OM_UNKNOWN && tensor->elem < OM_ELEM_COUNT)
        return true;
    if (tensor->elem != OM_UNKNOWN) {
        om_tensor_fault(check, OM_CODE_TENSOR_TYPE, OM_BY_ORT,
                        "has an element type that no known release of ONNX defines");
        tensor->elem = OM_UNKNOWN; // so that its users are not blamed too; the file keeps it
        return false;
    }
    om_fault *fault =
        om_tensor_fault(check, OM_CODE_TENSOR_TYPE, OM_BY_BOTH, "has no element type");
    const om_value *value = check->site.value;
    bool by_field = has_one_list(tensor) && first_list(tensor->lists)->tells_type;
    om_elem elem = by_field               ? first_list(tensor->lists)->elem
                   : value && value->decl ? om_type_elem(value->decl->type)
                                          : OM_UNKNOWN;
    if (!fits_as(*tensor, elem) ||
        !om_fault_repair(check->run, fault, by_field ? OM_EXACT : OM_INFERRED, "make it %s, as %s",
                         om_elem_about(elem)->name,
                         by_field ? "the field that holds its data says" : "it is declared"))
        return false;
    tensor->elem = elem;
    om_tensor_touch(check, tensor);
    return true;
}

// The tensor with its one -1 replaced by the size that its data leaves; else as it is.
static om_tensor with_open_dim_settled(om_ctx *ctx, const om_tensor *tensor) {
    int64_t *dims = om_copy(ctx, tensor->dims, (size_t)tensor->rank, sizeof *dims), *open = dims;
    om_tensor settled = *tensor;
    settled.dims = dims;
    while (open < dims + tensor->rank && *open != -1)
        open++;
    // Narrow elements leave padding, which more than one size could explain.
    if (open == dims + tensor->rank || tensor->uncounted || om_elem_about(tensor->elem)->bits % 8)
        return *tensor;
    *open = 1;
    int64_t step = tensor->raw.len ? om_tensor_size(&settled) : om_tensor_entries(&settled);
    if (step <= 0)
        return *tensor;
    *open = (int64_t)(tensor->raw.len ? tensor->raw.len : tensor->entries) / step;
    return fits_as(settled, settled.elem) ? settled : *tensor;
}

bool om_check_tensor_dims(om_tensor_check *check, om_tensor *tensor) {
    if (om_tensor_entries(tensor) >= 0)
        return true;
    om_ctx *ctx = check->run->ctx;
    bool negative = false;
    for (int32_t i = 0; i < tensor->rank; i++)
        negative |= tensor->dims[i] < 0;
    om_fault *fault = om_tensor_fault(check, OM_CODE_TENSOR_DIMS, OM_BY_ORT, "is %s, %s",
                                      om_tensor_describe(ctx, tensor),
                                      negative ? "but stored data cannot have a negative size"
                                               : "which is more than any file can hold");
    om_tensor settled = with_open_dim_settled(ctx, tensor);
    if (settled.dims == tensor->dims ||
        !om_fault_repair(check->run, fault, OM_EXACT,
                         "make it %s, the only size that fits its data",
                         om_tensor_describe(ctx, &settled)))
        return false;
    tensor->dims = settled.dims;
    om_tensor_touch(check, tensor);
    return true;
}

static void replace_data(om_tensor_check *check, om_tensor *tensor, om_str raw) {
    tensor->raw = raw;
    tensor->lists = 0;
    tensor->entries = 0;
    om_tensor_touch(check, tensor);
}

static bool is_unused(om_tensor_check *check) {
    const om_value *value = check->site.value;
    if (!value || value->kind != OM_VALUE_INITIALIZER || value->graph->function)
        return false;
    if (!check->uses)
        check->uses = om_uses_build(check->run->model);
    return om_uses_of(check->uses, value).count == 0;
}

static void report_length(om_tensor_check *check, const om_tensor *tensor, unsigned rejected_by) {
    om_run *run = check->run;
    bool in_bytes = !tensor->lists ? tensor->elem != OM_STRING : tensor->raw.len != 0;
    const char *message = om_format(
        run->ctx, "is %s, which takes %" PRId64 " %s, but it holds %" PRIu64 "%s",
        om_tensor_describe(run->ctx, tensor),
        in_bytes ? om_tensor_size(tensor) : om_tensor_entries(tensor),
        in_bytes ? "bytes" : "values", in_bytes ? (uint64_t)tensor->raw.len : tensor->entries,
        !in_bytes && tensor->uncounted ? " bytes of them" : "");
    // The runtime drops an unused tensor before it looks at the data.
    if (rejected_by == OM_BY_ORT && is_unused(check)) {
        om_warning_add(run, OM_CODE_TENSOR_LENGTH, NULL, "%s %s; nothing uses it",
                       om_tensor_subject(check), message);
        return;
    }
    om_fault *fault = om_tensor_fault(check, OM_CODE_TENSOR_LENGTH, rejected_by, "%s", message);
    static const om_elem FAMILIES[][3] = {{OM_FLOAT, OM_FLOAT16, OM_DOUBLE},
                                          {OM_INT64, OM_INT32, OM_INT8}};
    const om_elem *family = FAMILIES[om_elem_about(tensor->elem)->kind != OM_KIND_FLOATING];
    for (size_t i = 0; tensor->raw.len && i < OM_COUNT(FAMILIES[0]); i++)
        if (fits_as(*tensor, family[i]))
            om_fault_note(run, fault,
                          "that length would suit %s: the type may have been changed without "
                          "converting the data",
                          om_elem_about(family[i])->name);
}

static void check_raw(om_tensor_check *check, om_tensor *tensor) {
    if (tensor->elem == OM_STRING) {
        om_tensor_fault(check, OM_CODE_TENSOR_FIELD, OM_BY_BOTH,
                        "holds strings in raw_data, which cannot tell where each one ends");
        return;
    }
    if (!raw_fits(tensor)) {
        report_length(check, tensor, om_tensor_count(tensor) ? OM_BY_ORT : OM_BY_BOTH);
        return;
    }
    if (!tensor->lists)
        return;
    const char *list = first_list(tensor->lists)->name;
    om_fault *fault = om_tensor_fault(check, OM_CODE_TENSOR_FIELD, OM_BY_CHECKER,
                                      "holds data in both raw_data and %s", list);
    om_tensor listed = *tensor;
    listed.raw = (om_str){0};
    om_str bytes;
    bool same = om_tensor_count(tensor) <= MOST_DECODED &&
                om_tensor_bytes(check->run->ctx, &listed, &bytes) && om_str_eq(bytes, tensor->raw);
    if (om_fault_repair(check->run, fault, same ? OM_EXACT : OM_INFERRED, "drop %s, which %s", list,
                        same ? "says the same" : "runtimes ignore"))
        replace_data(check, tensor, tensor->raw);
}

static bool same_numbers(om_numbers a, om_numbers b) {
    for (size_t i = 0; i < a.count; i++)
        if (a.ints[i] != b.ints[i] ||
            (a.reals[i] != b.reals[i] && !(isnan(a.reals[i]) && isnan(b.reals[i]))))
            return false;
    return true;
}

static void repair_wrong_list(om_tensor_check *check, om_tensor *tensor, om_fault *fault) {
    om_ctx *ctx = check->run->ctx;
    om_tensor listed = *tensor;
    listed.elem = first_list(tensor->lists)->elem;
    listed.raw = (om_str){0};
    const om_elem_info *wanted = om_elem_about(tensor->elem);
    bool from_floats = om_elem_about(listed.elem)->kind == OM_KIND_FLOATING;
    // Integers given for a 16-bit float could be its bits as well as its values.
    if (!from_floats && wanted->kind == OM_KIND_FLOATING && wanted->bits <= 16)
        return;
    const om_tensor *moved = om_tensor_cast(ctx, &listed, tensor->elem, MOST_DECODED);
    om_numbers before, after;
    if (!moved || !om_tensor_read(ctx, &listed, MOST_DECODED, &before) ||
        !om_tensor_read(ctx, moved, MOST_DECODED, &after))
        return;
    if (!same_numbers(before, after))
        om_fault_note(check->run, fault, "%s cannot hold all of these values exactly",
                      wanted->name);
    else if (om_fault_repair(check->run, fault, OM_EXACT, "store the same values as %s",
                             wanted->name))
        replace_data(check, tensor, moved->raw);
}

void om_check_inline_data(om_tensor_check *check, om_tensor *tensor) {
    unsigned own = 1U << om_elem_list(tensor->elem);
    if (tensor->raw.len) {
        check_raw(check, tensor);
    } else if (tensor->lists & ~own) {
        om_fault *fault = om_tensor_fault(check, OM_CODE_TENSOR_FIELD,
                                          tensor->lists & own ? OM_BY_CHECKER : OM_BY_BOTH,
                                          "is %s, whose data belongs in %s, but has data in %s",
                                          om_elem_about(tensor->elem)->name, first_list(own)->name,
                                          first_list(tensor->lists & ~own)->name);
        if (has_one_list(tensor))
            repair_wrong_list(check, tensor, fault);
    } else if (!entries_fit(tensor)) {
        report_length(check, tensor,
                      tensor->lists && om_tensor_count(tensor) ? OM_BY_ORT : OM_BY_BOTH);
    } else if (tensor->raw.ptr && tensor->lists) {
        om_fault *fault =
            om_tensor_fault(check, OM_CODE_TENSOR_FIELD, OM_BY_ORT,
                            "has an empty raw_data, which hides its %s", first_list(own)->name);
        if (om_fault_repair(check->run, fault, OM_EXACT, "drop the empty raw_data")) {
            tensor->raw = (om_str){0};
            om_tensor_touch(check, tensor);
        }
    }
}
