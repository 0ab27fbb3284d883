#pragma once

#include <cstdint>

namespace oarlock {

struct MatmulAttrs {
  int64_t transpose_x;
  int64_t transpose_y;
  // Adds up the products of two equally shaped batches into one matrix, as a weight's gradient
  // does.
  int64_t sum_batch = 0;
};

struct AttentionAttrs {
  double scale;
  int64_t is_causal;
};

}  // namespace oarlock
