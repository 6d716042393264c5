// Runs every kernel through its driver, and prints "target family digest" for each target that is named on the
// command line and that the CPU has. .ci/ports compares the digests between targets and compilers.
// digests/ has each family's calls.
#include "core/pool.h"
#include "core/target.h"
#include "digests/attention.h"
#include "digests/conv.h"
#include "digests/fft.h"
#include "digests/fused.h"
#include "digests/index.h"
#include "digests/layers.h"
#include "digests/linalg.h"
#include "digests/lines.h"
#include "digests/map.h"
#include "digests/matmul.h"
#include "digests/optim.h"
#include "digests/random.h"
#include "digests/reduce.h"
#include "digests/scan.h"
#include "digests/sort.h"
#include "digests/stream.h"

enum {
    FLOATS = 1 << CT_F32 | 1 << CT_F64,
    NUMBERS = FLOATS | 1 << CT_U8 | 1 << CT_I32 | 1 << CT_I64,
    ANY = (1 << CT_DTYPE_COUNT) - 1,
    REAL = ANY & ~(1 << CT_C64 | 1 << CT_C128),
};

static const struct {
    const char *name;
    void (*run)(problem);
    unsigned dtypes;
    int64_t most_elements;
} FAMILIES[] = {
    {"map", maps, NUMBERS, 1200},
    {"copy", copies, ANY, 9000},
    {"pattern", patterns, ANY, 9000},
    {"join", joins, ANY, 9000},
    {"sequence", sequences, REAL, 1200},
    {"reduce", reductions, NUMBERS, 50000},
    {"scan", scans, FLOATS | 1 << CT_I32, 5000},
    {"lines", lines, FLOATS, 9000},
    {"matmul", matmuls, FLOATS | 1 << CT_F16 | 1 << CT_BF16 | 1 << CT_I32, 50000},
    {"int8", int8_layers, 1 << CT_F32, 9000},
    {"attention", attentions, FLOATS, 9000},
    {"layers", layers, FLOATS, 1200},
    {"conv", convolutions, FLOATS, 4000},
    {"sort", sorts, NUMBERS, 50000},
    {"index", transfers, NUMBERS | 1 << CT_F16, 9000},
    {"mask", masks, NUMBERS, 9000},
    {"fused", fusions, FLOATS, 9000},
    {"random", draws, FLOATS, 1200},
    {"linalg", factorisations, FLOATS, 4000},
    {"fft", fouriers, FLOATS, 50000},
    {"optim", optim_steps, FLOATS, 1200},
};

// Around the lengths of vectors, panels, short runs, blocks, chains and chunks.
static const int64_t SHAPES[][2] = {
    {1, 1},    {3, 2},    {2, 7},    {67, 3},   {35, 4},   {5, 15},   {33, 8},   {18, 16},   {9, 17},    {17, 31},
    {16, 32},  {7, 33},   {13, 48},  {6, 63},   {4, 64},   {11, 65},  {3, 129},  {2, 515},   {131, 9},   {37, 100},
    {32, 256}, {261, 19}, {2, 2115}, {2051, 2}, {70, 290}, {300, 70}, {4200, 5}, {1, 40001}, {1030, 47},
};

static void run_family(int f) {
    for (ct_dtype dtype = 0; dtype < CT_DTYPE_COUNT; dtype++) {
        for (int s = 0; s < COUNT(SHAPES) && FAMILIES[f].dtypes >> dtype & 1; s++) {
            // A small shape takes every layout. A large one takes the two dense ones.
            const int64_t elements = SHAPES[s][0] * SHAPES[s][1];
            for (layout how = 0; elements <= FAMILIES[f].most_elements && how < (elements < 1200 ? LAYOUT_COUNT : 2);
                 how++) {
                const values kind = (s + how) % 3 == 2 ? EXTREME : (s + how) % 6 == 1 ? NEAR_ONE : ORDINARY;
                FAMILIES[f].run((problem){dtype, SHAPES[s][0], SHAPES[s][1], how, kind});
                free_samples();
            }
        }
    }
}

static void run_target(const char *name) {
    for (int f = 0; f <= COUNT(FAMILIES); f++) {
        random_state = digest = 0;
        f < COUNT(FAMILIES) ? run_family(f) : streams();
        printf("%s %s %016llx\n", name, f < COUNT(FAMILIES) ? FAMILIES[f].name : "stream", (unsigned long long)digest);
        fflush(stdout);
    }
}

int main(int count, char **arguments) {
    for (int i = 1; i < count; i++) {
        for (int target = 0; target < ct_target_count(); target++) {
            if (strcmp(arguments[i], ct_target_name(target)) == 0) {
                ct_set_default_target(target);
                ct_set_num_threads(target == CT_SCALAR_TARGET ? 1 : 2);
                run_target(arguments[i]);
            }
        }
    }
}
