#include "ops/matmul/staging.h"

#include "core/memory.h"
#include "ops/map/map.h"

static ct_matrix pack_by_cast(const ct_packer *packer, ct_stage *stage, ct_matrix matrix, ct_region part) {
    const bool by_columns = packer->by_columns;
    ct_tile tile = ct_feed_stage(&packer->feed, stage, ct_element_at(matrix, part.row, part.column),
                                 by_columns ? part.columns : part.rows, by_columns ? part.rows : part.columns);
    ct_matrix packed = {tile.data, tile.step, ct_itemsize(packer->feed.computed)};
    return by_columns ? ct_matrix_transposed(packed) : packed;
}

void ct_plan_cast(ct_packer *packer, ct_matrix matrix, ct_dtype stored, ct_dtype computed) {
    const int64_t size = ct_itemsize(stored);
    const bool is_step_shorter = matrix.step && (!matrix.stride || ct_abs(matrix.step) < ct_abs(matrix.stride));
    packer->pack = stored == computed ? NULL : pack_by_cast;
    packer->by_columns = matrix.stride != size && (matrix.step == size || is_step_shorter);
    if (packer->by_columns)
        matrix = ct_matrix_transposed(matrix);
    packer->feed = (ct_feed){CT_CURRENT_TABLE(tiles), stored, computed, matrix.step, matrix.stride};
}

ct_status ct_open_packer(const ct_packer *packer, ct_stage *stage, int64_t rows, int64_t columns) {
    return packer->pack ? ct_stage_open(stage, &packer->feed, rows, columns) : CT_OK;
}

void ct_plan_delivery(ct_delivery *delivery, ct_matrix out, ct_dtype stored, ct_dtype computed, ct_update update) {
    const int op = update == CT_ADD_TO ? ct_common_ops.add : ct_common_ops.sub;
    delivery->feed = (ct_feed){CT_CURRENT_TABLE(tiles), stored, computed, out.step, out.stride};
    delivery->update = update == CT_OVERWRITE ? NULL : ct_find_map_kernel(op, computed);
}

ct_status ct_open_delivery(const ct_delivery *delivery, ct_delivery_buffers *buffers, int64_t rows, int64_t columns) {
    buffers->sums = NULL;
    buffers->bytes = rows * columns * ct_itemsize(delivery->feed.computed);
    CT_TRY(ct_stage_open(&buffers->stage, &delivery->feed, rows, columns));
    return !delivery->update || (buffers->sums = ct_alloc(buffers->bytes)) ? CT_OK : CT_NO_MEMORY;
}

void ct_close_delivery(ct_delivery_buffers *buffers) {
    ct_stage_close(&buffers->stage);
    ct_free(buffers->sums, buffers->bytes);
}

ct_matrix ct_delivery_target(const ct_delivery *delivery, const ct_delivery_buffers *buffers, char *out,
                             int64_t columns) {
    const int64_t size = ct_itemsize(delivery->feed.computed);
    if (delivery->update)
        return (ct_matrix){buffers->sums, columns * size, size};
    ct_tile target = ct_feed_target(&delivery->feed, &buffers->stage, out, columns);
    return (ct_matrix){target.data, target.step, size};
}

void ct_deliver(const ct_delivery *delivery, ct_delivery_buffers *buffers, char *out, int64_t rows, int64_t columns) {
    const ct_feed *feed = &delivery->feed;
    if (delivery->update) {
        ct_tile before = ct_feed_read(feed, &buffers->stage, out, rows, columns);
        ct_tile sums = {buffers->sums, columns * ct_itemsize(feed->computed), false};
        delivery->update(&(ct_map_args){rows, columns, before, {before, sums}});
    }
    ct_feed_write(feed, &buffers->stage, out, rows, columns);
}
