// Whether elements share addresses. A write must know before it starts.
#pragma once

#include "core/view.h"

// Whether the byte ranges of two views meet. Views that interleave count as meeting.
bool ct_may_overlap(const ct_view *a, const ct_view *b);
// Whether `input`, broadcast to `out`, is the very same elements in the same places.
bool ct_same_elements(const ct_view *out, const ct_view *input);
// Whether the strides alone show that all elements have their own addresses. They do for any chain of ordinary views.
bool ct_plainly_distinct(const ct_view *view);
// The exact answer to whether two elements share an address.
ct_status ct_overlaps_itself(const ct_view *view, bool *overlaps);
