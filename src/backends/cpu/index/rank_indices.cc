// Numbering the distinct indices of a row-sparse tensor, at a cost that ignores the table's height.
#include <algorithm>

#include "core/allocator.h"
#include "op/kernel.h"

namespace oarlock::cpu {
namespace {

void rank_indices_kernel(const OpCall& call) {
  struct Entry {
    int64_t index;
    int64_t position;
  };
  const auto* indices = call.input<int64_t>(0);
  const int64_t count = call.in(0).numel();
  const Scratch<Entry> entries(count);
  for (int64_t i = 0; i < count; ++i) entries[i] = {indices[i], i};
  std::sort(entries.data(), entries.data() + count,
            [](const Entry& a, const Entry& b) { return a.index < b.index; });
  auto* ranks = call.output<int64_t>();
  for (int64_t i = 0, rank = 0; i < count; ++i) {
    if (i > 0 && entries[i].index != entries[i - 1].index) ++rank;
    ranks[entries[i].position] = rank;
  }
}

const RegisterKernels kKernels{
    {.op = "rank_indices", .dtypes = dtypes(kInt64), .run = rank_indices_kernel},
};

}  // namespace
}  // namespace oarlock::cpu
