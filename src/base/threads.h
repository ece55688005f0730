// Threads, and one lock with one condition. C11's own are missing on macOS and with MinGW.
#ifndef OM_BASE_THREADS_H
#define OM_BASE_THREADS_H

#include <stddef.h>

// As much stack as a main thread gets on Linux: nested graphs are read by recursion.
enum { OM_THREAD_STACK = 8 << 20 };

typedef struct om_thread om_thread;
typedef struct om_monitor om_monitor;

size_t om_core_count(void);

// NULL if none can start.
om_thread *om_thread_start(void (*work)(void *), void *argument);
// Waits for its end, and frees it.
void om_thread_join(om_thread *thread);

// NULL when memory is out.
om_monitor *om_monitor_new(void);
// Accepts NULL.
void om_monitor_free(om_monitor *monitor);
void om_monitor_lock(om_monitor *monitor);
void om_monitor_unlock(om_monitor *monitor);
// Gives up the lock until a signal comes, or for no reason.
void om_monitor_wait(om_monitor *monitor);
void om_monitor_signal(om_monitor *monitor);

#endif
