#include "report/annotation.h"

#include "base/os.h"
#include "base/path.h"

enum { LARGEST_SOURCE = 4 << 20 };

// The checkout around the current folder, or else that folder.
static const char *find_root(om_ctx *ctx) {
    const char *here = om_os_real_path(ctx, ".");
    for (const char *folder = here, *below = ""; folder && strcmp(folder, below) != 0;
         below = folder, folder = om_path_folder(ctx, folder))
        if (om_os_stat(om_path_join(ctx, folder, ".git")).kind != OM_OS_MISSING)
            return folder;
    return here ? here : ".";
}

// NULL if it lies outside. A link keeps its own name.
static const char *from_root(om_annotator *annotator, const char *path) {
    om_ctx *ctx = annotator->ctx;
    const char *folder = om_os_real_path(ctx, om_path_folder(ctx, path));
    return om_path_within(folder ? om_path_join(ctx, folder, om_path_name(path)) : path,
                          annotator->root);
}

// The line of `path` that holds the excerpt: the stated one, or the only one. Else 0.
static size_t line_of_excerpt(om_ctx *ctx, const char *path, const om_location *source) {
    uint64_t size = om_os_stat(path).size;
    if (size > LARGEST_SOURCE)
        return 0;
    om_ctx *scratch = om_ctx_child(ctx);
    char *text = om_alloc(scratch, (size_t)size + 1, 1);
    const char *wanted = source->excerpt + strspn(source->excerpt, " \t");
    size_t found = 0, count = 0;
    om_str rest = {text, om_os_read_part(path, 0, text, (size_t)size) ? (size_t)size : 0};
    for (size_t line = 1; rest.len && found != source->line; line++) {
        om_str words = om_str_slice(rest, 0, om_str_find(rest, "\n"));
        if (om_str_find(words, wanted) != SIZE_MAX) {
            found = line;
            count++;
        }
        rest = om_str_slice(rest, words.len + 1, rest.len);
    }
    om_ctx_free(scratch);
    return found == source->line || count == 1 ? found : 0;
}

static om_annotation try_file(om_annotator *annotator, const char *folder, const char *tail,
                              const om_location *source) {
    const char *path = om_path_join(annotator->ctx, folder, tail);
    const char *named = om_os_stat(path).kind == OM_OS_FILE ? from_root(annotator, path) : NULL;
    if (!named)
        return (om_annotation){0};
    size_t line = source->excerpt ? line_of_excerpt(annotator->ctx, path, source) : source->line;
    // Many projects have a model.py, so a bare name that holds other code is no match.
    return (om_annotation){named, line || !strchr(tail, '/') ? line : source->line};
}

// Tries the path's endings, longest first, in each folder where a project may start.
static om_annotation find_source(om_annotator *annotator, const char *model,
                                 const om_location *source) {
    om_ctx *ctx = annotator->ctx;
    char *path = om_cstr(ctx, om_str_of(source->file));
    for (char *at = path; (at = strchr(at, '\\'));)
        *at = '/';
    const char *inside = om_path_within(path, annotator->root);
    if (inside)
        return (om_annotation){inside, source->line};
    const char *folders[] = {annotator->root, ".", om_path_join(ctx, annotator->root, "src"),
                             om_path_folder(ctx, model)};
    for (const char *tail = path + strspn(path, "/"); *tail; tail += strspn(tail, "/")) {
        for (size_t i = 0; i < OM_COUNT(folders); i++) {
            om_annotation found = try_file(annotator, folders[i], tail, source);
            if (found.line)
                return found;
        }
        tail += strcspn(tail, "/");
    }
    return (om_annotation){0};
}

om_annotation om_annotate(om_annotator *annotator, const om_report *report,
                          const om_location *source) {
    om_ctx *ctx = annotator->ctx;
    if (!annotator->root)
        annotator->root = find_root(ctx);
    if (source && source->file && source->line) {
        om_str key =
            om_str_of(om_format(ctx, "%s\n%s", report->model, om_location_text(ctx, source)));
        om_annotation *known = om_map_get(&annotator->sources, key);
        if (!known) {
            om_annotation found = find_source(annotator, report->model, source);
            known = om_copy(ctx, &found, 1, sizeof found);
            *om_map_slot(ctx, &annotator->sources, key) = known;
        }
        if (known->line)
            return *known;
    }
    const char *model =
        om_os_stat(report->model).kind == OM_OS_FILE ? from_root(annotator, report->model) : NULL;
    return (om_annotation){model ? model : report->model, 0};
}

om_details om_annotation_details(om_ctx *ctx, om_annotation annotation, const om_location *source,
                                 om_details details) {
    if (!annotation.line && source->file)
        OM_PUSH(ctx, details, ((om_detail){"exported from", om_location_text(ctx, source)}));
    return details;
}
