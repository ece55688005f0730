#include "report/page.h"

static void fill_in(om_page *page, char placeholder, va_list *arguments) {
    if (placeholder == 'z') {
        om_text_printf(&page->text, "%zu", va_arg(*arguments, size_t));
        return;
    }
    if (placeholder == 't') {
        om_escape(&page->text, va_arg(*arguments, om_str), page->escaping);
        return;
    }
    const char *text = va_arg(*arguments, const char *);
    if (!text)
        return;
    if (placeholder == 's')
        om_escape(&page->text, om_str_of(text), page->escaping);
    else if (placeholder == 'r')
        om_text_add(&page->text, om_str_of(text));
    else if (page->color)
        om_text_printf(&page->text, "\033[%sm", text);
}

void om_put(om_page *page, const char *layout, ...) {
    va_list arguments;
    va_start(arguments, layout);
    for (const char *mark; (mark = strchr(layout, '%')); layout = mark + 2) {
        om_text_add(&page->text, (om_str){layout, (size_t)(mark - layout)});
        fill_in(page, mark[1], &arguments);
    }
    va_end(arguments);
    om_text_add(&page->text, om_str_of(layout));
}
