#include "core/work_stealing.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <vector>

#include "oarlock/runtime.h"

namespace oarlock {
namespace {

class StealingThreads : public testing::Test {
 protected:
  ~StealingThreads() override { set_num_threads(before_); }

 private:
  int before_ = get_num_threads();
};

TEST_F(StealingThreads, AnIdleOneTakesHalvesFromTheBackOfItsNeighbours) {
  std::array<Items::Range, 4> ranges;
  for (uint64_t i = 0; i < ranges.size(); ++i) ranges[i].bounds = 4 * i | 4 * (i + 1) << 32;
  Items items(ranges, 1);
  std::vector<int64_t> taken;
  while (const std::optional<int64_t> item = items.next()) taken.push_back(*item);
  EXPECT_EQ(taken, (std::vector<int64_t>{4, 5, 6, 7, 10, 11, 9, 8, 2, 3, 1, 0}));
}

TEST_F(StealingThreads, EachItemIsTakenOnce) {
  for (const int threads : {1, 2, 3, 16, 64}) {
    set_num_threads(threads);
    for (const int64_t count : {0, 1, 2, 7, 64, 5003}) {
      std::vector<int> visits(count);
      parallel_items(count, kWorkPerThread, [&](Items& items) {
        while (const std::optional<int64_t> item = items.next()) ++visits[*item];
      });
      parallel_stream(count, kWorkPerThread, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) visits[i] += 10;
      });
      EXPECT_EQ(std::ranges::count(visits, 11), count) << threads << " threads";
    }
  }
}

TEST_F(StealingThreads, AStreamBeginsWhereTheLoopBeforeEnded) {
  set_num_threads(1);
  const auto first_of_a_stream = [] {
    int64_t first = -1;
    parallel_stream(100, kWorkPerThread, [&](int64_t begin, int64_t /*end*/) {
      if (first < 0) first = begin;
    });
    return first;
  };
  const auto ascend = [] { parallel_for(100, kWorkPerThread, [](int64_t, int64_t) {}); };
  ascend();
  EXPECT_EQ(first_of_a_stream(), 99);
  EXPECT_EQ(first_of_a_stream(), 0);
  EXPECT_EQ(first_of_a_stream(), 99);
  ascend();
  EXPECT_EQ(first_of_a_stream(), 99);
}

}  // namespace
}  // namespace oarlock
