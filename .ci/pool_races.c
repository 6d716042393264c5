// For ThreadSanitizer: several callers share the pool and the allocator while jobs fail, are cancelled and nest, and
// while the pool is resized and falls asleep. Results are plain memory, so a missing ordering is a reported race.
#define _DEFAULT_SOURCE
#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "core/memory.h"
#include "core/pool.h"

enum { CALLERS = 3, ROUNDS = 2000, COST = 1 << 12 };

// In place of target.c, which would bring in every kernel.
static _Thread_local int thread_target;
int ct_current_target(void) { return thread_target; }
void ct_set_thread_target(int target) { thread_target = target; }

typedef struct {
    int64_t *items, failing_item;
    int target;
    bool nests;
} job;

static ct_status add_one(const void *context, int64_t begin, int64_t end) {
    const job *j = context;
    assert(ct_current_target() == j->target);
    if (j->nests)
        return ct_parallel(end - begin, COST, add_one, &(job){j->items + begin, -1, j->target, false});
    int64_t *scratch = ct_alloc(256);
    for (int64_t i = begin; i < end; i++)
        j->items[i] = *scratch = j->items[i] + 1;
    ct_free(scratch, 256);
    return begin <= j->failing_item && j->failing_item < end ? CT_OUT_OF_RANGE : CT_OK;
}

static ct_status dawdle(const void *context, int64_t begin, int64_t end) { return usleep(1000), CT_OK; }
static bool cancel(void) { return true; }

static void *call_repeatedly(void *argument) {
    int target = (int)(intptr_t)argument;
    ct_set_thread_target(target);
    for (int round = 0; round < ROUNDS; round++) {
        int64_t count = 1 + round * 37 % 700, bytes = count * sizeof(int64_t);
        bool fails = round % 7 == 0;
        job j = {ct_alloc(bytes), fails ? count / 2 : -1, target, !fails && round % 5 == 0};
        for (int64_t i = 0; i < count; i++)
            j.items[i] = i;
        assert(ct_parallel(count, COST, add_one, &j) == (fails ? CT_OUT_OF_RANGE : CT_OK));
        for (int64_t i = 0; i < count; i++)
            assert(j.items[i] == i + 1 || (fails && j.items[i] == i));
        ct_free(j.items, bytes);
        if (round % 50 == 0) {
            ct_set_num_threads(1 + (round / 50 + target) % 6);
            ct_empty_cache();
            usleep(2000);
        }
        if (round % 500 == 0) {
            ct_set_poll(cancel);
            assert(ct_parallel(1 << 30, 1 << 30, dawdle, NULL) == CT_CANCELLED);
            ct_set_poll(NULL);
        }
    }
    return NULL;
}

int main(void) {
    pthread_t callers[CALLERS];
    for (intptr_t i = 0; i < CALLERS; i++)
        assert(pthread_create(&callers[i], NULL, call_repeatedly, (void *)i) == 0);
    for (int i = 0; i < CALLERS; i++)
        pthread_join(callers[i], NULL);
    assert(ct_get_memory_stats().in_use == 0);
    printf("%d jobs ran\n", CALLERS * ROUNDS);
}
