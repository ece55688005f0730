#include "repro/cut.h"

#include "check/shapes.h"
#include "check/types.h"
#include "exporters/exporter.h"
#include "io/model.h"
#include "ir/edit.h"
#include "repro/anonymous.h"

#include <stdlib.h>

// Before this opset a Constant holds only floats.
enum { INTEGER_CONSTANT_OPSET = 9 };

typedef struct cutter {
    om_ctx *ctx;
    const om_cut_plan *plan;
    const om_model *draft;
    om_str cause;
    om_disguise disguise;
    om_model *model;
    om_graph *body;   // the copy in the making: the main graph or a function's body
    om_map kept;      // om_parts, by their graph's address
    om_map defined;   // the names that the copy defines as the original did, by om_scoped_name
    om_map stand_ins; // for the others, by om_scoped_name
    om_map functions; // that the copy needs, by address
    om_map used;      // by alias
    om_map values, node_names;
    om_node *last_constant; // of those that open `body`
    size_t stand_in_count;
} cutter;

static om_parts kept_in(const cutter *c, const om_graph *graph) {
    const om_parts *parts = om_map_get_id(&c->kept, (uintptr_t)graph);
    return parts ? *parts : (om_parts){0};
}

static void mark(cutter *c, om_map *set, uint64_t key) {
    *om_map_slot_id(c->ctx, set, key) = c;
}

static om_value *renamed(cutter *c, om_str name) {
    om_str alias = name.len ? om_alias(c->ctx, &c->values, om_hash(name), "v") : name;
    return om_value_new(c->body, alias, OM_VALUE_RESULT);
}

static om_decl *named(om_decl *decl, om_value *value) {
    decl->value = value;
    decl->name = value->name;
    return decl;
}

// A main graph must declare a type and a rank, so an unknown one becomes the most harmless.
static om_decl *declare(cutter *c, const om_value *fact, om_value *value) {
    om_decl *decl = OM_NEW(c->ctx, om_decl);
    if (fact && !fact->type && fact->decl && fact->decl->type && fact->decl->rank >= 0)
        return named(om_disguise_decl(&c->disguise, fact->decl), value);
    int rank = fact ? om_value_rank(fact) : -1;
    *decl = (om_decl){.type = fact && fact->type ? fact->type : OM_FLOAT, .has_type = true};
    decl->rank = rank >= 0 || !om_type_is_tensor(decl->type) ? rank : 1;
    decl->dims = OM_ARRAY(c->ctx, om_decl_dim, decl->rank > 0 ? (size_t)decl->rank : 0);
    for (int i = 0; i < rank; i++) {
        decl->dims[i].size = om_value_dim(fact, i);
        decl->dims[i].has_size = decl->dims[i].size >= 0;
    }
    return named(decl, value);
}

static om_node *add_node(om_graph *graph, om_node *before, const char *op_type, om_value *input,
                         om_value *output) {
    om_node *node = om_node_new(graph);
    node->op_type = om_str_of(op_type);
    om_node_link(node, graph, before);
    if (input)
        om_node_set_input(node, 0, input);
    om_node_set_output(node, 0, output);
    return node;
}

static om_value *fresh_value(cutter *c, const char *prefix) {
    return om_value_new(c->body, om_str_of(om_format(c->ctx, "%s%zu", prefix, c->stand_in_count++)),
                        OM_VALUE_RESULT);
}

// An axis or an index reads better as a number than as an input.
static const om_tensor *single_integer(const cutter *c, const om_value *fact) {
    const om_tensor *tensor = om_value_tensor(fact);
    if (!tensor || (tensor->elem != OM_INT64 && tensor->elem != OM_INT32) ||
        om_tensor_count(tensor) != 1)
        return NULL;
    return om_graph_opset(c->plan->root, om_str_of("")) >= INTEGER_CONSTANT_OPSET ? tensor : NULL;
}

// A function sees nothing outside itself, so there a constant has to stand in for anything.
static om_value *make_stand_in(cutter *c, const om_value *fact) {
    const om_tensor *tensor = single_integer(c, fact);
    if (!tensor && !c->body->function) {
        om_value *input = fresh_value(c, "x");
        OM_PUSH(c->ctx, c->body->inputs, declare(c, fact, input));
        return input;
    }
    om_tensor blank = {.elem = fact && fact->type ? om_type_elem(fact->type) : OM_FLOAT};
    om_value *constant = fresh_value(c, "c");
    om_node *node = c->last_constant =
        add_node(c->body, c->last_constant ? c->last_constant->next : c->body->first, "Constant",
                 NULL, constant);
    om_node_set_attr(node, "value", OM_ATTR_TENSOR)->t =
        tensor ? om_disguise_tensor(&c->disguise, tensor) : om_blank_tensor(c->ctx, blank);
    return constant;
}

// The stand-in for a name whose definition was dropped; NULL for any other name.
static om_value *stand_in(cutter *c, const om_graph *graph, om_str name) {
    const om_graph *definer = om_inventory_definer(c->plan->inventory, graph, name);
    uint64_t key = definer ? om_scoped_name(definer, name) : 0;
    if (!definer || om_map_get_id(&c->defined, key))
        return NULL;
    if (!om_map_get_id(&c->stand_ins, key)) {
        om_value *value = make_stand_in(c, om_map_get_id(&c->plan->inferred.values, key));
        *om_map_slot_id(c->ctx, &c->stand_ins, key) = value;
    }
    return om_map_get_id(&c->stand_ins, key);
}

static om_value *use(cutter *c, const om_graph *graph, om_str name) {
    om_value *value = name.len ? stand_in(c, graph, name) : NULL;
    if (!value)
        value = renamed(c, name);
    mark(c, &c->used, om_hash(value->name));
    return value;
}

static om_graph *new_graph(cutter *c, om_str name, om_node *owner, om_function *function) {
    om_graph *graph = OM_NEW(c->ctx, om_graph);
    *graph = (om_graph){.model = c->model, .owner = owner, .function = function, .name = name};
    return graph;
}

static void copy_inner(cutter *c, const om_graph *graph, om_graph *copy);

static om_str operator_alias(cutter *c, om_str domain, om_str name, om_str overload) {
    return om_alias(c->ctx, &c->disguise.operators, om_operator_key(domain, name, overload), "Op");
}

static void copy_attrs(cutter *c, const om_node *node, om_node *copy, bool is_public) {
    const om_node *instance = om_map_get_id(&c->plan->inferred.nodes, (uintptr_t)node->source.ptr);
    copy->attrs = OM_ARRAY(c->ctx, om_attr, node->attr_count);
    for (size_t i = 0; i < node->attr_count; i++) {
        const om_attr *attr = &node->attrs[i];
        // A function's body that becomes the main graph takes the attributes of one of its calls.
        if (attr->ref.len && instance && !c->body->function)
            attr = om_attr_resolve(instance, attr);
        if (!attr)
            continue;
        om_attr *added = &copy->attrs[copy->attr_count++];
        *added = om_disguise_attr(&c->disguise, is_public ? node : NULL, node->attrs[i].name, attr);
        if (attr == &node->attrs[i] && attr->kind == OM_ATTR_GRAPH && attr->g) {
            added->g =
                new_graph(c, om_str_of(attr->g->name.len ? "inner" : ""), copy, c->body->function);
            copy->has_graphs = true;
            copy_inner(c, attr->g, added->g);
        }
    }
}

static void copy_node(cutter *c, const om_node *node, om_graph *graph) {
    om_node *copy = om_node_new(graph);
    bool is_public =
        !om_inventory_callee(c->plan->inventory, node) && om_is_public_operator(&c->disguise, node);
    copy->domain = om_disguise_domain(&c->disguise, node->domain);
    copy->op_type = is_public || !node->op_type.len
                        ? node->op_type
                        : operator_alias(c, node->domain, node->op_type, om_node_overload(node));
    if (c->plan->name_nodes && node->name.len)
        copy->name =
            om_alias(c->ctx, &c->node_names, om_hash(node->name),
                     c->plan->exporter->node_prefix ? c->plan->exporter->node_prefix : "n");
    copy->input_count = node->input_count;
    copy->inputs = OM_ARRAY(c->ctx, om_value *, node->input_count);
    for (size_t i = 0; i < node->input_count; i++)
        copy->inputs[i] = use(c, node->graph, node->names[i]);
    copy_attrs(c, node, copy, is_public);
    copy->output_count = node->output_count;
    copy->outputs = OM_ARRAY(c->ctx, om_value *, node->output_count);
    for (size_t i = 0; i < node->output_count; i++)
        copy->outputs[i] = renamed(c, node->names[node->input_count + i]);
    om_node_link(copy, graph, NULL);
    if (node == c->plan->cause && node->output_count)
        c->cause = copy->outputs[node->output_count - 1]->name;
}

static void copy_decl(cutter *c, const om_decl *decl, om_value *value, om_decls *list) {
    OM_PUSH(c->ctx, *list, named(om_disguise_decl(&c->disguise, decl), value));
}

static void copy_parts(cutter *c, const om_graph *graph, om_graph *copy) {
    om_parts parts = kept_in(c, graph);
    for (size_t i = 0; i < parts.count; i++) {
        const om_part *part = parts.items[i];
        if (part->kind == OM_PART_NODE) {
            copy_node(c, part->node, copy);
        } else if (part->kind == OM_PART_INITIALIZER) {
            om_value *value = renamed(c, part->initializer->name);
            value->initializer = om_disguise_tensor(&c->disguise, part->initializer->initializer);
            OM_PUSH(c->ctx, copy->initializers, value);
        } else if (part->kind == OM_PART_INPUT) {
            copy_decl(c, part->decl, renamed(c, part->decl->name), &copy->inputs);
        } else if (part->kind == OM_PART_OUTPUT) {
            copy_decl(c, part->decl, use(c, graph, part->decl->name), &copy->outputs);
        } else if (part->kind == OM_PART_VALUE_INFO) {
            copy_decl(c, part->decl, renamed(c, part->decl->name), &copy->value_infos);
        }
    }
}

// A branch, a loop body or a function keeps its whole interface, which its owner relies on.
static void copy_inner(cutter *c, const om_graph *graph, om_graph *copy) {
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const om_decl *decl = graph->inputs.items[i];
        mark(c, &c->defined, om_scoped_name(graph, decl->name));
        copy_decl(c, decl, renamed(c, decl->name), &copy->inputs);
    }
    copy_parts(c, graph, copy);
    for (size_t i = 0; i < graph->outputs.count; i++) {
        const om_decl *decl = graph->outputs.items[i];
        om_value *value = use(c, graph, decl->name);
        if (om_inventory_definer(c->plan->inventory, graph, decl->name) == graph &&
            stand_in(c, graph, decl->name))
            value = add_node(copy, NULL, "Identity", value, fresh_value(c, "y"))->outputs[0];
        copy_decl(c, decl, value, &copy->outputs);
    }
}

static void add_import(cutter *c, om_imports *imports, om_import import) {
    import.domain = om_disguise_domain(&c->disguise, import.domain);
    OM_PUSH(c->ctx, *imports, import);
}

static void copy_function(cutter *c, const om_function *function) {
    om_function *copy = OM_NEW(c->ctx, om_function);
    copy->name = operator_alias(c, function->domain, function->name, function->overload);
    copy->domain = om_disguise_domain(&c->disguise, function->domain);
    for (size_t i = 0; i < function->imports.count; i++)
        add_import(c, &copy->imports, function->imports.items[i]);
    for (size_t i = 0; i < function->attr_names.count; i++)
        OM_PUSH(c->ctx, copy->attr_names,
                om_disguise_attr_name(&c->disguise, function->attr_names.items[i]));
    for (size_t i = 0; i < function->attr_defaults.count; i++) {
        const om_attr *attr = &function->attr_defaults.items[i];
        OM_PUSH(c->ctx, copy->attr_defaults,
                om_disguise_attr(&c->disguise, NULL, attr->name, attr));
    }
    c->body = copy->body = new_graph(c, om_str_of(""), NULL, copy);
    c->last_constant = NULL;
    copy_inner(c, function->body, copy->body);
    OM_PUSH(c->ctx, c->model->functions, copy);
}

static void add_output(cutter *c, om_value *value, const om_value *fact) {
    om_decl *decl = named(OM_NEW(c->ctx, om_decl), value);
    decl->rank = -1;
    if (c->draft) {
        const om_value *drafted = om_decls_value(&c->draft->graph->outputs, c->body->outputs.count);
        decl = declare(c, drafted && om_value_rank(drafted) >= 0 ? drafted : fact, value);
        if (drafted && drafted->type)
            decl->type = drafted->type;
    }
    OM_PUSH(c->ctx, c->body->outputs, decl);
}

static bool has_value_info(const om_graph *graph, om_str name) {
    for (size_t i = 0; i < graph->value_infos.count; i++)
        if (om_str_eq(graph->value_infos.items[i]->name, name))
            return true;
    return false;
}

// Runtimes skip what no output needs, and let an output's declaration overrule value_info.
static void expose(cutter *c, om_str name, bool is_result, bool even_if_used) {
    om_value *value = renamed(c, name);
    if (!name.len || (!even_if_used && om_map_get_id(&c->used, om_hash(value->name))))
        return;
    mark(c, &c->used, om_hash(value->name));
    if (!is_result || has_value_info(c->body, value->name))
        value = add_node(c->body, NULL, "Identity", value, fresh_value(c, "y"))->outputs[0];
    add_output(c, value,
               om_map_get_id(&c->plan->inferred.values, om_scoped_name(c->plan->root, name)));
}

static void expose_results(cutter *c, const om_node *node, bool even_if_used) {
    for (size_t i = 0; i < node->output_count; i++)
        expose(c, node->names[node->input_count + i], true, even_if_used);
}

static void add_outputs(cutter *c) {
    om_parts parts = kept_in(c, c->plan->root);
    const om_node *last = NULL;
    for (size_t i = 0; i < parts.count; i++) {
        if (parts.items[i]->kind == OM_PART_NODE)
            expose_results(c, last = parts.items[i]->node, false);
        else if (parts.items[i]->kind == OM_PART_INITIALIZER)
            expose(c, parts.items[i]->initializer->name, false, false);
    }
    if (last && !c->body->outputs.count)
        expose_results(c, last, true);
    if (c->body->first)
        return;
    // A fault of the model as a whole still needs a graph that computes something.
    om_value *input = make_stand_in(c, NULL), *output = fresh_value(c, "y");
    add_node(c->body, NULL, "Identity", input, output);
    add_output(c, output, NULL);
}

static int by_position(const void *first, const void *second) {
    size_t a = (*(om_part *const *)first)->position, b = (*(om_part *const *)second)->position;
    return (a > b) - (a < b);
}

static void note_node(cutter *c, const om_node *node) {
    for (size_t i = 0; i < node->output_count; i++)
        mark(c, &c->defined, om_scoped_name(node->graph, node->names[node->input_count + i]));
    mark(c, &c->functions, (uintptr_t)om_inventory_callee(c->plan->inventory, node));
    if (node->graph->function != c->plan->root->function)
        mark(c, &c->functions, (uintptr_t)node->graph->function);
}

static void sort_parts(cutter *c, om_parts kept) {
    om_part **parts = om_copy(c->ctx, kept.items, kept.count, sizeof *parts);
    qsort(parts, kept.count, sizeof *parts, by_position);
    for (size_t i = 0; i < kept.count; i++) {
        om_part *part = parts[i];
        void **slot = om_map_slot_id(c->ctx, &c->kept, (uintptr_t)part->graph);
        if (!*slot)
            *slot = OM_NEW(c->ctx, om_parts);
        OM_PUSH(c->ctx, *(om_parts *)*slot, part);
        if (part->kind == OM_PART_NODE)
            note_node(c, part->node);
        else if (part->kind == OM_PART_INITIALIZER)
            mark(c, &c->defined, om_scoped_name(part->graph, part->initializer->name));
        else if (part->kind == OM_PART_INPUT)
            mark(c, &c->defined, om_scoped_name(part->graph, part->decl->name));
    }
}

static void copy_header(cutter *c) {
    const om_model *original = c->plan->inventory->model;
    c->model->ir_version = original->ir_version;
    // The rules for a repair depend on the exporter, and a bug report goes to its makers.
    if (c->plan->exporter->producer) {
        const char *version = om_cstr(c->ctx, om_str_slice(original->producer_version, 0, 12));
        c->model->producer = om_str_of(c->plan->exporter->producer);
        if (om_str_starts(original->producer, c->plan->exporter->producer))
            c->model->producer_version = (om_str){version, strspn(version, "0123456789.")};
    }
    om_parts parts = kept_in(c, original->graph);
    for (size_t i = 0; i < parts.count; i++)
        if (parts.items[i]->kind == OM_PART_IMPORT)
            add_import(c, &c->model->imports, *parts.items[i]->import);
    // The default domain's import cannot go, and a function's body has its own.
    om_import standard = {om_str_of(""), om_graph_opset(c->plan->root, om_str_of(""))};
    if (standard.version != om_graph_opset(c->body, standard.domain) && standard.version)
        add_import(c, &c->model->imports, standard);
}

om_cut om_cut_make(om_ctx *ctx, const om_cut_plan *plan, om_parts kept, const om_model *draft) {
    const om_model *original = plan->inventory->model;
    cutter c = {ctx, plan, draft,
                .disguise = {ctx, plan->options, .keep_numbers = plan->keep_numbers},
                .model = OM_NEW(ctx, om_model)};
    *c.model = (om_model){.ctx = ctx, .edited = true};
    sort_parts(&c, kept);
    bool unnamed = plan->root == original->graph && !plan->root->name.len;
    c.body = c.model->graph = new_graph(&c, om_str_of(unnamed ? "" : "repro"), NULL, NULL);
    copy_header(&c);
    copy_parts(&c, plan->root, c.body);
    add_outputs(&c);
    for (size_t i = 0; i < original->functions.count; i++)
        if (om_map_get_id(&c.functions, (uintptr_t)original->functions.items[i]))
            copy_function(&c, original->functions.items[i]);
    return (om_cut){om_model_encode(c.model), c.cause};
}
