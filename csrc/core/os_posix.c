// The only file that calls POSIX.
#define _DEFAULT_SOURCE
#define _DARWIN_C_SOURCE
#include "core/os.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

enum { HUGE_PAGE = 2 << 20 };

void *ct_os_alloc(int64_t bytes) {
    void *block;
    return posix_memalign(&block, CT_CACHE_LINE, (size_t)bytes) == 0 ? block : NULL;
}

void ct_os_free(void *block) { free(block); }

void ct_os_trim_heap(void) {
#ifdef __GLIBC__
    malloc_trim(0); // `free` keeps whatever lies below a live block
#endif
}

static char *map_pages(size_t bytes) {
    char *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

// A huge page needs an aligned address, so this maps more than it was asked for, and trims both ends.
void *ct_os_map(int64_t bytes) {
    size_t slack = bytes >= HUGE_PAGE ? HUGE_PAGE : 0;
    char *pages = map_pages((size_t)bytes + slack);
    if (!pages || !slack)
        return pages;
    size_t head = -(uintptr_t)pages % HUGE_PAGE;
    if (head)
        munmap(pages, head);
    munmap(pages + head + bytes, slack - head);
#ifdef MADV_HUGEPAGE
    madvise(pages + head, (size_t)bytes, MADV_HUGEPAGE);
#endif
    return pages + head;
}

void ct_os_unmap(void *block, int64_t bytes) { munmap(block, (size_t)bytes); }

bool ct_os_start_thread(void *(*body)(void *), void *argument, int64_t stack_bytes) {
    sigset_t blocked, previous;
    pthread_attr_t attributes;
    pthread_t id;
    // Signals belong to the application's threads. But a fault goes to the thread that caused it, and if it is blocked
    // there, the process dies without running its handler.
    const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT};
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous); // the new thread inherits this
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, (size_t)stack_bytes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    bool started = pthread_create(&id, &attributes, body, argument) == 0;
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return started;
}

void ct_os_yield(void) { sched_yield(); }

static pthread_mutex_t sleep_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t wake = PTHREAD_COND_INITIALIZER;

void ct_os_wait_for_change(const atomic_uint *word, unsigned seen) {
    pthread_mutex_lock(&sleep_mutex);
    while (*word == seen)
        pthread_cond_wait(&wake, &sleep_mutex);
    pthread_mutex_unlock(&sleep_mutex);
}

void ct_os_wake_all(void) {
    pthread_mutex_lock(&sleep_mutex);
    pthread_cond_broadcast(&wake);
    pthread_mutex_unlock(&sleep_mutex);
}

void ct_os_at_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
    pthread_atfork(before, in_parent, in_child);
}

// The child of a fork has none of the threads that were asleep.
static void forget_sleepers(void) {
    pthread_mutex_init(&sleep_mutex, NULL);
    pthread_cond_init(&wake, NULL);
}

__attribute__((constructor)) static void guard_fork(void) { ct_os_at_fork(NULL, NULL, forget_sleepers); }

int64_t ct_os_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}
