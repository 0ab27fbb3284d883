#include "backends/cpu/linalg/matrix.h"

#include <algorithm>

#include "core/check.h"

namespace oarlock::cpu {

int64_t offset_in_batch(const Tensor& x, int64_t index, int item_rank) {
  int64_t offset = 0;
  for (int axis = x.ndim() - item_rank - 1; axis >= 0; --axis) {
    offset += take_coordinate(index, x.shape()[axis]) * x.strides()[axis];
  }
  return offset;
}

std::string name_of_matrix(const Tensor& x, int64_t index) {
  if (x.ndim() == 2) return "the matrix";
  Dims place(x.shape().begin(), x.shape().end() - 2);
  for (int axis = place.size() - 1; axis >= 0; --axis) {
    place[axis] = take_coordinate(index, x.shape()[axis]);
  }
  return fmt::format("the matrix at {} of the batch", place);
}

void for_each_matrix(const Tensor& x, FunctionRef<void(int64_t)> body) {
  if (x.numel() == 0) return;
  const int64_t work = 256 + x.shape(-2) * x.shape(-1) * (4 + x.shape(-2) / 16);
  parallel_for(count_matrices(x), work, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) body(i);
  });
}

}  // namespace oarlock::cpu
