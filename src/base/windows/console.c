#include "base/console.h"
#include "base/windows/win32.h"

#include <fcntl.h>
#include <io.h>
#include <shellapi.h>
#include <stdlib.h>
#include <wchar.h>

static HANDLE handle_of(FILE *stream) {
    return GetStdHandle(stream == stderr ? STD_ERROR_HANDLE : STD_OUTPUT_HANDLE);
}

static void free_words(void *words) {
    LocalFree(words);
}

// Windows' shells leave wildcards to the program. A word that matches nothing stays as it is.
static void add_expanded(om_ctx *ctx, om_paths *words, const char *word) {
    size_t before = words->count, folder = strcspn(word, "*?");
    if (word[folder] && word[0] != '-') {
        while (folder && !strchr("/\\:", word[folder - 1]))
            folder--;
        om_os_glob(ctx, om_cstr(ctx, (om_str){word, folder}), word + folder, words);
    }
    if (words->count == before)
        OM_PUSH(ctx, *words, word);
}

om_paths om_console_start(om_ctx *ctx, int count, char **words) {
    (void)words; // in the old code page, which loses characters
    _setmode(_fileno(stdout), _O_BINARY);
    _setmode(_fileno(stderr), _O_BINARY);
    wchar_t **wide = CommandLineToArgvW(GetCommandLineW(), &count);
    if (!wide)
        om_fail(ctx, OM_ERROR_MEMORY, "out of memory");
    om_defer(ctx, free_words, wide);
    om_paths expanded = {0};
    for (int i = 0; i < count; i++)
        add_expanded(ctx, &expanded, om_own(ctx, om_narrow(wide[i])));
    return expanded;
}

om_os_info om_console_describe(FILE *stream) {
    return om_os_describe(_fileno(stream));
}

bool om_console_is_terminal(FILE *stream) {
    DWORD mode;
    return GetConsoleMode(handle_of(stream), &mode);
}

bool om_console_takes_escapes(FILE *stream) {
    DWORD mode;
    return GetConsoleMode(handle_of(stream), &mode) &&
           SetConsoleMode(handle_of(stream), mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
}

size_t om_console_columns(void) {
    CONSOLE_SCREEN_BUFFER_INFO screen;
    if (!GetConsoleScreenBufferInfo(handle_of(stderr), &screen))
        return 0;
    return (size_t)screen.srWindow.Right - (size_t)screen.srWindow.Left + 1;
}

// A console shows wide text rightly whatever its code page is, so that need not be changed.
void om_console_print(FILE *stream, const char *text) {
    wchar_t *wide = om_console_is_terminal(stream) ? om_wide(text) : NULL;
    if (!wide) {
        fputs(text, stream);
        return;
    }
    fflush(stream);
    DWORD wrote = 0;
    for (const wchar_t *line = wide; *line; line += wrote) {
        size_t length = wcscspn(line, L"\n");
        if (!WriteConsoleW(handle_of(stream), line, (DWORD)(length + (line[length] != 0)), &wrote,
                           NULL) ||
            !wrote)
            break;
    }
    free(wide);
}
