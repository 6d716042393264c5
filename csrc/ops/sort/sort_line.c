// A radix sort from the leading bits, which ends in sorting networks and skips the buckets that hold no wanted rank.
// If only the first few ranks are wanted, a threshold drops most of the line beforehand. See Note [Sort keys].
#include "ops/sort/sort_line.h"

#include <string.h>

#include "core/convert.h"
#include "core/memory.h"
#include "core/pool.h"

enum {
    MIN_BIN_BITS = 8,
    MAX_BIN_BITS = 12,
    SMALL_BUCKET = 512,  // entries; bins are pooled up to this size at least
    FAN_OUT = 128,       // about this many buckets keep the streams of writes in cache
    PART = 1 << 15,      // entries; the least that is worth a thread
    LONG_PART = 1 << 23, // entries; the most between two looks at the cancel flag
    FILTERED_SHARE = 8,  // a threshold pays if at most one rank in this many is wanted
    STAGGER = 17 * 64,   // bytes between the arrays, so that they do not share cache sets
    PASS_COST = 4,       // of one entry, in ct_parallel's units
    SORT_COST = 32,
};

// Some entries to sort. Only ranks [first, last) must come out right; these may reach beyond the run.
typedef struct {
    const ct_sorter *sorter;
    ct_entries from, spare;
    bool ends_in_spare;
    int64_t count, first, last;
} run;

static ct_status sort_run(const run *r);

static ct_entries skip(const ct_sorter *sorter, ct_entries entries, int64_t count) {
    return (ct_entries){entries.keys + count * sorter->itemsize, entries.positions + count * sorter->itemsize};
}

static void move_entries(const ct_sorter *sorter, ct_entries to, ct_entries from, int64_t count) {
    if (to.keys == from.keys)
        return;
    memmove(to.keys, from.keys, (size_t)(count * sorter->itemsize));
    memmove(to.positions, from.positions, (size_t)(count * sorter->itemsize));
}

static ct_entries destination(const run *r) { return r->ends_in_spare ? r->spare : r->from; }

// Delivers the wanted ranks of a run that lies sorted in `sorted`.
static void deliver(const run *r, ct_entries sorted) {
    int64_t first = ct_max(r->first, 0), count = ct_min(r->last, r->count) - first;
    move_entries(r->sorter, skip(r->sorter, destination(r), first), skip(r->sorter, sorted, first), count);
}

// Where part `index` starts, if `count` items are cut into `parts`. The last takes the remainder.
static int64_t part_start(int64_t count, int64_t parts, int64_t index) {
    return index == parts ? count : index == 0 ? 0 : count / parts * index;
}

// Distribution into buckets

typedef struct {
    const run *run;
    ct_bins bins;
    int64_t bin_count, parts, bucket_count;
    int64_t *tallies; // for each part: the size of each bin, and later where its next entry of each bucket goes
    int64_t *starts;  // of each bucket, and the end of the last
    uint16_t *bucket_of;
} split;

static ct_status tally_parts(const void *shared, int64_t begin, int64_t end) {
    const split *s = shared;
    const run *r = s->run;
    for (int64_t part = begin; part < end; part++) {
        int64_t start = part_start(r->count, s->parts, part), stop = part_start(r->count, s->parts, part + 1);
        int64_t *tally = memset(s->tallies + part * s->bin_count, 0, (size_t)s->bin_count * sizeof *tally);
        r->sorter->kernels->add_to_bins(tally, skip(r->sorter, r->from, start), stop - start, s->bins);
    }
    return CT_OK;
}

// Pools neighbouring bins into buckets of up to `limit` entries, which evens out a skewed distribution.
static void plan_buckets(split *s, int64_t limit) {
    int64_t bucket = 0, placed = 0;
    s->starts[0] = 0;
    for (int64_t bin = 0; bin < s->bin_count; bin++) {
        int64_t size = 0;
        for (int64_t part = 0; part < s->parts; part++)
            size += s->tallies[part * s->bin_count + bin];
        if (size > 0 && placed > s->starts[bucket] && placed + size - s->starts[bucket] > limit)
            s->starts[++bucket] = placed;
        s->bucket_of[bin] = (uint16_t)bucket;
        placed += size;
        // The tallies of the buckets overwrite those of bins that have been read.
        for (int64_t part = 0; part < s->parts && size > 0 && bucket != bin; part++) {
            int64_t *tally = s->tallies + part * s->bin_count;
            tally[bucket] += tally[bin];
            tally[bin] = 0;
        }
    }
    s->bucket_count = bucket + 1;
    s->starts[s->bucket_count] = placed;
    for (bucket = 0, placed = 0; bucket < s->bucket_count; bucket++) {
        for (int64_t part = 0; part < s->parts; part++) {
            int64_t *tally = &s->tallies[part * s->bin_count + bucket], size = *tally;
            *tally = placed;
            placed += size;
        }
    }
}

static ct_status distribute_parts(const void *shared, int64_t begin, int64_t end) {
    const split *s = shared;
    const run *r = s->run;
    for (int64_t part = begin; part < end; part++) {
        int64_t start = part_start(r->count, s->parts, part), stop = part_start(r->count, s->parts, part + 1);
        r->sorter->kernels->distribute(r->spare, skip(r->sorter, r->from, start), stop - start, s->bins, s->bucket_of,
                                       s->tallies + part * s->bin_count);
    }
    return CT_OK;
}

static ct_status sort_buckets(const void *shared, int64_t begin, int64_t end) {
    const split *s = shared;
    const run *r = s->run;
    for (int64_t bucket = begin; bucket < end; bucket++) {
        int64_t start = s->starts[bucket], stop = s->starts[bucket + 1];
        if (start < r->last && stop > r->first)
            CT_TRY(sort_run(&(run){r->sorter, skip(r->sorter, r->spare, start), skip(r->sorter, r->from, start),
                                   !r->ends_in_spare, stop - start, r->first - start, r->last - start}));
    }
    return CT_OK;
}

static ct_status split_and_sort(split *s) {
    const run *r = s->run;
    bool is_last_digit = s->bins.shift == 0;
    CT_TRY(ct_parallel(s->parts, r->count / s->parts * PASS_COST, tally_parts, s));
    plan_buckets(s, is_last_digit ? 0 : ct_max(SMALL_BUCKET, r->count / FAN_OUT));
    CT_TRY(ct_parallel(s->parts, r->count / s->parts * PASS_COST, distribute_parts, s));
    if (!is_last_digit)
        return ct_parallel(s->bucket_count, r->count / s->bucket_count * SORT_COST, sort_buckets, s);
    deliver(r, r->spare);
    return CT_OK;
}

// The recursion is shallow: a bucket is small, or FAN_OUT times smaller, or one bin of a narrower span.
static ct_status sort_run(const run *r) {
    if (r->count <= CT_FEW_ENTRIES) {
        r->sorter->kernels->sort_few(destination(r), r->from, r->count);
        return CT_OK;
    }
    split s = {r, .parts = ct_max(ct_ceil_div(r->count, LONG_PART), ct_min(r->count / PART, ct_num_threads()))};
    uint64_t span = r->sorter->kernels->span(r->from, r->count, &s.bins.low);
    if (span == 0) {
        deliver(r, r->from);
        return CT_OK;
    }
    int64_t bin_bits = ct_max(MIN_BIN_BITS, ct_min(MAX_BIN_BITS, ct_bit_length((uint64_t)r->count) - 4));
    s.bins.shift = (int)ct_max(0, ct_bit_length(span) - bin_bits);
    s.bin_count = (int64_t)(span >> s.bins.shift) + 1;
    int64_t bytes = (((s.parts + 2) << bin_bits) + 1) * (int64_t)sizeof(int64_t);
    if (!(s.tallies = ct_alloc(bytes)))
        return CT_NO_MEMORY;
    s.starts = s.tallies + s.parts * s.bin_count;
    s.bucket_of = (uint16_t *)(s.starts + s.bin_count + 1);
    ct_status status = split_and_sort(&s);
    ct_free(s.tallies, bytes);
    return status;
}

// From elements to entries and back

typedef struct {
    const ct_sorter *sorter;
    const ct_sort_line *line;
    int64_t first, last, parts;
    char *values;
    int64_t *positions;
} request;

static ct_status encode_range(const void *shared, int64_t begin, int64_t end) {
    const request *q = shared;
    q->sorter->kernels->encode(skip(q->sorter, q->sorter->entries, begin), q->line, begin, end);
    return CT_OK;
}

static ct_status decode_range(const void *shared, int64_t begin, int64_t end) {
    const request *q = shared;
    q->sorter->kernels->decode(q->values ? q->values + begin * q->sorter->itemsize : NULL, q->positions + begin,
                               skip(q->sorter, q->sorter->entries, q->first + begin), end - begin, q->line);
    return CT_OK;
}

// Where a filtered part leaves the number of its entries.
static int64_t *kept_by(const request *q, int64_t part) {
    return (int64_t *)q->sorter->spare.keys + part_start(q->sorter->length, q->parts, part) * q->sorter->itemsize / 8 +
           1;
}

// Among the least keys of 2k groups, the kth bounds the kth of the whole part. About 1.4k keys are within that bound.
static ct_status filter_parts(const void *shared, int64_t begin, int64_t end) {
    const request *q = shared;
    const ct_sorter *sorter = q->sorter;
    int64_t groups = (2 * q->last + CT_GROUP_UNIT - 1) & -CT_GROUP_UNIT;
    for (int64_t part = begin; part < end; part++) {
        int64_t start = part_start(sorter->length, q->parts, part);
        int64_t stop = part_start(sorter->length, q->parts, part + 1);
        ct_entries own = skip(sorter, sorter->entries, start);
        sorter->kernels->least_of_groups(own, q->line, start, stop, groups);
        CT_TRY(sort_run(&(run){sorter, own, skip(sorter, sorter->spare, start), false, groups, q->last - 1, q->last}));
        int64_t limit = ct_load_int(skip(sorter, own, q->last - 1).keys, sorter->itemsize == 4 ? CT_I32 : CT_I64);
        *kept_by(q, part) = sorter->kernels->encode_up_to(own, q->line, start, stop, limit);
    }
    return CT_OK;
}

// Encodes some of the elements, among them those of the wanted ranks.
static ct_status filter(request *q, int64_t *count) {
    const ct_sorter *sorter = q->sorter;
    // A part should stay in cache for its second pass, but each keeps k entries or more.
    q->parts = sorter->length < 2 * PART ? 1 : ct_max(1, sorter->length / ct_max(PART, 64 * q->last));
    CT_TRY(q->parts == 1 ? filter_parts(q, 0, 1) : ct_parallel(q->parts, sorter->length / q->parts, filter_parts, q));
    *count = 0;
    for (int64_t part = 0; part < q->parts; *count += *kept_by(q, part++))
        move_entries(sorter, skip(sorter, sorter->entries, *count),
                     skip(sorter, sorter->entries, part_start(sorter->length, q->parts, part)), *kept_by(q, part));
    return CT_OK;
}

// Short lines are many, and cannot afford to ask the pool.
CT_INLINE ct_status pass_over(int64_t count, ct_task task, const request *q) {
    return count < PART ? task(q, 0, count) : ct_parallel(count, PASS_COST, task, q);
}

ct_status ct_sort_ranks(const ct_sorter *sorter, const ct_sort_line *line, int64_t first, int64_t count, char *values,
                        int64_t *positions) {
    request q = {sorter, line, first, first + count, 1, values, positions};
    run all = {sorter, sorter->entries, sorter->spare, false, sorter->length, q.first, q.last};
    bool filters = sorter->length >= 4 * CT_GROUP_UNIT && q.last <= sorter->length / FILTERED_SHARE;
    CT_TRY(filters ? filter(&q, &all.count) : pass_over(sorter->length, encode_range, &q));
    CT_TRY(sort_run(&all));
    return pass_over(count, decode_range, &q);
}

static int64_t array_bytes(const ct_sorter *sorter) {
    return ct_round_up(sorter->length * sorter->itemsize, CT_CACHE_LINE) + STAGGER;
}

ct_status ct_sorter_open(ct_sorter *sorter, ct_dtype keys, int64_t length) {
    *sorter = (ct_sorter){CT_CURRENT_TABLE(sort)->order[keys], length, ct_itemsize(keys)};
    int64_t bytes = array_bytes(sorter);
    char *block = ct_alloc(4 * bytes);
    if (!block)
        return CT_NO_MEMORY;
    sorter->entries = (ct_entries){block, block + bytes};
    sorter->spare = (ct_entries){block + 2 * bytes, block + 3 * bytes};
    return CT_OK;
}

void ct_sorter_close(ct_sorter *sorter) { ct_free(sorter->entries.keys, 4 * array_bytes(sorter)); }
