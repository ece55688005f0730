// Tensors whose data lies in other files. Only the files' sizes are looked at.
#include "repair/tensors/tensors.h"

#include <inttypes.h>

// A bad file is one fault, however many tensors it should hold.
typedef struct file_fault {
    om_fault *fault;
    size_t tensors;
    uint64_t needed; // bytes, for the last of them
} file_fault;

enum { MOST_NAMED = 3 };

static om_fault *report_file(om_tensor_check *check, const om_data_file *file, uint64_t needed) {
    om_run *run = check->run;
    const char *name = om_format(run->ctx, "%.*s", OM_S(file->location));
    switch (file->status) {
    case OM_DATA_NO_FOLDER:
        return om_warning_add(run, OM_CODE_EXTERNAL_UNCHECKED, check->site.node,
                              "%s has its data in '%s', which was not checked: the model did not "
                              "come from a folder",
                              om_tensor_subject(check), name);
    case OM_DATA_NAMELESS:
        return om_tensor_fault(check, OM_CODE_EXTERNAL_ENTRY, OM_BY_BOTH,
                               "has its data in another file, but does not say which");
    case OM_DATA_OUTSIDE:
        return om_tensor_fault(check, OM_CODE_EXTERNAL_OUTSIDE, OM_BY_BOTH,
                               "has its data in '%s', which %s outside the model's folder: refused",
                               name, file->path ? "leads through a link to a place" : "lies");
    case OM_DATA_FOUND:
        return om_tensor_fault(check, OM_CODE_EXTERNAL_SHORT, OM_BY_ORT,
                               "has its data in '%s', which is too short: it has %" PRIu64
                               " bytes, and the tensor ends at byte %" PRIu64,
                               name, file->info.size, needed);
    case OM_DATA_MISSING:
        return om_tensor_fault(check, OM_CODE_EXTERNAL_MISSING, OM_BY_BOTH,
                               "has its data in '%s', which is missing (%s: %s)", name, file->path,
                               om_os_reason(run->ctx, file->info.error));
    default:
        return om_tensor_fault(
            check, OM_CODE_EXTERNAL_MISSING, OM_BY_ORT, "has its data in '%s', which %s", name,
            file->status == OM_DATA_NOT_A_FILE ? "is not a regular file" : "you may not read");
    }
}

static void blame_file(om_tensor_check *check, om_data_file *file, const om_tensor *tensor) {
    uint64_t needed = (uint64_t)tensor->external->offset + (uint64_t)om_tensor_size(tensor);
    file_fault *known = file->note;
    if (!known) {
        known = file->note = OM_NEW(check->run->ctx, file_fault);
        known->fault = report_file(check, file, needed);
    } else if (known->tensors < MOST_NAMED && file->status != OM_DATA_NO_FOLDER) {
        om_fault_note(check->run, known->fault, "the same goes for %s", om_tensor_subject(check));
    }
    known->tensors++;
    if (needed > known->needed)
        known->needed = needed;
}

static bool is_lfs_pointer(const om_data_file *file) {
    static const char POINTER[] = "version https://git-lfs";
    char start[sizeof POINTER] = "";
    return file->info.size < 1024 && om_os_read_part(file->path, 0, start, sizeof start - 1) &&
           strcmp(start, POINTER) == 0;
}

void om_sum_up_data_files(om_tensor_check *check) {
    for (size_t i = 0; i < check->files.all.count; i++) {
        const om_data_file *file = check->files.all.items[i];
        const file_fault *known = file->note;
        if (!known || file->status == OM_DATA_NO_FOLDER)
            continue;
        if (known->tensors > MOST_NAMED)
            om_fault_note(check->run, known->fault, "and for %zu more",
                          known->tensors - MOST_NAMED);
        if (file->status == OM_DATA_MISSING)
            om_fault_note(check->run, known->fault,
                          "copy or download it along with the model, and keep its name");
        else if (file->status == OM_DATA_FOUND && is_lfs_pointer(file))
            om_fault_note(check->run, known->fault,
                          "it is a Git LFS pointer: fetch the real file with git lfs pull");
        else if (file->status == OM_DATA_FOUND)
            om_fault_note(check->run, known->fault,
                          "%" PRIu64 " bytes are missing: copy or download it again",
                          known->needed - file->info.size);
    }
}

static bool check_entries(om_tensor_check *check, const om_tensor *tensor) {
    const om_external *external = tensor->external;
    int64_t size = om_tensor_size(tensor);
    if (tensor->elem == OM_STRING)
        om_tensor_fault(check, OM_CODE_EXTERNAL_ENTRY, OM_BY_ORT,
                        "holds strings, which cannot be external data");
    else if (external->offset < 0 || external->length == OM_EXTERNAL_UNREADABLE)
        om_tensor_fault(check, OM_CODE_EXTERNAL_ENTRY, OM_BY_ORT,
                        "gives %s in '%.*s' that is not a number of bytes",
                        external->offset < 0 ? "an offset" : "a length", OM_S(external->location));
    else if (external->length >= 0 && external->length != size)
        om_tensor_fault(check, OM_CODE_TENSOR_LENGTH, OM_BY_ORT,
                        "is %s, which takes %" PRId64 " bytes, but it claims %" PRId64 " in '%.*s'",
                        om_tensor_describe(check->run->ctx, tensor), size, external->length,
                        OM_S(external->location));
    else
        return true;
    return false;
}

static void drop_leftovers(om_tensor_check *check, om_tensor *tensor) {
    om_run *run = check->run;
    if (tensor->raw.len || tensor->lists) {
        om_fault *fault = om_tensor_fault(check, OM_CODE_TENSOR_FIELD, OM_BY_CHECKER,
                                          "has data both in the model and in '%.*s'",
                                          OM_S(tensor->external->location));
        if (!tensor->external->path ||
            !om_fault_repair(run, fault, OM_INFERRED,
                             "drop the copy in the model, which runtimes ignore"))
            return;
        om_tensor_touch(check, tensor);
    }
    tensor->raw = (om_str){0};
    if (!tensor->external->foreign_keys || !om_target_has(&run->options->target, OM_LOADS_AS_ORT))
        return;
    om_fault *fault = om_tensor_fault(check, OM_CODE_EXTERNAL_ENTRY, OM_BY_ORT,
                                      "describes its external data with a key, such as basepath, "
                                      "that ONNX Runtime does not know");
    if (om_fault_repair(run, fault, OM_EXACT, "drop that key")) {
        tensor->external->foreign_keys = false;
        om_tensor_touch(check, tensor);
    }
}

void om_check_external_data(om_tensor_check *check, om_tensor *tensor) {
    check->any_external = true;
    if (!check_entries(check, tensor))
        return;
    om_data_file *file = om_data_file_of(&check->files, tensor->external->location);
    if (om_data_file_holds(file, tensor))
        tensor->external->path = file->path;
    else
        blame_file(check, file, tensor);
    drop_leftovers(check, tensor);
}
