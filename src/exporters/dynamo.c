// torch.onnx.export(..., dynamo=True).
#include "exporters/exporter.h"

#include "io/model.h"

static bool has_its_nodes(const om_model *model) {
    enum { SAMPLE = 32 };
    size_t seen = 0;
    for (const om_node *node = model->graph->first; node && seen++ < SAMPLE; node = node->next)
        if (om_node_metadata(node, "pkg.torch.onnx.fx_node").len ||
            om_str_starts(node->name, "node_") || om_str_starts(node->domain, "pkg.onnxscript"))
            return true;
    return false;
}

const om_exporter om_dynamo = {
    .name = "PyTorch (dynamo)",
    .framework = "PyTorch",
    .producer = "pytorch",
    .graphs = {"main_graph", "torch_jit", "torch-jit-export"},
    .wrote = has_its_nodes,
    .node_prefix = "node_",
    .cast = ".to()",
    .source_lines = "export again with a recent PyTorch and keep the nodes' metadata",
    .manners = OM_PROMOTE | OM_DECLARE_RESULTS,
};
