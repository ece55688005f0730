#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier)
#include "base/os_pages.h"

#include <sys/mman.h>

// Linux aligns a mapping to large pages if its size is a multiple of theirs.
static size_t whole_pages(size_t size) {
    return (size + OM_LARGE_PAGE - 1) / OM_LARGE_PAGE * OM_LARGE_PAGE;
}

void *om_os_pages(size_t size) {
    void *pages =
        mmap(NULL, whole_pages(size), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return NULL;
#ifdef MADV_HUGEPAGE
    madvise(pages, size, MADV_HUGEPAGE);
#endif
    return pages;
}

void om_os_free_pages(void *pages, size_t size) {
    munmap(pages, whole_pages(size));
}
