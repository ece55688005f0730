// Memory in large pages. A big graph is walked many times over, and with small pages a third of the
// time goes to page faults and address translation.
#ifndef OM_BASE_OS_PAGES_H
#define OM_BASE_OS_PAGES_H

#include <stddef.h>

enum { OM_LARGE_PAGE = 2 << 20 };

// Zeroed; NULL when memory is out.
void *om_os_pages(size_t size);
void om_os_free_pages(void *pages, size_t size);

#endif
