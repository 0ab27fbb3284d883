#include "io/chunks.h"

#include <algorithm>

#include "core/check.h"
#include "core/tensor_impl.h"
#include "dispatch/host_read.h"

namespace oarlock {
namespace {

constexpr int64_t kChunkBytes = 4 << 20;

// The largest view of `x` that starts at element `begin` and holds at most `most` consecutive
// elements: a range of one axis, with all of each later axis.
Tensor block_at(const Tensor& x, int64_t begin, int64_t most) {
  Geometry block = geometry_of(x);
  int64_t count = 1;
  bool is_whole = true;  // Whether the block has all of the later axes.
  for (int axis = x.ndim() - 1; axis >= 0; --axis) {
    const int64_t length = x.shape()[axis];
    const int64_t position = take_coordinate(begin, length);
    block.offset += position * block.strides[axis];
    block.shape[axis] = is_whole ? std::min(length - position, most / count) : 1;
    count *= block.shape[axis];
    is_whole = is_whole && block.shape[axis] == length;
  }
  return make_alias(x, block);
}

}  // namespace

Tensor read_chunk(const Tensor& x, int64_t begin, int64_t end) {
  check(0 <= begin && begin < end && end <= x.numel(), "",
        "a tensor of shape {} has no elements {} to {}", x.shape(), begin, end);
  refuse_read_in_capture(x, "save");
  const int64_t most = std::min(end - begin, kChunkBytes / item_size(x.dtype()));
  return readable(block_at(x, begin, most), x.dtype());
}

}  // namespace oarlock
