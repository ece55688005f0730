// What libFuzzer calls, and what the targets share.
#ifndef OM_FUZZ_H
#define OM_FUZZ_H

#include "base/str.h"

#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second,
                                 size_t second_size, uint8_t *out, size_t most, unsigned seed);

static inline void require(bool holds, const char *claim) {
    if (holds)
        return;
    fprintf(stderr, "broken promise: %s\n", claim);
    abort();
}

// Runs `job` on an om_str. It may refuse the input, but not for want of memory.
static inline int try_input(void (*job)(om_ctx *, void *), const uint8_t *data, size_t size) {
    om_ctx *ctx = om_ctx_new();
    om_error error = om_try(ctx, job, &(om_str){(const char *)data, size});
    require(error != OM_ERROR_MEMORY, "a small input needs little memory");
    om_ctx_free(ctx);
    return 0;
}

#endif
