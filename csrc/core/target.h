// Which build of the kernels runs: the targets that this CPU has, the process default and a per-thread override.
#pragma once

#include "core/dispatch.h"

enum { CT_SCALAR_TARGET = 0, CT_DEFAULT_TARGET = -1 };

// Targets are numbered from scalar up to the best, which starts as the default.
int ct_target_count(void);
const char *ct_target_name(int target);

void ct_set_default_target(int target);
// The calling thread's override, or CT_DEFAULT_TARGET for none.
int ct_thread_target(void);
void ct_set_thread_target(int target);

int ct_current_target(void);
