#define _DEFAULT_SOURCE
#include "core/pool.h"

#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

#include "core/target.h"

enum {
    SHARE_COST = 1 << 16,   // the least work that pays for one more thread
    SHARED_RANGE = 1 << 15, // the least work that a thread takes at a time
    POLL_RANGE = 1 << 22,   // the most work between two looks at the cancel flag
    SPIN_NANOSECONDS = 200 * 1000,
    POLL_NANOSECONDS = 50 * 1000 * 1000,
    WORKER_STACK = 2 << 20,
};

// Each thread starts on its own share, so that op after op finds its data in the same core's cache.
// It then helps with the others'.
typedef struct {
    _Alignas(CT_CACHE_LINE) atomic_int_fast64_t next;
    int64_t end;
} share;

typedef struct batch {
    struct batch *outer; // the batch whose task started this one, if any
    ct_task task;
    const void *job;
    int64_t grain;
    int threads;
    share *shares;
    int target;
    fenv_t float_mode;
    atomic_int status; // the cancel flag: anything but CT_OK stops every thread
} batch;

static struct {
    atomic_int wanted;
    atomic_bool busy; // its holder owns `workers` and `shares`
    int workers;
    share shares[CT_MAX_THREADS];
    _Alignas(CT_CACHE_LINE) _Atomic(batch *) open_batch;
    atomic_uint generation;
    atomic_int visitors; // workers that may be looking at `open_batch`
    atomic_int sleepers;
    pthread_mutex_t mutex;
    pthread_cond_t wake;
} pool = {.wanted = 1, .mutex = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};

static _Thread_local batch *thread_batch;
static _Thread_local ct_poll thread_poll;
static _Thread_local int64_t poll_due; // it outlasts a job, since an op may be many short ones

static int64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

// Yields now and then, in case the thread that we wait for shares this core.
static void relax(unsigned spins) {
    if (spins % 64 == 63)
        sched_yield();
#ifdef __x86_64__
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static bool poll_if_due(void) {
    int64_t now = nanoseconds();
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
        share *s = &b->shares[(thread + offset) % b->threads];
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
    int64_t deadline = nanoseconds() + (spin ? SPIN_NANOSECONDS : 0);
    for (unsigned spins = 0; pool.generation == seen; spins++) {
        if (spins % 16 == 0 && nanoseconds() >= deadline) {
            pthread_mutex_lock(&pool.mutex);
            pool.sleepers++;
            while (pool.generation == seen)
                pthread_cond_wait(&pool.wake, &pool.mutex);
            pool.sleepers--;
            pthread_mutex_unlock(&pool.mutex);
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
            fesetenv(&b->float_mode);
            work_on(b, thread);
        }
        pool.visitors--;
        await_generation_after(seen, thread < pool.wanted);
    }
    return NULL;
}

// A worker that fails to start only costs speed: its share is taken by the others.
static void start_workers(int count) {
    sigset_t blocked, previous;
    pthread_attr_t attributes;
    // Signals belong to the application's threads. But a fault goes to the thread that caused it, and if it is blocked
    // there, the process dies without running its handler.
    const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT};
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, WORKER_STACK);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_t id;
    while (pool.workers < count && !pthread_create(&id, &attributes, worker_main, (void *)(intptr_t)(pool.workers + 1)))
        pool.workers++;
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

static void forget_workers(void) {
    pool.workers = 0;
    pool.visitors = 0;
    pool.sleepers = 0;
    pool.open_batch = NULL;
    pool.busy = false;
    pthread_mutex_init(&pool.mutex, NULL);
    pthread_cond_init(&pool.wake, NULL);
}

__attribute__((constructor)) static void guard_fork(void) { pthread_atfork(NULL, NULL, forget_workers); }

static void work_with_pool(batch *b, int64_t count) {
    if (pool.workers < b->threads - 1)
        start_workers(b->threads - 1);
    b->shares = pool.shares;
    b->target = ct_current_target();
    fegetenv(&b->float_mode);
    for (int64_t t = 0, begin = 0; t < b->threads; t++) {
        pool.shares[t].next = begin;
        pool.shares[t].end = begin += count / b->threads + (t < count % b->threads);
    }
    pool.open_batch = b;
    pool.generation++;
    if (pool.sleepers) {
        pthread_mutex_lock(&pool.mutex);
        pthread_cond_broadcast(&pool.wake);
        pthread_mutex_unlock(&pool.mutex);
    }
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
        share everything = {0, count};
        b.shares = &everything;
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
