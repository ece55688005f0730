// For test_rules.py: lists the rules, or applies one whether or not a target asks for it.
//
//     apply_rule                      prints each rule's operator, one on a line
//     apply_rule INDEX ORT_VERSION    reads lines of "OPSET PATH", each a model of one node; writes
//                                     it back in that opset, and prints the grade, or "-"
#include "io/model.h"
#include "legalize/legalizer.h"
#include "repair/passes.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct request {
    const om_rewrite *rule;
    const char *ort_version;
    char line[4096];
} request;

static void apply(om_ctx *ctx, void *argument) {
    request *r = argument;
    char *path;
    int64_t opset = strtol(r->line, &path, 10);
    path[strcspn(path, "\n")] = '\0';
    om_options options = {.target = om_target_parse(ctx, "ort", r->ort_version)};
    options.target.domains = NULL; // so that a new opset is not lowered on the way in
    om_run *run = om_inspect(ctx, om_file_open(ctx, ++path), &options);
    om_node *node = run->model->graph->last;
    om_findings findings = om_findings_start(run);
    om_legalizer legalizer = om_legalizer_start_typed(&findings);
    om_draft *draft = NULL;
    if (node->schema && om_str_is(node->op_type, r->rule->op_type))
        draft = om_draft_rule(&legalizer, node, r->rule, (om_goal){opset, OM_KERNELS, true});
    if (!draft || draft->builder.obstacle) {
        puts("-");
        return;
    }
    om_import_find(&run->model->imports, node->domain)->version = opset;
    om_commit(draft);
    om_model_write(run->model, path);
    puts(om_grade_name(draft->builder.grade));
}

int main(int count, char **arguments) {
    if (count < 3) {
        const om_rewrite *rule;
        for (size_t i = 0; (rule = om_rule_at(i)); i++)
            printf("%s%s\n", rule->op_type, rule->is_leftover ? " leftover" : "");
        return 0;
    }
    request r = {om_rule_at(strtoul(arguments[1], NULL, 10)), arguments[2], ""};
    while (fgets(r.line, sizeof r.line, stdin)) {
        om_ctx *ctx = om_ctx_new();
        if (!ctx || om_try(ctx, apply, &r))
            printf("failed: %s\n", ctx ? om_ctx_message(ctx) : "no memory");
        om_ctx_free(ctx);
    }
    return 0;
}
