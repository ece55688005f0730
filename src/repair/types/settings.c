// Valid nodes that an exporter is known to write with the wrong setting. Only data can tell, so
// each is an alternative for the search.
#include "legalize/legalizer.h"
#include "repair/types/engine.h"

static void take_setting(om_run *run, om_node *node, const om_habit *habit, om_alternative *offer) {
    om_findings findings = om_findings_start(run);
    om_legalizer legalizer = om_legalizer_start(&findings);
    om_goal goal = {habit->setting.since, OM_KERNELS, false};
    bool raises = om_graph_opset(node->graph, node->domain) < goal.opset;
    om_move move = raises ? om_draft_move(&legalizer, NULL, node->domain, goal) : (om_move){0};
    if (move.blocked.count || goal.opset > om_target_max_opset(&run->options->target, node->domain))
        return;
    offer->fault = om_fault_add(run, OM_CODE_WRONG_RESULT, node, 0, "%s", habit->fault);
    if (!om_fault_repair(run, offer->fault, OM_INFERRED, "%s%s", offer->repair,
                         raises ? om_format(run->ctx, ", in opset %d", habit->setting.since) : ""))
        return;
    om_commit_move(&move);
    om_set_string(node, habit->setting.attribute, habit->setting.value);
}

void om_question_settings(om_run *run) {
    om_nodes nodes =
        run->exploring || run->choices.count ? om_model_nodes(run->model) : (om_nodes){0};
    for (size_t i = 0; i < nodes.count; i++) {
        om_node *node = nodes.items[i];
        om_scene scene = {.ctx = run->ctx, .exporter = run->exporter, .node = node};
        const om_habit *habit = om_find_habit(OM_ASK_SETTING, &scene);
        if (!habit || om_node_has_refs(node))
            continue;
        om_alternative offer = {{om_place("setting", node, NULL), 1},
                                .node = node,
                                .repair = om_format(run->ctx, "set %s to %s",
                                                    habit->setting.attribute, habit->setting.value),
                                .source = habit->program,
                                .unlikeliness = 3};
        if (om_chosen(run, offer.choice.place))
            take_setting(run, node, habit, &offer);
        om_offer(run, offer);
    }
}
