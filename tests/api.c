// Holds the installed library to what its header says. test_install.py builds and runs it.
#undef NDEBUG
#include <onnxmend.h>

#include <assert.h>
#include <string.h>

static void null_is_out_of_memory(void) {
    onnxmend_report *report = onnxmend_check(NULL, NULL);
    assert(onnxmend_report_status(report) == ONNXMEND_ERROR_MEMORY);
    assert(onnxmend_report_exit_code(report) == 2);
    assert(onnxmend_report_write(report, "unused") == ONNXMEND_ERROR_MEMORY);
    assert(!onnxmend_fault_text(onnxmend_report_fault(report, 0), ONNXMEND_FIELD_CODE));
    onnxmend_report_free(report);
}

static void setters_explain_a_refusal(void) {
    onnxmend_options *options = onnxmend_options_new();
    assert(onnxmend_options_set_target(options, "abacus") == ONNXMEND_ERROR_USAGE);
    assert(strstr(onnxmend_options_error(options), "abacus"));
    assert(onnxmend_options_set_switch(options, (onnxmend_switch)99, true) == ONNXMEND_ERROR_USAGE);
    assert(onnxmend_options_set_target(options, "onnx") == ONNXMEND_OK);
    onnxmend_options_free(options);
}

static void wrong_bytes_give_a_report(void) {
    onnxmend_model *model = onnxmend_model_from_bytes("<html>", 6, "page");
    onnxmend_report *report = onnxmend_fix(model, NULL);
    assert(onnxmend_report_status(report) == ONNXMEND_ERROR_FORMAT);
    assert(strstr(onnxmend_report_render(report, ONNXMEND_FORMAT_JSON), "\"model\":\"page\""));
    assert(!onnxmend_report_render(report, (onnxmend_format)99));
    onnxmend_report_free(report);
    onnxmend_model_free(model);
}

static void printable_text_is_cut_between_characters(void) {
    char buffer[7];
    assert(strcmp(onnxmend_printable("a\033\xc3\xa9", buffer, sizeof buffer), "a\\x1b") == 0);
}

static void a_repair_reaches_memory_and_a_file(const char *input, const char *output) {
    onnxmend_model *model = onnxmend_model_from_path(input);
    onnxmend_report *fixed = onnxmend_fix(model, NULL);
    onnxmend_model_free(model);
    const onnxmend_fault *fault = onnxmend_report_fault(fixed, 0);
    assert(strcmp(onnxmend_fault_text(fault, ONNXMEND_FIELD_CODE), "lost-int") == 0);
    assert(onnxmend_fault_line(fault) == 13 && !onnxmend_report_fault(fixed, 1));
    assert(strcmp(onnxmend_report_grade(fixed), "inferred") == 0);
    assert(onnxmend_report_claim(fixed, ONNXMEND_LOADS) == ONNXMEND_NOT_TRIED);

    assert(onnxmend_report_write(fixed, "/no/such/folder/out.onnx") == ONNXMEND_ERROR_IO);
    assert(onnxmend_report_write(fixed, output) == ONNXMEND_OK);
    assert(onnxmend_report_exit_code(fixed) == 0);

    const void *bytes;
    size_t size;
    assert(onnxmend_report_bytes(fixed, &bytes, &size) == ONNXMEND_OK);
    model = onnxmend_model_from_bytes(bytes, size, NULL);
    onnxmend_report *checked = onnxmend_check(model, NULL);
    assert(onnxmend_report_exit_code(checked) == 0);
    assert(onnxmend_report_write(checked, output) == ONNXMEND_ERROR_USAGE);
    assert(onnxmend_report_status(checked) == ONNXMEND_ERROR_USAGE);
    assert(strstr(onnxmend_report_error(checked), "no model"));
    assert(onnxmend_report_bytes(checked, &bytes, &size) == ONNXMEND_ERROR_USAGE);
    onnxmend_report_free(checked);
    onnxmend_model_free(model);
    onnxmend_report_free(fixed);
}

static void an_alternative_can_be_read_and_chosen(const char *guessed) {
    onnxmend_model *model = onnxmend_model_from_path(guessed);
    onnxmend_options *options = onnxmend_options_new();
    for (int is_chosen = 0; is_chosen <= 1; is_chosen++) {
        onnxmend_report *report = onnxmend_fix(model, options);
        const onnxmend_fault *fault = onnxmend_report_fault(report, 0);
        const onnxmend_alternative *second = onnxmend_fault_alternative(fault, 1);
        assert(!onnxmend_fault_alternative(fault, onnxmend_fault_alternative_count(fault)));
        assert(onnxmend_alternative_repair(second) && onnxmend_alternative_question(second) == 1);
        assert(onnxmend_alternative_is_applied(second) == is_chosen);
        assert(!onnxmend_options_choose(options, onnxmend_alternative_number(second)));
        onnxmend_report_free(report);
    }
    onnxmend_options_free(options);
    onnxmend_model_free(model);
}

static void an_interrupt_stops_jobs_and_their_writing(const char *input) {
    onnxmend_model *model = onnxmend_model_from_path(input);
    onnxmend_options *options = onnxmend_options_new();
    onnxmend_report *before = onnxmend_fix(model, options);
    onnxmend_options_interrupt(options);
    onnxmend_report *after = onnxmend_fix(model, options);
    onnxmend_options_free(options);
    assert(onnxmend_report_status(after) == ONNXMEND_ERROR_INTERRUPTED);
    assert(onnxmend_report_write(before, "/dev/null") == ONNXMEND_ERROR_INTERRUPTED);
    onnxmend_report_free(before);
    onnxmend_report_free(after);
    onnxmend_model_free(model);
}

int main(int argc, char **argv) {
    assert(argc == 4);
    an_alternative_can_be_read_and_chosen(argv[3]);
    an_interrupt_stops_jobs_and_their_writing(argv[1]);
    null_is_out_of_memory();
    setters_explain_a_refusal();
    wrong_bytes_give_a_report();
    printable_text_is_cut_between_characters();
    a_repair_reaches_memory_and_a_file(argv[1], argv[2]);
    return 0;
}
