#include "exporters/exporter.h"

extern const om_exporter om_tf2onnx, om_skl2onnx, om_onnxmltools, om_jax2onnx, om_paddle2onnx,
    om_mxnet, om_dynamo, om_torchscript;

static const om_exporter *const EXPORTERS[] = {&om_tf2onnx,  &om_skl2onnx,    &om_onnxmltools,
                                               &om_jax2onnx, &om_paddle2onnx, &om_mxnet,
                                               &om_dynamo,   &om_torchscript};
static const om_exporter UNKNOWN = {.name = NULL};

static bool matches(om_ctx *ctx, om_str name, const char *const *patterns, size_t count) {
    for (size_t i = 0; i < count && patterns[i]; i++) {
        om_str pattern = om_str_of(patterns[i]);
        bool any_start = om_str_starts(pattern, "*"), any_end = om_str_ends(pattern, "*");
        om_str text = om_str_slice(pattern, any_start, pattern.len - any_end);
        size_t at = om_str_find(name, om_cstr(ctx, text));
        if (at != SIZE_MAX && (any_start || at == 0) && (any_end || at + text.len == name.len))
            return true;
    }
    return false;
}

// The surest kind of mark comes first.
typedef enum mark { PRODUCER, GRAPH, OUTPUT, MARKS } mark;

static bool has_mark(const om_model *model, const om_exporter *exporter, mark kind) {
    const om_decls *outputs = &model->graph->outputs;
    if (kind == PRODUCER)
        return exporter->producer && om_str_starts(model->producer, exporter->producer);
    if (kind == GRAPH)
        return matches(model->ctx, model->graph->name, exporter->graphs,
                       OM_COUNT(exporter->graphs));
    return outputs->count && matches(model->ctx, outputs->items[outputs->count - 1]->name,
                                     exporter->outputs, OM_COUNT(exporter->outputs));
}

const om_exporter *om_exporter_of(const om_model *model) {
    for (int kind = PRODUCER; kind < MARKS; kind++)
        for (size_t i = 0; i < OM_COUNT(EXPORTERS); i++)
            if (has_mark(model, EXPORTERS[i], (mark)kind) &&
                (!EXPORTERS[i]->wrote || EXPORTERS[i]->wrote(model)))
                return EXPORTERS[i];
    return &UNKNOWN;
}

bool om_has_habit(const om_exporter *exporter, om_question question, const om_node *node) {
    for (const om_habit *habit = exporter->habits; habit && habit->shows; habit++)
        if (habit->question == question && habit->op == node->op)
            return true;
    return false;
}

static bool shows(const om_habit *habit, om_scene *scene) {
    if ((habit->op != OM_OP_OTHER && habit->op != scene->node->op) ||
        !om_node_output(scene->node, 0))
        return false;
    om_scene trial = *scene;
    if (!habit->shows(&trial))
        return false;
    *scene = trial;
    return true;
}

const om_habit *om_find_habit(om_question question, om_scene *scene) {
    const om_habit *tables[] = {scene->exporter->habits, om_common_habits};
    for (size_t i = 0; i < OM_COUNT(tables); i++)
        for (const om_habit *habit = tables[i]; habit && habit->shows; habit++)
            if (habit->question == question && shows(habit, scene))
                return habit;
    return NULL;
}

bool om_errs_silently(const om_run *run) {
    om_scene scene = {.ctx = run->ctx, .exporter = run->exporter};
    for (const om_habit *habit = run->exporter->habits; habit && habit->shows; habit++) {
        om_nodes nodes = habit->is_silent ? om_model_nodes(run->model) : (om_nodes){0};
        for (size_t i = 0; i < nodes.count; i++) {
            scene.node = nodes.items[i];
            if (scene.node->op == habit->op && !scene.uses)
                scene.uses = om_uses_build(run->model);
            if (shows(habit, &scene))
                return true;
        }
    }
    return false;
}

const char *om_advise_conversion(om_ctx *ctx, const om_exporter *exporter, const char *what,
                                 om_elem elem) {
    if (!exporter->cast)
        return NULL;
    return om_format(ctx, "convert %s to %s with %s", what,
                     elem ? om_type_name(ctx, elem) : "one type", exporter->cast);
}
