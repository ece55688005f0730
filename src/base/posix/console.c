#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier)
#include "base/console.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

om_paths om_console_start(om_ctx *ctx, int count, char **words) {
    (void)ctx;
    // Past the file size limit, a write should fail and be cleaned up, not kill the process.
    signal(SIGXFSZ, SIG_IGN);
    return (om_paths){(const char **)words, (size_t)count, (size_t)count};
}

om_os_info om_console_describe(FILE *stream) {
    return om_os_describe(fileno(stream));
}

bool om_console_is_terminal(FILE *stream) {
    return isatty(fileno(stream));
}

bool om_console_takes_escapes(FILE *stream) {
    const char *kind = getenv("TERM");
    return om_console_is_terminal(stream) && !(kind && strcmp(kind, "dumb") == 0);
}

size_t om_console_columns(void) {
    struct winsize window;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 ? window.ws_col : 0;
}

void om_console_print(FILE *stream, const char *text) {
    fputs(text, stream);
}
