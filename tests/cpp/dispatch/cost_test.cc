// What small ops allocate, which decides their cost and does not depend on the clock.
#include <gtest/gtest.h>

#include "core/allocator.h"
#include "oarlock/autograd.h"
#include "oarlock/device.h"
#include "oarlock/ops/elementwise/activation.h"
#include "oarlock/ops/linalg.h"
#include "oarlock/ops/operators.h"
#include "oarlock/ops/random.h"
#include "oarlock/ops/reduce/sum.h"
#include "oarlock/ops/shape/reshape.h"
#include "oarlock/ops/shape/transpose.h"
#include "oarlock/runtime.h"
#include "support/heap.h"

namespace oarlock {
namespace {

struct Cost {
  int64_t heap_calls;
  int64_t buffers;
  int64_t records;  // Those that the result keeps.

  bool operator==(const Cost&) const = default;
  friend std::ostream& operator<<(std::ostream& stream, const Cost& cost) {
    return stream << cost.heap_calls << " heap calls, " << cost.buffers << " buffers, "
                  << cost.records << " records";
  }
};

Cost so_far() {
  int64_t taken = 0;
  for (const detail::BlockList& list : detail::thread_blocks.lists) taken += list.room;
  return {heap.calls, memory_stats().allocations, taken};
}

template <class Op>
Cost cost_of(const Op& op) {
  for (int i = 0; i < 4; ++i) op();
  const Cost before = so_far();
  const Tensor result = op();
  const Cost after = so_far();
  return {after.heap_calls - before.heap_calls, after.buffers - before.buffers,
          after.records - before.records};
}

TEST(Cost, ASmallOpTakesTwoRecordsAndNothingElse) {
  const Tensor x = rand({4, 4});
  EXPECT_EQ(cost_of([&] { return x + x; }), (Cost{0, 0, 2}));
  EXPECT_EQ(cost_of([&] { return x * 2.0; }), (Cost{0, 0, 2}));
  EXPECT_EQ(cost_of([&] { return tanh(x); }), (Cost{0, 0, 2}));
  EXPECT_EQ(cost_of([&] { return matmul(x, x); }), (Cost{0, 0, 2}));
  EXPECT_EQ(cost_of([&] { return sum(x); }), (Cost{0, 0, 2}));
  EXPECT_EQ(cost_of([&] { return reshape(x, {16}); }), (Cost{0, 0, 1}));
}

TEST(Cost, ALargeOpTakesOneBuffer) {
  const Tensor x = rand({300, 300});
  const Tensor row = rand({300});
  EXPECT_EQ(cost_of([&] { return x + x; }), (Cost{0, 1, 2}));
  EXPECT_EQ(cost_of([&] { return transpose(x, {1, 0}) * row; }), (Cost{0, 1, 2}));
}

TEST(Cost, RecordingAddsANodeAndARecordForEachSavedValue) {
  Tensor w = rand({16});
  w.set_stop_gradient(false);
  const Tensor x = w * w;
  EXPECT_EQ(cost_of([&] { return x + x; }), (Cost{0, 0, 3}));
  EXPECT_EQ(cost_of([&] { return x * x; }), (Cost{0, 0, 5}));
}

TEST(Cost, TheHeapCallsOfABackwardPassDoNotGrowWithTheGraph) {
  Tensor w = rand({16});
  w.set_stop_gradient(false);
  const auto cost_at = [&](int depth) {
    return cost_of([&] {
      Tensor x = w;
      for (int i = 0; i < depth; ++i) x = tanh(x * w);
      return grad({sum(x)}, {w})[0];
    });
  };
  EXPECT_EQ(cost_at(40).buffers, 0);
  EXPECT_LE(cost_at(40).heap_calls, cost_at(4).heap_calls + 16);
}

}  // namespace
}  // namespace oarlock
