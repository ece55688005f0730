// What the checks of stored tensors share.
#ifndef OM_REPAIR_TENSORS_TENSORS_H
#define OM_REPAIR_TENSORS_TENSORS_H

#include "io/external.h"
#include "ir/tensor_walk.h"
#include "ir/uses.h"
#include "run/run.h"

typedef struct om_tensor_check {
    om_run *run;
    om_tensor_site site; // of the tensor at hand, which may be a part of the site's sparse one
    om_data_files files; // the `note` of each is its fault
    om_uses *uses;       // built at the first need
    bool any_external;
} om_tensor_check;

// "tensor 'w'", or "attribute 'value' of Constant_3".
const char *om_tensor_subject(const om_tensor_check *check);
// A fault of the tensor at hand. The message follows its subject.
om_fault *om_tensor_fault(om_tensor_check *check, om_code code, unsigned rejected_by,
                          const char *format, ...) OM_PRINTF(4, 5);
void om_tensor_touch(const om_tensor_check *check, om_tensor *tensor);
// "float[2, 3]".
const char *om_tensor_describe(om_ctx *ctx, const om_tensor *tensor);

// Each returns whether the tensor is sound in that respect, or has been made so.
bool om_check_tensor_type(om_tensor_check *check, om_tensor *tensor);
bool om_check_tensor_dims(om_tensor_check *check, om_tensor *tensor);
// These need a sound type and sound dimensions.
void om_check_inline_data(om_tensor_check *check, om_tensor *tensor);
void om_check_external_data(om_tensor_check *check, om_tensor *tensor);
// The file as a whole: its size and its metadata.
void om_check_container(om_run *run);
// Once all tensors are checked.
void om_check_external_operands(om_tensor_check *check);
void om_sum_up_data_files(om_tensor_check *check);

#endif
