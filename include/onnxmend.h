// onnxmend finds what is wrong with an ONNX model, repairs it, and verifies the repair.
//
// Describe a model, pass it to a job such as onnxmend_fix, and read the report that comes back.
// The library has no global state, never prints and never exits. Jobs may run on several threads
// at once and share a model and options; a report belongs to one thread at a time.
//
// Paths and all other text are UTF-8, on Windows too.
//
// The interface only grows: every structure is opaque, and no constant changes its value.
#ifndef ONNXMEND_H
#define ONNXMEND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(_WIN32) && defined(ONNXMEND_BUILDING)
#define ONNXMEND_API __declspec(dllexport)
#elif defined(__GNUC__) && !defined(_WIN32)
#define ONNXMEND_API __attribute__((visibility("default")))
#else
#define ONNXMEND_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

// "MAJOR.MINOR.PATCH".
ONNXMEND_API const char *onnxmend_version(void);

typedef enum onnxmend_status {
    ONNXMEND_OK = 0,
    ONNXMEND_ERROR_USAGE = 1,       // a bad option or argument
    ONNXMEND_ERROR_IO = 2,          // a file could not be read or written
    ONNXMEND_ERROR_FORMAT = 3,      // a file is not what it should be
    ONNXMEND_ERROR_LIMIT = 4,       // the model is past a documented limit
    ONNXMEND_ERROR_MEMORY = 5,      // an allocation failed
    ONNXMEND_ERROR_RUNTIME = 6,     // ONNX Runtime is missing or unusable
    ONNXMEND_ERROR_INTERRUPTED = 7, // by onnxmend_options_interrupt
} onnxmend_status;

// ---- Models ----

// Says where a model is. Nothing is read before a job runs, and no job changes it.
typedef struct onnxmend_model onnxmend_model;

// These return NULL only when memory is out. The path "-" is standard input.
ONNXMEND_API onnxmend_model *onnxmend_model_from_path(const char *path);
// Borrows `bytes` until every report on them is freed. Reports call it `name`, which may be NULL.
ONNXMEND_API onnxmend_model *onnxmend_model_from_bytes(const void *bytes, size_t size,
                                                       const char *name);
// Reports outlive their model. Every *_free accepts NULL.
ONNXMEND_API void onnxmend_model_free(onnxmend_model *model);

// ---- Options ----

// Setters copy their strings. After a failure, onnxmend_options_error says what was wrong.
typedef struct onnxmend_options onnxmend_options;

typedef enum onnxmend_switch {
    ONNXMEND_STRICT = 0,  // make no lossy or guessed edit
    ONNXMEND_FOLD_IF = 1, // inline an If whose branch is settled
    ONNXMEND_VERIFY = 2,  // run the repaired model; reference data implies this
    ONNXMEND_ISOLATE = 3, // run ONNX Runtime in a worker process, under the time limit
    ONNXMEND_HALF = 4,    // convert to float16, but for what must stay float32
} onnxmend_switch;

typedef enum onnxmend_number {
    ONNXMEND_RTOL = 0,    // the default suits each output's element type
    ONNXMEND_ATOL = 1,    // likewise
    ONNXMEND_TIMEOUT = 2, // seconds for each load and each run, with ONNXMEND_ISOLATE
} onnxmend_number;

// Called now and then during long work, and with a NULL message when that work ends.
typedef void (*onnxmend_progress)(void *user, const char *message);

// NULL when memory is out.
ONNXMEND_API onnxmend_options *onnxmend_options_new(void);
ONNXMEND_API void onnxmend_options_free(onnxmend_options *options);
ONNXMEND_API const char *onnxmend_options_error(const onnxmend_options *options);

// "onnx", "ort[:VERSION]", "tensorrt[:VERSION]", "tensorrt-rtx", "openvino" or "opencv". The
// default is "ort": the installed release of ONNX Runtime if one is found, else the newest known.
ONNXMEND_API onnxmend_status onnxmend_options_set_target(onnxmend_options *options,
                                                         const char *target);
// ONNX Runtime's shared library, its folder, or the site-packages folder that holds its wheel, in
// place of the search for it.
ONNXMEND_API onnxmend_status onnxmend_options_set_ort_library(onnxmend_options *options,
                                                              const char *path);
ONNXMEND_API onnxmend_status onnxmend_options_set_switch(onnxmend_options *options,
                                                         onnxmend_switch which, bool on);
ONNXMEND_API onnxmend_status onnxmend_options_set_number(onnxmend_options *options,
                                                         onnxmend_number which, double number);
ONNXMEND_API void onnxmend_options_set_progress(onnxmend_options *options,
                                                onnxmend_progress progress, void *user);
// Stops each job that has these options, now or later, and the writing of its result. Any thread or
// a signal handler may call it. ONNX Runtime is cut short only under ONNXMEND_ISOLATE.
ONNXMEND_API void onnxmend_options_interrupt(onnxmend_options *options);
// Pins a symbolic input dimension.
ONNXMEND_API onnxmend_status onnxmend_options_pin_dim(onnxmend_options *options, const char *name,
                                                      int64_t size);
// Makes an input's axis vary, under `name`. A negative axis counts from the end.
ONNXMEND_API onnxmend_status onnxmend_options_make_dynamic(onnxmend_options *options,
                                                           const char *input, int64_t axis,
                                                           const char *name);
// Converts the model to this opset of the default domain, higher or lower.
ONNXMEND_API onnxmend_status onnxmend_options_set_opset(onnxmend_options *options, int64_t opset);
// Writes the model at this IR version.
ONNXMEND_API onnxmend_status onnxmend_options_set_ir(onnxmend_options *options, int64_t version);
// Faults and warnings with this code are neither listed nor repaired.
ONNXMEND_API onnxmend_status onnxmend_options_ignore(onnxmend_options *options, const char *code);
// Applies the alternative that an earlier report on the same model gave this number.
ONNXMEND_API onnxmend_status onnxmend_options_choose(onnxmend_options *options, size_t number);
// Reference data: an .npz or .safetensors file, a folder of .npy files, a test_data_set_N or a
// folder of those. Or a reference model, which gives the expected outputs.
ONNXMEND_API onnxmend_status onnxmend_options_add_data(onnxmend_options *options, const char *path);
// The same from an .npz file in memory, which is borrowed until the options are freed. Messages
// call it `name`.
ONNXMEND_API onnxmend_status onnxmend_options_add_data_bytes(onnxmend_options *options,
                                                             const void *bytes, size_t size,
                                                             const char *name);

// ---- Jobs ----

// Each job returns a report, even when it fails; NULL means that memory is out. The functions on
// reports take that NULL as a report with ONNXMEND_ERROR_MEMORY. `options` may be NULL.
typedef struct onnxmend_report onnxmend_report;

// Finds every fault, with the repair that onnxmend_fix would make.
ONNXMEND_API onnxmend_report *onnxmend_check(const onnxmend_model *model,
                                             const onnxmend_options *options);
// Repairs what it can. The result is the repaired model.
ONNXMEND_API onnxmend_report *onnxmend_fix(const onnxmend_model *model,
                                           const onnxmend_options *options);
// Loads, runs and compares the model, as it is, in ONNX Runtime.
ONNXMEND_API onnxmend_report *onnxmend_verify(const onnxmend_model *model,
                                              const onnxmend_options *options);
// Finds where `model` starts to compute something else than `reference`: see
// onnxmend_report_difference. Without data in the options, the inputs are made up.
ONNXMEND_API onnxmend_report *onnxmend_diff(const onnxmend_model *model,
                                            const onnxmend_model *reference,
                                            const onnxmend_options *options);
// The result is the model with its inferred types and shapes declared.
ONNXMEND_API onnxmend_report *onnxmend_infer(const onnxmend_model *model,
                                             const onnxmend_options *options);
// Traces where the type and shape of the value with this name come from.
ONNXMEND_API onnxmend_report *onnxmend_why(const onnxmend_model *model,
                                           const onnxmend_options *options, const char *value);
// The result is a tiny anonymous model with the same fault. `fault` is a code, a position in the
// list of faults such as "2", or NULL for the first.
ONNXMEND_API onnxmend_report *onnxmend_repro(const onnxmend_model *model,
                                             const onnxmend_options *options, const char *fault);

// The life of the process that ONNXMEND_ISOLATE starts; it never returns. The library arranges this
// call by itself, so a program has nothing to do.
ONNXMEND_API void onnxmend_worker(void);

// ---- Reports ----

// For a caller's own failure on the model called `name`, so that it can be rendered like any other.
ONNXMEND_API onnxmend_report *onnxmend_report_from_error(const char *name, onnxmend_status status,
                                                         const char *message);
// Strings, bytes and faults that come from a report are valid until it is freed.
ONNXMEND_API void onnxmend_report_free(onnxmend_report *report);
// How the job ended, or the failure to deliver its result.
ONNXMEND_API onnxmend_status onnxmend_report_status(const onnxmend_report *report);
// NULL if the status is ONNXMEND_OK.
ONNXMEND_API const char *onnxmend_report_error(const onnxmend_report *report);
// As on the command line. 0: sound, or fully repaired. 1: faults were found or are left, or the
// data does not match. 2: the job failed.
ONNXMEND_API int onnxmend_report_exit_code(const onnxmend_report *report);
// The target that was used, such as "ort:1.24"; NULL if the job did not get that far.
ONNXMEND_API const char *onnxmend_report_target(const onnxmend_report *report);
// The weakest grade among the edits: "exact", "verified", "inferred", "lossy" or "guess".
ONNXMEND_API const char *onnxmend_report_grade(const onnxmend_report *report);

// Writes the result atomically; "-" is standard output. It refuses to replace a file that the job
// read, other than the model. Reports rendered afterwards name the path.
ONNXMEND_API onnxmend_status onnxmend_report_write(onnxmend_report *report, const char *path);
// The result as a serialized model.
ONNXMEND_API onnxmend_status onnxmend_report_bytes(onnxmend_report *report, const void **bytes,
                                                   size_t *size);

typedef enum onnxmend_claim {
    ONNXMEND_LOADS = 0,
    ONNXMEND_RUNS = 1,
    ONNXMEND_MATCHES = 2
} onnxmend_claim;
typedef enum onnxmend_outcome {
    ONNXMEND_NOT_TRIED = 0,
    ONNXMEND_HOLDS = 1,
    ONNXMEND_FAILS = 2,
} onnxmend_outcome;

// What ONNX Runtime showed.
ONNXMEND_API onnxmend_outcome onnxmend_report_claim(const onnxmend_report *report,
                                                    onnxmend_claim claim);

typedef enum onnxmend_format {
    ONNXMEND_FORMAT_TEXT = 0,
    ONNXMEND_FORMAT_JSON = 1,
    ONNXMEND_FORMAT_SARIF = 2,
    ONNXMEND_FORMAT_GITHUB = 3,
    ONNXMEND_FORMAT_HTML = 4,
    ONNXMEND_FORMAT_COLOR_TEXT = 5,    // for a terminal
    ONNXMEND_FORMAT_HTML_FRAGMENT = 6, // for a notebook: its styles touch nothing else on the page
} onnxmend_format;

// Valid UTF-8. NULL for an unknown format, or when memory is out.
ONNXMEND_API const char *onnxmend_report_render(onnxmend_report *report, onnxmend_format format);
// One document for several reports. The first of them owns the text.
ONNXMEND_API const char *onnxmend_reports_render(onnxmend_report *const *reports, size_t count,
                                                 onnxmend_format format);

// ---- Faults ----

// A root cause, or a warning.
typedef struct onnxmend_fault onnxmend_fault;

typedef enum onnxmend_field {
    ONNXMEND_FIELD_CODE = 0,
    ONNXMEND_FIELD_MESSAGE = 1,
    ONNXMEND_FIELD_NODE = 2,
    ONNXMEND_FIELD_VALUE = 3,
    ONNXMEND_FIELD_REPAIR = 4,
    ONNXMEND_FIELD_GRADE = 5,   // of the repair
    ONNXMEND_FIELD_ADVICE = 6,  // what to change in the source
    ONNXMEND_FIELD_FILE = 7,    // of the source
    ONNXMEND_FIELD_EXCERPT = 8, // the source line
    ONNXMEND_FIELD_SCOPE = 9,   // the module
    ONNXMEND_FIELD_OP_TYPE = 10,
} onnxmend_field;

ONNXMEND_API size_t onnxmend_report_fault_count(const onnxmend_report *report);
ONNXMEND_API size_t onnxmend_report_warning_count(const onnxmend_report *report);
// NULL past the end.
ONNXMEND_API const onnxmend_fault *onnxmend_report_fault(const onnxmend_report *report,
                                                         size_t index);
ONNXMEND_API const onnxmend_fault *onnxmend_report_warning(const onnxmend_report *report,
                                                           size_t index);
// NULL if the fault has no such part. Names are as the model has them: see onnxmend_printable.
ONNXMEND_API const char *onnxmend_fault_text(const onnxmend_fault *fault, onnxmend_field field);
// The line in ONNXMEND_FIELD_FILE, or 0.
ONNXMEND_API size_t onnxmend_fault_line(const onnxmend_fault *fault);
// Whether onnxmend_fix repairs it under the job's options.
ONNXMEND_API bool onnxmend_fault_is_fixed(const onnxmend_fault *fault);

// The places where running the model goes wrong, worst first. They are read like faults.
ONNXMEND_API size_t onnxmend_report_difference_count(const onnxmend_report *report);
ONNXMEND_API const onnxmend_fault *onnxmend_report_difference(const onnxmend_report *report,
                                                              size_t index);
// The relative error there. Infinite for another shape or a NaN; NaN where none was measured.
ONNXMEND_API double onnxmend_difference_error(const onnxmend_fault *difference);
// For a quantized model: a node of the reference that should stay in float. NULL past the end.
ONNXMEND_API const char *onnxmend_report_node_to_exclude(const onnxmend_report *report,
                                                         size_t index);

// One of the meanings that the file allows for a fault.
typedef struct onnxmend_alternative onnxmend_alternative;

ONNXMEND_API size_t onnxmend_fault_alternative_count(const onnxmend_fault *fault);
// NULL past the end.
ONNXMEND_API const onnxmend_alternative *onnxmend_fault_alternative(const onnxmend_fault *fault,
                                                                    size_t index);
// What onnxmend_options_choose takes.
ONNXMEND_API size_t onnxmend_alternative_number(const onnxmend_alternative *alternative);
// Counts from 1. A fault may leave several questions open, and each has its own alternatives.
ONNXMEND_API size_t onnxmend_alternative_question(const onnxmend_alternative *alternative);
// What onnxmend_fix would do.
ONNXMEND_API const char *onnxmend_alternative_repair(const onnxmend_alternative *alternative);
// The program that it corresponds to, or NULL.
ONNXMEND_API const char *onnxmend_alternative_source(const onnxmend_alternative *alternative);
ONNXMEND_API bool onnxmend_alternative_is_applied(const onnxmend_alternative *alternative);

// ---- Codes ----

// The fault and warning codes, by index; NULL past the end.
ONNXMEND_API const char *onnxmend_code_name(size_t index);
// NULL for an unknown code.
ONNXMEND_API const char *onnxmend_code_title(const char *code);
ONNXMEND_API const char *onnxmend_code_explanation(const char *code);

// ---- Text ----

// Copies `text` with escapes in place of control characters, marks that reorder text and bytes
// that are not UTF-8. Cuts it to fit `size` bytes with the terminator, and returns `buffer`.
ONNXMEND_API const char *onnxmend_printable(const char *text, char *buffer, size_t size);
// The word among `words` that `misspelt` most likely stands for, or NULL if none is close.
ONNXMEND_API const char *onnxmend_nearest(const char *misspelt, const char *const *words,
                                          size_t count);

#ifdef __cplusplus
}
#endif

#endif
