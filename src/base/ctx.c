#include "base/ctx.h"

#include "base/os_pages.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// One block per allocation lets the sanitizer see overruns.
enum { FIRST_BLOCK = OM_SANITIZED ? 0 : 32 << 10, LARGEST_BLOCK = OM_SANITIZED ? 0 : 4 << 20 };

typedef struct block {
    struct block *older;
    size_t size; // with this header
    uint64_t bytes[];
} block;

typedef struct deferred {
    struct deferred *older;
    void (*release)(void *);
    void *resource;
} deferred;

struct om_ctx {
    char *next;
    size_t room, block_size;
    block *blocks;
    deferred *deferred;
    om_ctx *parent;
    deferred *in_parent;
    jmp_buf *on_failure;
    om_error error;
    char *message;
    // These three only in a root.
    void *inputs, *flag;
    bool (*is_raised)(void *flag);
};

static bool in_large_pages(size_t size) {
    return LARGEST_BLOCK > 0 && size >= OM_LARGE_PAGE;
}

static block *new_block(size_t size) {
    block *fresh = in_large_pages(size) ? om_os_pages(size) : calloc(1, size);
    if (fresh)
        fresh->size = size;
    return fresh;
}

static void free_block(block *old) {
    if (in_large_pages(old->size))
        om_os_free_pages(old, old->size);
    else
        free(old);
}

om_ctx *om_ctx_new(void) {
    om_ctx *ctx = calloc(1, sizeof *ctx);
    if (ctx)
        ctx->block_size = FIRST_BLOCK;
    return ctx;
}

void om_ctx_free(om_ctx *ctx) {
    if (!ctx)
        return;
    if (ctx->in_parent)
        ctx->in_parent->resource = NULL;
    for (deferred *call = ctx->deferred; call; call = call->older)
        call->release(call->resource);
    while (ctx->blocks) {
        block *older = ctx->blocks->older;
        free_block(ctx->blocks);
        ctx->blocks = older;
    }
    free(ctx->message);
    free(ctx);
}

static void release_child(void *child) {
    om_ctx_free(child);
}

om_ctx *om_ctx_root(om_ctx *ctx) {
    while (ctx->parent)
        ctx = ctx->parent;
    return ctx;
}

void **om_ctx_inputs(om_ctx *ctx) {
    return &om_ctx_root(ctx)->inputs;
}

void om_ctx_watch(om_ctx *ctx, bool (*is_raised)(void *flag), void *flag) {
    om_ctx *root = om_ctx_root(ctx);
    root->is_raised = is_raised;
    root->flag = flag;
}

void om_heed_interrupt(om_ctx *ctx) {
    const om_ctx *root = om_ctx_root(ctx);
    if (root->is_raised && root->is_raised(root->flag))
        om_fail(ctx, OM_ERROR_INTERRUPTED, "interrupted");
}

om_ctx *om_ctx_child(om_ctx *parent) {
    om_heed_interrupt(parent);
    om_defer(parent, release_child, NULL);
    om_ctx *child = om_ctx_new();
    if (!child)
        om_fail(parent, OM_ERROR_MEMORY, "out of memory");
    parent->deferred->resource = child;
    child->parent = parent;
    child->in_parent = parent->deferred;
    return child;
}

static void *try_alloc(om_ctx *ctx, size_t bytes) {
    size_t padded = bytes ? (bytes + 7) & ~(size_t)7 : 8;
    if (padded <= ctx->room) {
        void *memory = ctx->next;
        ctx->next += padded;
        ctx->room -= padded;
        return memory;
    }
    // A large request gets a block of its own, so the current block's room is not lost.
    bool own_block = padded > ctx->block_size / 4;
    block *fresh = new_block(own_block ? sizeof(block) + bytes : ctx->block_size);
    if (!fresh)
        return NULL;
    fresh->older = ctx->blocks;
    ctx->blocks = fresh;
    if (!own_block) {
        ctx->next = (char *)fresh->bytes + padded;
        ctx->room = ctx->block_size - sizeof(block) - padded;
        if (ctx->block_size != LARGEST_BLOCK)
            ctx->block_size *= 2;
    }
    return fresh->bytes;
}

void om_defer(om_ctx *ctx, void (*release)(void *), void *resource) {
    deferred *call = try_alloc(ctx, sizeof *call);
    if (!call) {
        release(resource);
        om_fail(ctx, OM_ERROR_MEMORY, "out of memory");
    }
    *call = (deferred){ctx->deferred, release, resource};
    ctx->deferred = call;
}

om_error om_try(om_ctx *ctx, void (*job)(om_ctx *, void *), void *argument) {
    jmp_buf here;
    jmp_buf *outer = ctx->on_failure;
    ctx->on_failure = &here;
    if (setjmp(here) == 0) {
        job(ctx, argument);
        ctx->error = OM_OK;
    }
    ctx->on_failure = outer;
    return ctx->error;
}

_Noreturn void om_fail(om_ctx *ctx, om_error error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *message = length < 0 ? NULL : malloc((size_t)length + 1);
    if (message) {
        va_start(arguments, format);
        vsnprintf(message, (size_t)length + 1, format, arguments);
        va_end(arguments);
    }
    while (!ctx->on_failure && ctx->parent)
        ctx = ctx->parent;
    free(ctx->message);
    ctx->message = message;
    ctx->error = error;
    longjmp(*ctx->on_failure, 1);
}

const char *om_ctx_message(const om_ctx *ctx) {
    return ctx->message ? ctx->message : "out of memory";
}

void *om_alloc(om_ctx *ctx, size_t count, size_t size) {
    int64_t product;
    bool fits = !om_mul_overflows((int64_t)count, (int64_t)size, &product) && (int64_t)count >= 0 &&
                (int64_t)size >= 0 && (uint64_t)product < SIZE_MAX / 2;
    size_t bytes = (size_t)product;
    if (bytes > ctx->room)
        om_heed_interrupt(ctx);
    void *memory = fits ? try_alloc(ctx, bytes) : NULL;
    if (!memory)
        om_fail(ctx, OM_ERROR_MEMORY, "out of memory");
    return memory;
}

void *om_copy(om_ctx *ctx, const void *items, size_t count, size_t size) {
    void *copy = om_alloc(ctx, count, size);
    if (count)
        memcpy(copy, items, count * size);
    return copy;
}

void *om_grow(om_ctx *ctx, const void *items, size_t *capacity, size_t size) {
    size_t larger = *capacity ? *capacity * 2 : 4;
    void *grown = om_alloc(ctx, larger, size);
    if (*capacity)
        memcpy(grown, items, *capacity * size);
    *capacity = larger;
    return grown;
}
