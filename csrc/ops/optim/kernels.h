// An optimizer's step for one parameter, in one pass over it, its gradient and its state.
#pragma once

#include "core/dispatch.h"

typedef enum { CT_SGD, CT_ADAM, CT_OPTIM_RULE_COUNT } ct_optim_rule;

// The operands, in order. Those that a rule has no use for are NULL, and come last.
enum { CT_PARAMETER, CT_GRADIENT, CT_MOMENTUM, CT_SQUARES, CT_MAX_SQUARES, CT_OPTIM_OPERANDS };

typedef struct {
    ct_optim_rule rule;
    bool maximize, nesterov, decoupled; // decoupled weight decay shrinks the parameter, and skips the gradient
    double lr, weight_decay;
    double momentum, dampening; // the average is momentum * average + (1 - dampening) * gradient
    double beta2, eps;
    double correction1, correction2; // of Adam's two averages, which start from zero
} ct_optim_options;

typedef struct {
    void (*step[CT_OPTIM_RULE_COUNT])(const ct_optim_options *, char *const operands[], int64_t count);
} ct_optim_kernels;

typedef struct {
    const ct_optim_kernels *optim[CT_DTYPE_COUNT];
} ct_optim_table;

extern const ct_optim_table ct_optim_tables[CT_ISA_COUNT];
