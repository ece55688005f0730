#include "base/threads.h"
#include "base/windows/win32.h"

#include <stdlib.h>

struct om_thread {
    HANDLE handle;
    void (*work)(void *);
    void *argument;
};

struct om_monitor {
    SRWLOCK lock;
    CONDITION_VARIABLE condition;
};

size_t om_core_count(void) {
    SYSTEM_INFO system;
    GetSystemInfo(&system);
    return system.dwNumberOfProcessors;
}

static DWORD WINAPI run(void *argument) {
    const om_thread *thread = argument;
    thread->work(thread->argument);
    return 0;
}

om_thread *om_thread_start(void (*work)(void *), void *argument) {
    om_thread *thread = malloc(sizeof *thread);
    if (!thread)
        return NULL;
    *thread = (om_thread){NULL, work, argument};
    thread->handle =
        CreateThread(NULL, OM_THREAD_STACK, run, thread, STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    if (thread->handle)
        return thread;
    free(thread);
    return NULL;
}

void om_thread_join(om_thread *thread) {
    WaitForSingleObject(thread->handle, INFINITE);
    CloseHandle(thread->handle);
    free(thread);
}

// All zeros is how both of its parts start.
om_monitor *om_monitor_new(void) {
    return calloc(1, sizeof(om_monitor));
}

void om_monitor_free(om_monitor *monitor) {
    free(monitor);
}

void om_monitor_lock(om_monitor *monitor) {
    AcquireSRWLockExclusive(&monitor->lock);
}

void om_monitor_unlock(om_monitor *monitor) {
    ReleaseSRWLockExclusive(&monitor->lock);
}

void om_monitor_wait(om_monitor *monitor) {
    SleepConditionVariableSRW(&monitor->condition, &monitor->lock, INFINITE, 0);
}

void om_monitor_signal(om_monitor *monitor) {
    WakeConditionVariable(&monitor->condition);
}
