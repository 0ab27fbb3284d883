// The coordinates of a mask's true elements. Blocks are counted first, so threads can share them.
#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "core/parallel.h"
#include "op/kernel.h"

namespace oarlock::cpu {
namespace {

constexpr int64_t kBlock = 4096;

// Writes the coordinates of the elements `first + offset`, for ascending offsets.
void write_coordinates(const Shape& shape, int64_t first, std::span<const uint16_t> offsets,
                       int64_t* out) {
  const int last = shape.size() - 1;
  const int64_t width = shape[last];
  if (last == 0) {
    for (const uint16_t offset : offsets) *out++ = first + offset;
    return;
  }
  std::array<int64_t, kMaxRank> row;
  int64_t row_start = -width;
  for (const uint16_t offset : offsets) {
    if (const int64_t position = first + offset; position - row_start >= width) {
      int64_t rest = position / width;
      row_start = rest * width;
      for (int axis = last - 1; axis >= 0; --axis) row[axis] = take_coordinate(rest, shape[axis]);
    }
    *out++ = row[0];
    for (int axis = 1; axis < last; ++axis) *out++ = row[axis];
    *out++ = first + offset - row_start;
  }
}

void nonzero_kernel(const OpCall& call) {
  constexpr const char* kChanged = "the mask changed while it was being read";
  const auto* mask = call.input<uint8_t>(0);
  const Shape& shape = call.in(0).shape();
  const int64_t count = call.in(0).numel();
  const int64_t blocks = ceil_div(count, kBlock);
  std::vector<int64_t> starts(blocks + 1);
  parallel_for(blocks, kBlock / 4, [&](int64_t begin, int64_t end) {
    for (int64_t block = begin; block < end; ++block) {
      uint16_t found = 0;
      for (int64_t i = block * kBlock, last = std::min(i + kBlock, count); i < last; ++i) {
        found += mask[i] != 0 ? 1 : 0;
      }
      starts[block + 1] = found;
    }
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  check(starts.back() == call.out().shape(0), {}, "{}", kChanged);
  parallel_for(blocks, 4 * kBlock, [&](int64_t begin, int64_t end) {
    std::array<uint16_t, kBlock> offsets;
    for (int64_t block = begin; block < end; ++block) {
      if (starts[block + 1] == starts[block]) continue;
      const int64_t first = block * kBlock;
      int64_t found = 0;
      for (int64_t i = 0, length = std::min(kBlock, count - first); i < length; ++i) {
        offsets[found] = static_cast<uint16_t>(i);
        found += mask[first + i] != 0 ? 1 : 0;
      }
      check(found == starts[block + 1] - starts[block], {}, "{}", kChanged);
      write_coordinates(shape, first, std::span(offsets).first(found),
                        call.output<int64_t>() + starts[block] * shape.size());
    }
  });
}

const RegisterKernels kKernels{{.op = "nonzero", .dtypes = dtypes(kInt64), .run = nonzero_kernel}};

}  // namespace
}  // namespace oarlock::cpu
