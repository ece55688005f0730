// Reading weights a part at a time, so that they never fill the memory.
#ifndef OM_IR_TENSOR_STREAM_H
#define OM_IR_TENSOR_STREAM_H

#include "base/os.h"
#include "ir/tensor.h"

// Start one with `om_tensor_reader reader = {.ctx = ctx, .content = ...}`.
typedef struct om_tensor_reader {
    om_ctx *ctx;
    const om_os_content *content; // the model's file, whose pages are let go; may be NULL
    char *buffer;
    size_t passed;
} om_tensor_reader;

// The most bytes in a part. With its float16 form, it stays in the processor's cache.
enum { OM_TENSOR_PART = 512 << 10 };
typedef void om_tensor_sink(void *user, om_str part);

// Hands the data to `sink` as raw_data would hold it. False, with nothing handed over, where it is
// ill-sized or out of reach. Fails if a data file cannot be read after all.
bool om_tensor_stream(om_tensor_reader *reader, const om_tensor *tensor, om_tensor_sink *sink,
                      void *user);
// The largest finite magnitude in a tensor of floats; -1 if it cannot be read.
double om_tensor_largest(om_tensor_reader *reader, const om_tensor *tensor);

// A tensor of floats as float16. Nothing is converted until it is read or written. NULL if the
// floats cannot be read.
om_tensor *om_tensor_narrowed(om_ctx *ctx, const om_tensor *tensor);
// The data, if the model holds it in one piece as a data file would; else empty.
om_str om_tensor_plain_data(const om_tensor *tensor);

#endif
