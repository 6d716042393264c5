// The only file that calls Windows.
#define WIN32_LEAN_AND_MEAN
#include "core/os.h"

#include <malloc.h>
#include <process.h>
#include <stdlib.h>
#include <windows.h>

void *ct_os_alloc(int64_t bytes) { return _aligned_malloc((size_t)bytes, CT_CACHE_LINE); }
void ct_os_free(void *block) { _aligned_free(block); }
void ct_os_trim_heap(void) { _heapmin(); }

// Huge pages need a privilege that users do not have.
void *ct_os_map(int64_t bytes) { return VirtualAlloc(NULL, (size_t)bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE); }
void ct_os_unmap(void *block, int64_t bytes) { VirtualFree(block, 0, MEM_RELEASE); }

typedef struct {
    void *(*body)(void *);
    void *argument;
} thread_start;

static unsigned run_thread(void *given) {
    thread_start start = *(thread_start *)given;
    free(given);
    start.body(start.argument);
    return 0;
}

// There are no signals to block: Windows handles Ctrl-C on a thread of its own.
bool ct_os_start_thread(void *(*body)(void *), void *argument, int64_t stack_bytes) {
    thread_start *start = malloc(sizeof *start);
    if (!start)
        return false;
    *start = (thread_start){body, argument};
    uintptr_t thread =
        _beginthreadex(NULL, (unsigned)stack_bytes, run_thread, start, STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    if (thread)
        CloseHandle((HANDLE)thread);
    else
        free(start);
    return thread;
}

void ct_os_yield(void) { SwitchToThread(); }

static SRWLOCK sleep_lock = SRWLOCK_INIT;
static CONDITION_VARIABLE wake = CONDITION_VARIABLE_INIT;

void ct_os_wait_for_change(const atomic_uint *word, unsigned seen) {
    AcquireSRWLockExclusive(&sleep_lock);
    while (*word == seen)
        SleepConditionVariableSRW(&wake, &sleep_lock, INFINITE, 0);
    ReleaseSRWLockExclusive(&sleep_lock);
}

void ct_os_wake_all(void) {
    AcquireSRWLockExclusive(&sleep_lock);
    WakeAllConditionVariable(&wake);
    ReleaseSRWLockExclusive(&sleep_lock);
}

// Windows has no fork.
void ct_os_at_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {}

int64_t ct_os_nanoseconds(void) {
    LARGE_INTEGER ticks, rate;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&rate);
    return ticks.QuadPart / rate.QuadPart * 1000000000 + ticks.QuadPart % rate.QuadPart * 1000000000 / rate.QuadPart;
}
