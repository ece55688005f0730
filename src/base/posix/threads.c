#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier)
#include "base/threads.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

struct om_thread {
    pthread_t id;
    void (*work)(void *);
    void *argument;
};

struct om_monitor {
    pthread_mutex_t lock;
    pthread_cond_t condition;
};

size_t om_core_count(void) {
    long count = sysconf(_SC_NPROCESSORS_ONLN);
    return count > 0 ? (size_t)count : 1;
}

static void *run(void *argument) {
    const om_thread *thread = argument;
    thread->work(thread->argument);
    return NULL;
}

om_thread *om_thread_start(void (*work)(void *), void *argument) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return NULL;
    pthread_attr_setstacksize(&attributes, OM_THREAD_STACK);
    om_thread *thread = malloc(sizeof *thread);
    if (thread)
        *thread = (om_thread){.work = work, .argument = argument};
    if (thread && pthread_create(&thread->id, &attributes, run, thread) != 0) {
        free(thread);
        thread = NULL;
    }
    pthread_attr_destroy(&attributes);
    return thread;
}

void om_thread_join(om_thread *thread) {
    pthread_join(thread->id, NULL);
    free(thread);
}

om_monitor *om_monitor_new(void) {
    om_monitor *monitor = malloc(sizeof *monitor);
    if (monitor)
        *monitor = (om_monitor){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    return monitor;
}

void om_monitor_free(om_monitor *monitor) {
    free(monitor);
}

void om_monitor_lock(om_monitor *monitor) {
    pthread_mutex_lock(&monitor->lock);
}

void om_monitor_unlock(om_monitor *monitor) {
    pthread_mutex_unlock(&monitor->lock);
}

void om_monitor_wait(om_monitor *monitor) {
    pthread_cond_wait(&monitor->condition, &monitor->lock);
}

void om_monitor_signal(om_monitor *monitor) {
    pthread_cond_signal(&monitor->condition);
}
