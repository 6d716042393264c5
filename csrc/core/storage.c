#include "core/storage.h"

#include "core/memory.h"

// Small data follows its header in one block, which halves the allocator's share of a small op.
enum { HEADER = CT_CACHE_LINE, INLINE_LIMIT = 4096 - HEADER };
_Static_assert(sizeof(ct_storage) <= HEADER, "inline data must stay aligned");

ct_storage *ct_storage_new(int64_t bytes) {
    bool is_inline = bytes <= INLINE_LIMIT;
    ct_storage *storage = is_inline && HEADER + bytes > CT_TINY ? ct_alloc(HEADER + bytes) : ct_alloc_tiny();
    if (!storage)
        return NULL;
    *storage =
        (ct_storage){.data = is_inline ? (char *)storage + HEADER : ct_alloc(bytes), .bytes = bytes, .references = 1};
    if (storage->data)
        return storage;
    ct_free_tiny(storage);
    return NULL;
}

ct_storage *ct_storage_wrap(char *data, int64_t bytes, bool read_only, void *owner, void (*release_owner)(void *)) {
    ct_storage *storage = ct_alloc_tiny();
    if (storage)
        *storage = (ct_storage){data, bytes, .references = 1, .read_only = read_only, owner, release_owner};
    return storage;
}

static void release_original(void *storage) { ct_storage_release(storage); }

ct_storage *ct_storage_twin(ct_storage *storage) {
    ct_storage *original = storage->release_owner == release_original ? storage->owner : storage; // so no chains form
    ct_storage *twin = ct_storage_wrap(storage->data, storage->bytes, storage->read_only, original, release_original);
    if (twin)
        ct_storage_retain(original);
    return twin;
}

void ct_storage_release(ct_storage *storage) {
    if (!storage || --storage->references > 0)
        return;
    int64_t block = HEADER;
    if (storage->release_owner)
        storage->release_owner(storage->owner);
    else if (storage->bytes <= INLINE_LIMIT)
        block += storage->bytes;
    else
        ct_free(storage->data, storage->bytes);
    if (block <= CT_TINY)
        ct_free_tiny(storage);
    else
        ct_free(storage, block);
}
