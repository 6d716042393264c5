#include "core/target.h"

#include <stdatomic.h>

static struct {
    const char *name;
    ct_isa isa;
} targets[3];
static int target_count;
static atomic_int default_target;
static _Thread_local int thread_target = CT_DEFAULT_TARGET;

#define ISA_BIT(isa, unused) | 1 << CT_ISA_##isa
static bool is_built(ct_isa isa) { return (0 CT_BUILT_ISAS(ISA_BIT, 0)) >> isa & 1; }

static void add_target(const char *name, ct_isa isa) {
    if (!is_built(isa))
        return;
    targets[target_count].name = name;
    targets[target_count].isa = isa;
    default_target = target_count++;
}

__attribute__((constructor)) static void detect_targets(void) {
#ifdef __x86_64__
    __builtin_cpu_init();
    bool has_fma = __builtin_cpu_supports("avx") && __builtin_cpu_supports("fma");
    // Through libm an FMA costs 14 times the instruction, which would make scalar mode slow by accident.
    add_target("scalar", has_fma && is_built(CT_ISA_scalar_fma) ? CT_ISA_scalar_fma : CT_ISA_scalar);
    if (!has_fma || !__builtin_cpu_supports("avx2"))
        return;
    add_target("avx2", CT_ISA_avx2);
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("bmi2"))
        add_target("avx512", CT_ISA_avx512);
#else
    add_target("scalar", CT_ISA_scalar);
    add_target("neon", CT_ISA_neon); // every CPU that it is built for has it
#endif
}

int ct_target_count(void) { return target_count; }
const char *ct_target_name(int target) { return targets[target].name; }
void ct_set_default_target(int target) { default_target = target; }
int ct_thread_target(void) { return thread_target; }
void ct_set_thread_target(int target) { thread_target = target; }
int ct_current_target(void) { return thread_target == CT_DEFAULT_TARGET ? default_target : thread_target; }
ct_isa ct_current_isa(void) { return targets[ct_current_target()].isa; }
