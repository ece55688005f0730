// A host that has only the library, and lets it run ONNX Runtime in a worker. test_install.py
// builds it. It prints the report on a model, and exits as the command line would.
#include <onnxmend.h>
#include <stdio.h>

int main(int argc, char **argv) {
    if (argc != 2)
        return 3;
    onnxmend_options *options = onnxmend_options_new();
    onnxmend_options_set_switch(options, ONNXMEND_ISOLATE, true);
    onnxmend_options_set_number(options, ONNXMEND_TIMEOUT, 2);
    onnxmend_model *model = onnxmend_model_from_path(argv[1]);
    onnxmend_report *report = onnxmend_verify(model, options);
    fputs(onnxmend_report_render(report, ONNXMEND_FORMAT_TEXT), stdout);
    int status = onnxmend_report_exit_code(report);
    onnxmend_report_free(report);
    onnxmend_model_free(model);
    onnxmend_options_free(options);
    return status;
}
