// Repairs many models in one process, since an emulator takes longer to start than a repair does.
// Each line of standard input is MODEL OUTPUT TARGET OPSET HALF DYNAMIC_INPUT, where the last three
// may be 0, 0 and -.
#include <onnxmend.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(void) {
    char path[1024], output[1024], target[64], opset[8], half[8], input[256];
    while (scanf("%1023s %1023s %63s %7s %7s %255s", path, output, target, opset, half, input) ==
           6) {
        onnxmend_options *options = onnxmend_options_new();
        onnxmend_options_set_target(options, target);
        // The one repair that goes by the machine.
        onnxmend_options_ignore(options, "missing-locale");
        onnxmend_options_set_switch(options, ONNXMEND_HALF, strcmp(half, "0") != 0);
        if (strcmp(opset, "0") != 0)
            onnxmend_options_set_opset(options, strtol(opset, NULL, 10));
        if (strcmp(input, "-") != 0)
            onnxmend_options_make_dynamic(options, input, 0, "batch");
        onnxmend_model *model = onnxmend_model_from_path(path);
        onnxmend_report *report = onnxmend_fix(model, options);
        onnxmend_report_write(report, output);
        printf("%d %s\n", onnxmend_report_exit_code(report), onnxmend_report_grade(report));
        onnxmend_report_free(report);
        onnxmend_model_free(model);
        onnxmend_options_free(options);
    }
    return 0;
}
