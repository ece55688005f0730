// A context owns every allocation and resource of one job, and carries its failure.
#ifndef OM_BASE_CTX_H
#define OM_BASE_CTX_H

#include "base/compiler.h"

#include <stddef.h>

#define OM_COUNT(array) (sizeof(array) / sizeof((array)[0]))

typedef enum om_error {
    OM_OK,
    OM_ERROR_USAGE,   // a bad option or argument
    OM_ERROR_IO,      // a file could not be read or written
    OM_ERROR_FORMAT,  // a file is not what it should be
    OM_ERROR_LIMIT,   // past a documented limit
    OM_ERROR_MEMORY,  // an allocation failed
    OM_ERROR_RUNTIME, // ONNX Runtime is missing or unusable
    OM_ERROR_INTERRUPTED,
} om_error;

typedef struct om_ctx om_ctx;

// NULL when memory is out.
om_ctx *om_ctx_new(void);
// Runs the deferred calls, newest first, then frees all memory. Accepts NULL.
void om_ctx_free(om_ctx *ctx);
// A context that can be freed early, and is freed with `parent` at the latest. It needs its own
// om_try: without one, its failures become the parent's.
om_ctx *om_ctx_child(om_ctx *parent);
void om_defer(om_ctx *ctx, void (*release)(void *), void *resource);

// The oldest ancestor, which lives as long as the job.
om_ctx *om_ctx_root(om_ctx *ctx);
// Where base/inputs.c keeps its list for the whole job.
void **om_ctx_inputs(om_ctx *ctx);

// Once `is_raised` says so, the job fails at its next om_heed_interrupt, and at every later one.
void om_ctx_watch(om_ctx *ctx, bool (*is_raised)(void *flag), void *flag);
// A growing arena calls this, so only a long loop that allocates nothing has to.
void om_heed_interrupt(om_ctx *ctx);

// Calls `job`, and returns how it ended. Calls may nest.
om_error om_try(om_ctx *ctx, void (*job)(om_ctx *, void *), void *argument);
// Leaves for the innermost om_try. Anything that is not arena memory must have been deferred.
_Noreturn void om_fail(om_ctx *ctx, om_error error, const char *format, ...) OM_PRINTF(3, 4);
// The message of the last failure.
const char *om_ctx_message(const om_ctx *ctx);

// Zeroed and 8-byte aligned. Fails the job instead of returning NULL.
OM_NEVER_NULL void *om_alloc(om_ctx *ctx, size_t count, size_t size);
OM_NEVER_NULL void *om_copy(om_ctx *ctx, const void *items, size_t count, size_t size);
#define OM_NEW(ctx, type) ((type *)om_alloc(ctx, 1, sizeof(type)))
#define OM_ARRAY(ctx, type, count) ((type *)om_alloc(ctx, count, sizeof(type)))

// A growing array in the arena. All zeros is an empty one.
#define OM_VEC(type)                                                                               \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }
// Evaluates `vec` several times; `item` must not push to the same vector.
#define OM_PUSH(ctx, vec, item)                                                                    \
    do {                                                                                           \
        if ((vec).count == (vec).capacity)                                                         \
            (vec).items = om_grow(ctx, (vec).items, &(vec).capacity, sizeof(*(vec).items));        \
        (vec).items[(vec).count] = (item);                                                         \
        (vec).count++;                                                                             \
    } while (0)
OM_NEVER_NULL void *om_grow(om_ctx *ctx, const void *items, size_t *capacity, size_t size);

#endif
