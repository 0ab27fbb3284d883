#pragma once

#include <cstdint>

#include "op/op.h"

namespace oarlock {

struct MatmulAttrs {
  int64_t transpose_x;
  int64_t transpose_y;
  // Adds up the products of two equally shaped batches into one matrix, as a weight's gradient
  // does.
  int64_t sum_batch = 0;
};

// linear has a bias instead of attributes.
inline MatmulAttrs product_attrs(Attrs attrs) {
  return attrs.size() == 0 ? MatmulAttrs{} : attrs.as<MatmulAttrs>();
}

struct AttentionAttrs {
  double scale;
  int64_t is_causal;
};

}  // namespace oarlock
