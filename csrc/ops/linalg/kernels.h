// The kernels of linear algebra. Matrices are row-major, and most kernels work in place.
//
// Note [Factorisation order]: the algorithm follows from a matrix's size alone. Small matrices go one to a lane, and
// lanes never mix. Larger ones are cut at fixed places and updated by ct_matmul, or a row at a time by FMAs. A dot
// product is dealt to as many chains as fill a cache line, which are then folded by halving. So neither the target, nor
// the threads, nor the rest of the batch changes a bit.
#pragma once

#include "core/dispatch.h"

// X(name, file, signature). A signature has a letter for each dim of each operand. `#` marks int32, and the other
// operands are all float32 or all float64. With CT_COMPLEX those have a last dim for the two parts, unless `~` marks
// them as real. Each kernel's comment says what its operands hold.
#define CT_LINALG_OPS(X) \
    X(cholesky, elimination, "nn,#") \
    X(lu, elimination, "mn,#k,#") \
    X(swap_rows, elimination, "mn,#k") \
    X(solve_triangular, elimination, "mn,mm") \
    X(lu_solve, elimination, "mn,mm,#m") \
    X(determinant, elimination, ",nn,#n") \
    X(cofactors, elimination, "nn,nn,#n") \
    X(qr, orthogonal, "nm,rm") \
    X(eigh, orthogonal, "nn,~n,rn,#") \
    X(svd, orthogonal, "nm,~n,rm,kn,#") \
    X(exponential, matrix_exp, "nn") \
    X(distances, distances, "mn,mk,kn") \
    X(weighted_differences, distances, "mk,mk,nk,mn")

enum { CT_LINALG_OPERANDS = 5, CT_LINALG_GROUP = 16 };
enum { CT_UPPER = 1, CT_UNIT_DIAGONAL = 2, CT_TRANSPOSED = 4 };           // the options of solve_triangular
enum { CT_DIFFERING, CT_MANHATTAN, CT_EUCLIDEAN, CT_LARGEST_DIFFERENCE }; // those of distances

// The driver serves these. The first is for an op whose last operand is `info`; the second for those of `elimination`
// and `orthogonal`.
enum { CT_CHECK_INFO = 256, CT_COMPLEX = 512 };

// Up to CT_LINALG_GROUP members of a batch.
typedef struct {
    int64_t m, n, k, r;
    int options, count;
    int parts; // elements to a number: 2 if it is complex
    void *data[CT_LINALG_OPERANDS][CT_LINALG_GROUP];
} ct_matrix_group;

typedef ct_status (*ct_linalg_kernel)(const ct_matrix_group *);

typedef struct {
    ct_linalg_kernel cholesky, lu, swap_rows, solve_triangular, lu_solve, determinant, cofactors;
} ct_elimination_kernels, ct_complex_elimination_kernels;

typedef struct {
    ct_linalg_kernel qr, eigh, svd;
} ct_orthogonal_kernels;

typedef struct {
    ct_linalg_kernel exponential;
} ct_matrix_exp_kernels;

typedef struct {
    ct_linalg_kernel distances, weighted_differences;
} ct_distances_kernels;

typedef struct {
    const ct_elimination_kernels *elimination[CT_DTYPE_COUNT], *complex_elimination[CT_DTYPE_COUNT];
    const ct_orthogonal_kernels *orthogonal[CT_DTYPE_COUNT];
    const ct_matrix_exp_kernels *matrix_exp[CT_DTYPE_COUNT];
    const ct_distances_kernels *distances[CT_DTYPE_COUNT];
} ct_linalg_table;

extern const ct_linalg_table ct_linalg_tables[CT_ISA_COUNT];

// A part of a matrix. Its strides are in elements.
typedef struct {
    void *data;
    int64_t step, stride;
    bool is_transposed; // a complex matrix then counts as conjugated too
} ct_block;

// out = a @ b, or out -= a @ b, for `a` of rows x depth. The kernels' way to ct_matmul.
ct_status ct_block_product(ct_dtype dtype, bool subtracts, ct_block out, ct_block a, ct_block b, int64_t rows,
                           int64_t columns, int64_t depth);
