#include "core/target.h"

#include <stdatomic.h>

static struct {
    const char *name;
    const ct_kernels *kernels;
} targets[3];
static int target_count;
static atomic_int default_target;
static _Thread_local int thread_target = CT_DEFAULT_TARGET;

static void add_target(const char *name, const ct_kernels *kernels) {
    targets[target_count].name = name;
    targets[target_count].kernels = kernels;
    default_target = target_count++;
}

__attribute__((constructor)) static void detect_targets(void) {
    extern const ct_kernels ct_kernels_scalar;
#ifdef __x86_64__
    extern const ct_kernels ct_kernels_scalar_fma, ct_kernels_avx2, ct_kernels_avx512;
    __builtin_cpu_init();
    bool has_fma = __builtin_cpu_supports("avx") && __builtin_cpu_supports("fma");
    // Through libm an FMA costs 14 times the instruction, which would make scalar mode slow by accident.
    add_target("scalar", has_fma ? &ct_kernels_scalar_fma : &ct_kernels_scalar);
    if (!has_fma || !__builtin_cpu_supports("avx2"))
        return;
    add_target("avx2", &ct_kernels_avx2);
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("bmi2"))
        add_target("avx512", &ct_kernels_avx512);
#elif defined(__aarch64__)
    extern const ct_kernels ct_kernels_neon; // part of the architecture
    add_target("scalar", &ct_kernels_scalar);
    add_target("neon", &ct_kernels_neon);
#else
    add_target("scalar", &ct_kernels_scalar);
#endif
}

int ct_target_count(void) { return target_count; }
const char *ct_target_name(int target) { return targets[target].name; }
void ct_set_default_target(int target) { default_target = target; }
int ct_thread_target(void) { return thread_target; }
void ct_set_thread_target(int target) { thread_target = target; }
int ct_current_target(void) { return thread_target == CT_DEFAULT_TARGET ? default_target : thread_target; }
const ct_kernels *ct_current_kernels(void) { return targets[ct_current_target()].kernels; }
