// All that the library asks of the operating system. os_posix.c and os_windows.c each supply it.
#pragma once

#include <stdatomic.h>

#include "core/base.h"

// Memory. Each of these returns NULL when it has run out.

// From the heap, aligned to a cache line.
void *ct_os_alloc(int64_t bytes);
void ct_os_free(void *block);
// Gives back to the system what the heap keeps of its freed blocks.
void ct_os_trim_heap(void);
// Zeroed pages, which go back to the system when they are unmapped. `bytes` is a multiple of the page size. Large
// blocks get huge pages where there are any.
void *ct_os_map(int64_t bytes);
void ct_os_unmap(void *block, int64_t bytes);

// Threads

// Starts a detached thread that takes no signals but its own faults. Tells whether it started.
bool ct_os_start_thread(void *(*body)(void *), void *argument, int64_t stack_bytes);
void ct_os_yield(void);
// Sleeps until `word` differs from `seen`. Whoever changes it then calls ct_os_wake_all.
void ct_os_wait_for_change(const atomic_uint *word, unsigned seen);
void ct_os_wake_all(void);
// Has these called around a fork. Any may be NULL.
void ct_os_at_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void));

// A clock that never goes back.
int64_t ct_os_nanoseconds(void);
