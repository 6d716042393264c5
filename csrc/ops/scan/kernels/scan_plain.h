// The scans that are a line of C for each element. The compiler vectorises their column kernels.
#pragma once

#include "ops/scan/kernels/scan_walk.h"

#if ELEM_IS_FLOAT
#define LEAST (-__builtin_inf())
#define GREATEST __builtin_inf()
#define IS_NAN(x) ((x) != (x))
#else
#define LEAST INT64_MIN
#define GREATEST INT64_MAX
#define IS_NAN(x) false
#endif

// One line's state, or arrays of them.
typedef struct {
    wide *total;
    elem *best;
    int64_t *position;
} plain_state;

CT_INLINE bool is_extreme(ct_scan_op op) { return op == CT_CUMMAX || op == CT_CUMMIN; }

CT_INLINE plain_state plain_carry(const ct_scan_args *args, int64_t line) {
    int64_t (*plane)[CT_SCAN_LINES] = args->carry->plane;
    return (plain_state){(wide *)plane[0] + line, (elem *)plane[0] + line, plane[1] + line};
}

CT_INLINE void plain_start(ct_scan_op op, plain_state state) {
    if (is_extreme(op)) {
        *state.best = op == CT_CUMMAX ? LEAST : GREATEST;
        *state.position = 0;
    } else {
        *state.total = op == CT_CUMPROD || op == CT_TIMES_PREFIX;
    }
}

// A product that has overflowed must not spoil one that holds a zero.
CT_INLINE wide absorbing_product(wide a, wide b) {
    wide product = a * b;
    return __builtin_expect(IS_NAN(product), false) && (a == 0) | (b == 0) ? 0 : product;
}

// Scans the element in this row and column of the tiles, which is at `position` in its line.
CT_INLINE void plain_step(ct_scan_op op, const ct_scan_args *args, plain_state state, int64_t row, int64_t column,
                          int64_t position) {
    elem *out = tile_row(args, CT_SCAN_OUT, row) + column;
    if (op == CT_REPEAT_LEADERS || op == CT_SUM_TO_LEADERS) {
        bool leads = ((const int64_t *)tile_row(args, CT_SCAN_A, row))[column] == position;
        wide b = tile_row(args, CT_SCAN_B, row)[column], total = *state.total, sum = total + b;
        *out = (elem)(op == CT_REPEAT_LEADERS ? (leads ? b : total) : (leads ? sum : 0));
        *state.total = op == CT_REPEAT_LEADERS ? (leads ? b : total) : (leads ? 0 : sum);
        return;
    }
    elem a = tile_row(args, CT_SCAN_A, row)[column];
    if (is_extreme(op)) {
        elem best = *state.best;
        int64_t best_position = *state.position;
        bool wins = (op == CT_CUMMAX ? a >= best : a <= best) | IS_NAN(a);
        *out = *state.best = wins ? a : best;
        ((int64_t *)tile_row(args, CT_SCAN_SECOND_OUT, row))[column] = *state.position =
            wins ? position : best_position;
        return;
    }
    wide total = *state.total;
    if (op == CT_CUMSUM || op == CT_CUMPROD) {
        *out = (elem)(*state.total = op == CT_CUMSUM ? total + a : total * a);
        return;
    }
    elem b = tile_row(args, CT_SCAN_B, row)[column];
    if (op == CT_TIMES_PREFIX) {
        *out = (elem)absorbing_product(total, b);
        *state.total = absorbing_product(total, a);
    } else if (op == CT_RECUR_INCLUSIVE) {
        *out = (elem)(total + b);
        *state.total = absorbing_product(total + b, a);
    } else {
        *out = (elem)total;
        *state.total = absorbing_product(total, a) + b;
    }
}

CT_INLINE void plain_copy(ct_scan_op op, plain_state to, plain_state from) {
    if (is_extreme(op)) {
        *to.best = *from.best;
        *to.position = *from.position;
    } else {
        *to.total = *from.total;
    }
}

CT_INLINE void plain_rows(ct_scan_op op, const ct_scan_args *args) {
    const int64_t direction = args->reverse ? -1 : 1, end = place(args, args->length);
    for (int64_t row = 0; row < args->count; row++) {
        const plain_state state = {&(wide){0}, &(elem){0}, &(int64_t){0}}; // in registers
        if (args->fresh)
            plain_start(op, state);
        else
            plain_copy(op, state, plain_carry(args, row));
        UNROLLED_4
        for (int64_t at = place(args, 0); at != end; at += direction)
            plain_step(op, args, state, row, at, args->first + at);
        plain_copy(op, plain_carry(args, row), state);
    }
}

CT_INLINE void plain_columns(ct_scan_op op, const ct_scan_args *args) {
    if (args->fresh)
        for (int64_t line = 0; line < args->count; line++)
            plain_start(op, plain_carry(args, line));
    for (int64_t done = 0; done < args->length; done++) {
        const int64_t row = place(args, done);
        INDEPENDENT
        for (int64_t line = 0; line < args->count; line++)
            plain_step(op, args, plain_carry(args, line), row, line, args->first + row);
    }
}
