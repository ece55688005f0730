// The part of ONNX Runtime's C interface that we call. Its Python package has the library but no
// header. The interface is a table of functions that only grows, so a position is stable.
#ifndef OM_RUNTIME_ORT_API_H
#define OM_RUNTIME_ORT_API_H

#include "base/ctx.h"

enum { OM_ORT_API_VERSION = 15 };

// What the library's one exported function, OrtGetApiBase, returns.
typedef struct om_ort_base {
    void (*const *(*table)(uint32_t api_version))(void); // NULL if the library is older
    const char *(*version)(void);
} om_ort_base;

enum { OM_ORT_LOG_FATAL = 4 };
enum { OM_ORT_OPTIMIZE_NONE = 0, OM_ORT_OPTIMIZE_ALL = 99 };
enum { OM_ORT_TENSOR = 1, OM_ORT_SEQUENCE = 2, OM_ORT_MAP = 3 };

// An operator of the caller's. Later versions have more members, which the runtime then reads.
enum { OM_ORT_OPERATOR_VERSION = 13 };
typedef struct om_ort_operator om_ort_operator;
struct om_ort_operator {
    uint32_t version;
    void *(*new_kernel)(const om_ort_operator *self, const void *table, const void *info);
    const char *(*name)(const om_ort_operator *self);
    const char *(*provider)(const om_ort_operator *self);
    int (*input_elem)(const om_ort_operator *self, size_t index);
    size_t (*input_count)(const om_ort_operator *self);
    int (*output_elem)(const om_ort_operator *self, size_t index);
    size_t (*output_count)(const om_ort_operator *self);
    void (*compute)(void *kernel, void *context);
    void (*free_kernel)(void *kernel);
    int (*input_arity)(const om_ort_operator *self, size_t index);
    int (*output_arity)(const om_ort_operator *self, size_t index);
    int (*input_memory)(const om_ort_operator *self, size_t index);
};

// Position, name, result and parameters. The runtime's objects are all `void *` here. Where the
// result is one, it is a status: NULL on success.
#define OM_ORT_FUNCTIONS(X)                                                                        \
    X(2, status_message, const char *, (const void *status))                                       \
    X(3, new_env, void *, (int log_level, const char *name, void **env))                           \
    X(6, disable_telemetry, void *, (const void *env))                                             \
    X(7, load_file, void *, (const void *env, const void *path, const void *options, void **out))  \
    X(8, load_bytes, void *,                                                                       \
      (const void *env, const void *bytes, size_t size, const void *options, void **out))          \
    X(9, run, void *,                                                                              \
      (void *session, const void *options, const char **input_names, void **inputs,                \
       size_t input_count, const char **output_names, size_t output_count, void **outputs))        \
    X(10, new_options, void *, (void **options))                                                   \
    X(22, set_log_level, void *, (void *options, int level))                                       \
    X(23, set_optimization, void *, (void *options, int level))                                    \
    X(24, set_threads, void *, (void *options, int count))                                         \
    X(26, new_domain, void *, (const char *name, void **domain))                                   \
    X(27, add_operator, void *, (void *domain, const om_ort_operator *description))                \
    X(28, add_domain, void *, (void *options, void *domain))                                       \
    X(48, new_tensor, void *,                                                                      \
      (void *allocator, const int64_t *dims, size_t rank, int elem, void **value))                 \
    X(51, tensor_data, void *, (void *value, void **data))                                         \
    X(53, strings_size, void *, (const void *value, size_t *size))                                 \
    X(54, get_strings, void *,                                                                     \
      (const void *value, void *bytes, size_t size, size_t *offsets, size_t count))                \
    X(60, shape_elem, void *, (const void *shape, int *elem))                                      \
    X(61, shape_rank, void *, (const void *shape, size_t *rank))                                   \
    X(62, shape_dims, void *, (const void *shape, int64_t *dims, size_t rank))                     \
    X(65, tensor_shape, void *, (const void *value, void **shape))                                 \
    X(67, value_kind, void *, (const void *value, int *kind))                                      \
    X(78, default_allocator, void *, (void **allocator))                                           \
    X(80, get_item, void *, (const void *value, int index, void *allocator, void **item))          \
    X(81, item_count, void *, (const void *value, size_t *count))                                  \
    X(82, new_container, void *, (void **items, size_t count, int kind, void **value))             \
    X(86, kernel_attribute, void *, (const void *info, const char *name, int64_t *number))         \
    X(90, kernel_input, void *, (const void *context, size_t index, void **value))                 \
    X(91, kernel_output, void *,                                                                   \
      (void *context, size_t index, const int64_t *dims, size_t rank, void **value))               \
    X(92, free_env, void, (void *env))                                                             \
    X(93, free_status, void, (void *status))                                                       \
    X(95, free_session, void, (void *session))                                                     \
    X(96, free_value, void, (void *value))                                                         \
    X(99, free_shape, void, (void *shape))                                                         \
    X(100, free_options, void, (void *options))                                                    \
    X(101, free_domain, void, (void *domain))                                                      \
    X(130, set_option, void *, (void *options, const char *key, const char *value))                \
    X(192, has_value, void *, (const void *value, int *present))                                   \
    X(252, string_room, void *, (void *value, size_t index, size_t size, char **bytes))

typedef struct om_ort_api {
#define OM_ORT_MEMBER(position, name, result, parameters) result(*name) parameters;
    OM_ORT_FUNCTIONS(OM_ORT_MEMBER)
#undef OM_ORT_MEMBER
} om_ort_api;

// Fails the job unless the status is that of a success.
static inline void om_ort_must(const om_ort_api *api, om_ctx *ctx, void *status) {
    if (!status)
        return;
    om_defer(ctx, api->free_status, status);
    om_fail(ctx, OM_ERROR_RUNTIME, "%s", api->status_message(status));
}

#endif
