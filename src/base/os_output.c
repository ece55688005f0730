// The part of writing files that is the same on every system.
#include "base/os_output.h"

#include "base/system.h"

#include <errno.h>
#include <stdio.h>

enum { PAGE = 4096, BUFFER = 256 << 10 };

struct om_output {
    om_ctx *ctx;
    const char *path;
    om_draft *draft;
    int source; // a file that is being copied
    char *buffer;
    size_t buffered;
    uint64_t written;
};

_Noreturn void om_fail_to_write(om_ctx *ctx, const char *path, int error) {
    om_fail(ctx, OM_ERROR_IO, "cannot write %s: %s", path,
            error == ENOENT ? "its folder does not exist" : om_os_reason(ctx, error));
}

bool om_os_is_stream(const char *path) {
    // These lead to a regular file when the shell redirects to one, and must not be replaced.
    static const char *const descriptors[] = {"/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/"};
    for (size_t i = 0; i < OM_COUNT(descriptors); i++)
        if (om_str_starts(om_str_of(path), descriptors[i]))
            return true;
    return strcmp(path, "-") == 0 || om_os_stat(path).kind == OM_OS_STREAM;
}

static void close_source(void *resource) {
    om_output *output = resource;
    if (output->source >= 0)
        om_sys_close(output->source);
    output->source = -1;
}

om_output *om_output_open(om_ctx *ctx, const char *path) {
    om_output *output = OM_NEW(ctx, om_output);
    *output = (om_output){ctx, om_cstr(ctx, om_str_of(path)), .source = -1};
    om_defer(ctx, close_source, output);
    output->buffer = om_alloc(ctx, BUFFER, 1);
    output->draft = om_draft_open(ctx, output->path);
    return output;
}

static void flush(om_output *output) {
    om_heed_interrupt(output->ctx);
    om_draft_write(output->draft, (om_str){output->buffer, output->buffered});
    output->written += output->buffered;
    output->buffered = 0;
}

static size_t least(uint64_t wanted, size_t most) {
    return wanted < most ? (size_t)wanted : most;
}

void om_output_write(om_output *output, om_str bytes) {
    for (size_t done = 0; done < bytes.len;) {
        if (output->buffered == BUFFER)
            flush(output);
        size_t step = least(bytes.len - done, BUFFER - output->buffered);
        memcpy(output->buffer + output->buffered, bytes.ptr + done, step);
        output->buffered += step;
        done += step;
    }
}

static void copy_data(om_output *output, int from, uint64_t offset, uint64_t size) {
    uint64_t done = 0;
    // The kernel can share or move whole pages. Shifted ones take it longer than they take us.
    if (size >= BUFFER && (offset - om_output_size(output)) % PAGE == 0) {
        flush(output);
        done = om_draft_copy(output->draft, from, offset, size);
        output->written += done;
    }
    while (done < size) {
        if (output->buffered == BUFFER)
            flush(output);
        int64_t got = om_sys_read_at(from, output->buffer + output->buffered,
                                     least(size - done, BUFFER - output->buffered), offset + done);
        if (got <= 0)
            om_fail(output->ctx, OM_ERROR_IO, "cannot write %s: reading the input failed: %s",
                    output->path, got ? om_os_reason(output->ctx, errno) : "it has become shorter");
        output->buffered += (size_t)got;
        done += (uint64_t)got;
    }
}

static void copy(om_output *output, int from, uint64_t offset, uint64_t size) {
    for (uint64_t done = offset; done < offset + size;) {
        uint64_t end = offset + size;
        uint64_t start =
            size >= BUFFER ? om_draft_find_data(output->draft, from, done, &end) : done;
        if (start > done) {
            flush(output);
            om_draft_add_hole(output->draft, start - done);
            output->written += start - done;
        }
        copy_data(output, from, start, end - start);
        done = end;
    }
}

void om_output_write_from(om_output *output, const om_os_content *from, om_str bytes) {
    uintptr_t offset = (uintptr_t)bytes.ptr - (uintptr_t)from->bytes.ptr;
    if (from->mapped && offset < from->bytes.len && bytes.len >= 1024)
        copy(output, from->descriptor, offset, bytes.len);
    else
        om_output_write(output, bytes);
}

void om_output_copy(om_output *output, const char *path, uint64_t size) {
    output->source = om_sys_open(path, false);
    if (output->source < 0)
        om_fail(output->ctx, OM_ERROR_IO, "cannot read %s: %s", path,
                om_os_reason(output->ctx, errno));
    copy(output, output->source, 0, size);
    close_source(output);
}

uint64_t om_output_size(const om_output *output) {
    return output->written + output->buffered;
}

void om_output_commit(om_output *const *outputs, size_t count) {
    om_draft **drafts = OM_ARRAY(outputs[0]->ctx, om_draft *, count);
    for (size_t i = 0; i < count; i++) {
        flush(outputs[i]);
        drafts[i] = outputs[i]->draft;
    }
    om_draft_commit(drafts, count);
}

void om_os_writing(om_ctx *ctx, void (*job)(om_ctx *, void *), void *argument) {
    om_ctx *scope = om_ctx_child(ctx);
    om_error error = om_try(scope, job, argument);
    char message[4096];
    snprintf(message, sizeof message, "%s", om_ctx_message(scope));
    om_ctx_free(scope);
    if (error != OM_OK)
        om_fail(ctx, error, "%s", message);
}
