// Scaled dot-product attention and its gradients, in memory that is linear in the lengths.
//
// Note [Attention dropout]: a weight is kept if its word of the random stream, as a float32 uniform value, is at least
// the probability. The words are those of one draw of shape (..., L, S). Causal attention makes a draw for each 64
// queries, of shape (..., those queries, the keys that the last of them sees).
#pragma once

#include "core/view.h"
#include "ops/random/kernels.h"

// The operands, in order. Each is a batch of matrices, and its batch dims are aligned with the last ones of the result.
// A batch dim of an input may be any divisor of the result's: each of its matrices then serves a run of results.
enum {
    CT_QUERIES,    // (L, E)
    CT_KEYS,       // (S, E)
    CT_VALUES,     // (S, V)
    CT_SCORE_MASK, // optional; bool or floating, and broadcasts to (L, S)
    CT_KEPT,       // optional; likewise, and replaces the random stream
    CT_ATTENDED, // (L, V). From here on they have the full batch and, but for the output's gradient, the compute dtype.
    CT_SCORE_STATS, // (L, 2): the largest score, and the sum of the weights relative to it
    // Only in the backward pass. The four results are contiguous.
    CT_ATTENDED_GRAD,
    CT_QUERY_GRAD,
    CT_KEY_GRAD,
    CT_VALUE_GRAD,
    CT_MASK_GRAD, // optional
    CT_ATTENTION_OPERANDS,
};

typedef struct {
    const ct_view *operands[CT_ATTENTION_OPERANDS];
    double scale, dropout;
    bool is_causal;
    ct_stream stream; // where dropout's draws start
} ct_attention_call;

// Both return CT_UNSUPPORTED for operands that do not fit together.
ct_status ct_attend(const ct_attention_call *call);
ct_status ct_attend_backward(const ct_attention_call *call);
