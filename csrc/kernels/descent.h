// An optimizer's step for one parameter, in one pass over it, its gradient and its state.
#pragma once

#include "kernels/kernels.h"

typedef enum { CT_SGD, CT_ADAM, CT_DESCENT_COUNT } ct_descent_rule;

// The operands, in order. Those that a rule has no use for are NULL, and come last.
enum { CT_PARAMETER, CT_GRADIENT, CT_MOMENTUM, CT_SQUARES, CT_MAX_SQUARES, CT_DESCENT_OPERANDS };

typedef struct {
    ct_descent_rule rule;
    bool maximize, nesterov, decoupled; // decoupled weight decay shrinks the parameter, and skips the gradient
    double lr, weight_decay;
    double momentum, dampening; // the average is momentum * average + (1 - dampening) * gradient
    double beta2, eps;
    double correction1, correction2; // of Adam's two averages, which start from zero
} ct_descent;

struct ct_descent_kernels {
    void (*step[CT_DESCENT_COUNT])(const ct_descent *, char *const operands[], int64_t count);
};
