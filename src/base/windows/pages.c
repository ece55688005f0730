// Large pages need a privilege on Windows, so these are ordinary ones.
#include "base/os_pages.h"
#include "base/windows/win32.h"

void *om_os_pages(size_t size) {
    return VirtualAlloc(NULL, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void om_os_free_pages(void *pages, size_t size) {
    (void)size;
    VirtualFree(pages, 0, MEM_RELEASE);
}
