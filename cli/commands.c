#include "arguments.h"

const command commands[NO_COMMAND] = {
    [CHECK] = {"check", "MODEL...", "Report every fault",
               "Lists each root cause once, with the repair that fix would make. Folders are\n"
               "searched for *.onnx. It never loads ONNX Runtime.",
               "  onnxmend check model.onnx\n"
               "  onnxmend check models/ --target tensorrt:10\n"
               "  onnxmend check model.onnx --format html > report.html",
               1, SIZE_MAX},
    [FIX] = {"fix", "MODEL [-o OUT]", "Repair a model",
             "Writes what it can repair to OUT, by default NAME.fixed.onnx. Each edit is graded\n"
             "exact, verified, inferred, lossy or guess. With reference data, it tries the\n"
             "alternatives until one matches.",
             "  onnxmend fix model.onnx\n"
             "  onnxmend fix model.onnx --data sample.npz\n"
             "  onnxmend fix model.onnx --dynamic input_ids:0=batch --verify\n"
             "  onnxmend fix model.onnx --half --data inputs.npz\n"
             "  onnxmend fix model.onnx --opset 13\n"
             "  onnxmend fix model.onnx --fold-if --dim batch=1 -o static.onnx",
             1, 1},
    [VERIFY] = {"verify", "MODEL", "Load, run and compare in ONNX Runtime",
                "Says whether the model, as it is, loads, runs and matches the reference data.\n"
                "Float16 is rounded as a GPU would. It names the node that fails, overflows or\n"
                "makes a NaN. Without data it runs on made-up inputs.",
                "  onnxmend verify model.onnx\n"
                "  onnxmend verify model.onnx --data test_data_set_0 --atol 1e-3",
                1, 1},
    [DIFF] = {"diff", "MODEL REFERENCE", "Find the node where two models' numbers part",
              "Runs both on the same inputs, and names each node where MODEL starts to compute\n"
              "something else. Names may differ, and nodes may be fused. For a quantized MODEL it\n"
              "ranks the nodes by their damage. Without data the inputs are made up.",
              "  onnxmend diff fast.onnx original.onnx\n"
              "  onnxmend diff int8.onnx float.onnx --data samples/ --rtol 0.1 --atol 0.1\n"
              "  onnxmend diff fast.onnx original.onnx --format html > diff.html",
              2, 2},
    [INFER] = {"infer", "MODEL -o OUT", "Write inferred types and shapes into the model",
               "Declares each value's type and shape in value_info and the outputs, where\n"
               "viewers and converters read them.",
               "  onnxmend infer model.onnx -o annotated.onnx --dim batch=8", 1, 1},
    [WHY] = {"why", "MODEL VALUE", "Show where a value's type and shape come from",
             "Follows VALUE back to the inputs, constants and operators that decide its type\n"
             "and its shape. A node's name stands for its first result.",
             "  onnxmend why model.onnx /encoder/Concat_output_0", 2, 2},
    [REPRO] = {"repro", "MODEL -o OUT", "Write a tiny model, safe to share, with the same fault",
               "Keeps only the nodes that show one fault, and none of the weights, names, paths\n"
               "or source text. Prints the result in ONNX's text form, for a bug report.",
               "  onnxmend repro model.onnx -o repro.onnx\n"
               "  onnxmend repro model.onnx -o repro.onnx --fault lost-int",
               1, 2},
    [EXPLAIN] = {"explain", "[CODE]", "Describe a fault code, or list them",
                 "A code is the word in brackets in a report: lost-int in error[lost-int].",
                 "  onnxmend explain\n"
                 "  onnxmend explain lost-int",
                 0, 1},
};
