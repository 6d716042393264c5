// The one thread pool. Workers take on the caller's target and floating-point mode, spin briefly between jobs and
// then sleep. After a fork the child starts new ones.
//
// Note [Work split]: how items are shared out depends on the thread count and on timing, so an item's result must not
// depend on the range that it arrives in.
//
// Note [Cancelling]: a thread may set a poll function. During its long jobs it is called every few dozen milliseconds,
// on that thread; once it returns true no further range starts, and ct_parallel returns CT_CANCELLED. A task
// whose single item can be long calls ct_checkpoint every millisecond or so.
#pragma once

#include "core/base.h"

enum { CT_MAX_THREADS = 256 };

typedef ct_status (*ct_task)(const void *job, int64_t begin, int64_t end);
typedef bool (*ct_poll)(void);

// Runs `task` over ranges that cover [0, count), and returns the first failure. `cost` is the work in one item, in
// units of a float32 addition. If the pool is busy, or the work small, the caller does it all.
ct_status ct_parallel(int64_t count, int64_t cost, ct_task task, const void *job);
// Within a task: anything but CT_OK means that the job is over, and the task should return that status.
ct_status ct_checkpoint(void);

int ct_num_threads(void);
void ct_set_num_threads(int count);
// Sets the calling thread's poll function, which may be NULL, and returns the previous one.
ct_poll ct_set_poll(ct_poll poll);
