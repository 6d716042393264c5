#include "core/pool.h"

#include <fenv.h>
#include <stdatomic.h>

#include "core/os.h"
#include "core/target.h"

enum {
    SHARE_COST = 1 << 16,   // the least work that pays for one more thread
    SHARED_RANGE = 1 << 15, // the least work that a thread takes at a time
    POLL_RANGE = 1 << 22,   // the most work between two looks at the cancel flag
    SPIN_NANOSECONDS = 200 * 1000,
    POLL_NANOSECONDS = 50 * 1000 * 1000,
    WORKER_STACK = 2 << 20,
};

// The rounding and the flushing of subnormals. On x86-64 they are one register, which mingw's fesetenv does not set.
#ifdef __x86_64__
typedef unsigned float_mode;
static void get_float_mode(float_mode *mode) { *mode = __builtin_ia32_stmxcsr(); }
static void set_float_mode(const float_mode *mode) { __builtin_ia32_ldmxcsr(*mode); }
#else
typedef fenv_t float_mode;
static void get_float_mode(float_mode *mode) { fegetenv(mode); }
static void set_float_mode(const float_mode *mode) { fesetenv(mode); }
#endif

// Each thread starts on its own partition, so that op after op finds its data in the same core's cache.
// It then helps with the others'.
typedef struct {
    _Alignas(CT_CACHE_LINE) atomic_int_fast64_t next;
    int64_t end;
} partition;

typedef struct batch {
    struct batch *outer; // the batch whose task started this one, if any
    ct_task task;
    const void *job;
    int64_t grain;
    int threads;
    partition *partitions;
    int target;
    float_mode float_mode;
    atomic_int status; // the cancel flag: anything but CT_OK stops every thread
} batch;

static struct {
    atomic_int wanted;
    atomic_bool busy; // its holder owns `workers` and `partitions`
    int workers;
    partition partitions[CT_MAX_THREADS];
    _Alignas(CT_CACHE_LINE) _Atomic(batch *) open_batch;
    atomic_uint generation;
    atomic_int visitors; // workers that may be looking at `open_batch`
    atomic_int sleepers;
} pool = {.wanted = 1};

static _Thread_local batch *thread_batch;
static _Thread_local ct_poll thread_poll;
static _Thread_local int64_t poll_due; // it outlasts a job, since an op may be many short ones

// Yields now and then, in case the thread that we wait for partitions this core.
static void relax(unsigned spins) {
    if (spins % 64 == 63)
        ct_os_yield();
#ifdef __x86_64__
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static bool poll_if_due(void) {
    int64_t now = ct_os_nanoseconds();
    bool is_due = poll_due && now >= poll_due;
    if (is_due || !poll_due)
        poll_due = now + POLL_NANOSECONDS;
    if (!is_due)
        return false;
    batch *interrupted = thread_batch;
    thread_batch = NULL; // a signal handler may run jobs of its own
    bool cancels = thread_poll();
    thread_batch = interrupted;
    return cancels;
}

static ct_status check(batch *b) {
    for (batch *outer = b->outer; outer && b->status == CT_OK; outer = outer->outer)
        if (outer->status != CT_OK)
            b->status = (int)outer->status;
    if (b->status == CT_OK && thread_poll && poll_if_due())
        b->status = CT_CANCELLED;
    return b->status;
}

ct_status ct_checkpoint(void) { return thread_batch ? check(thread_batch) : CT_OK; }

static void work_on(batch *b, int thread) {
    batch *previous = thread_batch;
    thread_batch = b;
    for (int offset = 0; offset < b->threads; offset++) {
        partition *s = &b->partitions[(thread + offset) % b->threads];
        while (b->status == CT_OK && s->next < s->end) {
            int64_t begin = atomic_fetch_add(&s->next, b->grain);
            if (begin >= s->end)
                break;
            ct_status status = b->task(b->job, begin, ct_min(begin + b->grain, s->end));
            if (status != CT_OK)
                b->status = status;
            check(b);
        }
    }
    thread_batch = previous;
}

static void await_generation_after(unsigned seen, bool spin) {
    int64_t deadline = ct_os_nanoseconds() + (spin ? SPIN_NANOSECONDS : 0);
    for (unsigned spins = 0; pool.generation == seen; spins++) {
        if (spins % 16 == 0 && ct_os_nanoseconds() >= deadline) {
            pool.sleepers++;
            ct_os_wait_for_change(&pool.generation, seen);
            pool.sleepers--;
        }
        relax(spins);
    }
}

static void *worker_main(void *argument) {
    int thread = (int)(intptr_t)argument;
    for (;;) {
        unsigned seen = pool.generation;
        pool.visitors++;
        batch *b = pool.open_batch;
        if (b && thread < b->threads) {
            ct_set_thread_target(b->target);
            set_float_mode(&b->float_mode);
            work_on(b, thread);
        }
        pool.visitors--;
        await_generation_after(seen, thread < pool.wanted);
    }
    return NULL;
}

// A worker that fails to start only costs speed: its partition is taken by the others.
static void start_workers(int count) {
    while (pool.workers < count && ct_os_start_thread(worker_main, (void *)(intptr_t)(pool.workers + 1), WORKER_STACK))
        pool.workers++;
}

static void forget_workers(void) {
    pool.workers = 0;
    pool.visitors = 0;
    pool.sleepers = 0;
    pool.open_batch = NULL;
    pool.busy = false;
}

__attribute__((constructor)) static void guard_fork(void) { ct_os_at_fork(NULL, NULL, forget_workers); }

static void work_with_pool(batch *b, int64_t count) {
    if (pool.workers < b->threads - 1)
        start_workers(b->threads - 1);
    b->partitions = pool.partitions;
    b->target = ct_current_target();
    get_float_mode(&b->float_mode);
    for (int64_t t = 0, begin = 0; t < b->threads; t++) {
        pool.partitions[t].next = begin;
        pool.partitions[t].end = begin += count / b->threads + (t < count % b->threads);
    }
    pool.open_batch = b;
    pool.generation++;
    if (pool.sleepers)
        ct_os_wake_all();
    work_on(b, 0);
    pool.open_batch = NULL; // a worker that wakes late finds nothing, so it is not waited for
    for (unsigned spins = 0; pool.visitors; spins++) {
        relax(spins);
        if (spins % 1024 == 1023) // a worker's last item may be a long one
            check(b);
    }
}

ct_status ct_parallel(int64_t count, int64_t cost, ct_task task, const void *job) {
    int64_t total;
    cost = ct_max(cost, 1);
    if (__builtin_mul_overflow(count, cost, &total))
        total = INT64_MAX;
    int threads = (int)ct_min(ct_min(pool.wanted, count), total / SHARE_COST);
    if (threads <= 1 && total <= POLL_RANGE)
        return count > 0 ? task(job, 0, count) : CT_OK;

    batch b = {.outer = thread_batch, .task = task, .job = job, .grain = ct_ceil_div(POLL_RANGE, cost), .threads = 1};
    if (threads > 1 && !atomic_exchange(&pool.busy, true)) {
        b.threads = threads;
        b.grain = ct_min(b.grain, ct_max(ct_ceil_div(SHARED_RANGE, cost), count / (8 * threads)));
        b.grain = ct_min(b.grain, ct_ceil_div(count, threads));
        work_with_pool(&b, count);
        pool.busy = false;
    } else {
        partition everything = {0, count};
        b.partitions = &everything;
        work_on(&b, 0);
    }
    return b.status;
}

int ct_num_threads(void) { return pool.wanted; }
void ct_set_num_threads(int count) { pool.wanted = (int)ct_max(1, ct_min(count, CT_MAX_THREADS)); }

ct_poll ct_set_poll(ct_poll poll) {
    ct_poll previous = thread_poll;
    thread_poll = poll;
    poll_due = 0;
    return previous;
}
