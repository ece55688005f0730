// Repairs a model, unless that would take a guess.
//
//     cc mend.c $(pkg-config --cflags --libs onnxmend) -o mend
//     ./mend swin.onnx swin.fixed.onnx
#include <onnxmend.h>

#include <stdio.h>

static void print_fault(const onnxmend_fault *fault) {
    char message[512];
    onnxmend_printable(onnxmend_fault_text(fault, ONNXMEND_FIELD_MESSAGE), message, sizeof message);
    printf("%s %s: %s\n", onnxmend_fault_is_fixed(fault) ? "fixed" : "left",
           onnxmend_fault_text(fault, ONNXMEND_FIELD_CODE), message);
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: mend MODEL OUT\n");
        return 2;
    }
    onnxmend_model *model = onnxmend_model_from_path(argv[1]);
    onnxmend_options *options = onnxmend_options_new();
    if (onnxmend_options_set_switch(options, ONNXMEND_STRICT, true) != ONNXMEND_OK) {
        fprintf(stderr, "%s\n", onnxmend_options_error(options));
        return 2;
    }

    onnxmend_report *report = onnxmend_fix(model, options);
    for (size_t i = 0; i < onnxmend_report_fault_count(report); i++)
        print_fault(onnxmend_report_fault(report, i));
    if (onnxmend_report_write(report, argv[2]) != ONNXMEND_OK)
        fprintf(stderr, "%s\n", onnxmend_report_error(report));

    int code = onnxmend_report_exit_code(report);
    onnxmend_report_free(report);
    onnxmend_options_free(options);
    onnxmend_model_free(model);
    return code;
}
