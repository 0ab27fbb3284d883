// What the kernels on batches of images share.
#pragma once

#include <algorithm>
#include <vector>

#include "backends/cpu/elementwise/strided_copy.h"
#include "core/parallel.h"
#include "op/kernel.h"

namespace oarlock::cpu {

// Rounds down to one of 0 ... last. NaN gives 0.
template <class T>
int64_t clamped(T value, int64_t last) {
  if (!(value > 0)) return 0;
  return value < static_cast<T>(last) ? static_cast<int64_t>(value) : last;
}

template <class T>
[[gnu::always_inline]] inline void add_scaled(T* __restrict sums, const T* terms, T weight,
                                              int64_t count, int64_t sum_step = 1,
                                              int64_t term_step = 1) {
  if (sum_step == 1 && term_step == 1) {
    for (int64_t i = 0; i < count; ++i) sums[i] += weight * terms[i];
  } else {
    for (int64_t i = 0; i < count; ++i) sums[i * sum_step] += weight * terms[i * term_step];
  }
}

// For kernels that add to pixels all over an image. Calls body(image, first channel, last channel)
// on parts that share no element, so the sums do not depend on the number of threads.
template <class Body>
void for_each_channel_block(int64_t images, int64_t channels, int64_t work_per_channel,
                            const Body& body) {
  constexpr int64_t kBlock = 16;  // A cache line of floats.
  const int64_t blocks = ceil_div(channels, kBlock);
  const int64_t work = std::min(channels, kBlock) * work_per_channel;
  parallel_for(images * blocks, work, [&](int64_t begin, int64_t end) {
    for (int64_t image = begin / blocks; image * blocks < end; ++image) {
      body(image, std::max<int64_t>(begin - image * blocks, 0) * kBlock,
           std::min((end - image * blocks) * kBlock, channels));
    }
  });
}

// The first row of each image, and then the end, if `counts` shares out `rows` rows.
inline std::vector<int64_t> image_starts(const Tensor& counts, int64_t rows) {
  std::vector<int64_t> starts{0};
  for (const int64_t count : std::span(host_data<int64_t>(counts), counts.numel())) {
    check(count >= 0 && count <= rows, {}, "image {} is given {} boxes, but there are {} in all",
          starts.size() - 1, count, rows);
    starts.push_back(starts.back() + count);
  }
  check(starts.back() == rows, {}, "the images are given {} boxes, but there are {}", starts.back(),
        rows);
  return starts;
}

}  // namespace oarlock::cpu

// The `run` of a kernel that is written as `template <class T> void name(const OpCall&)`.
// NOLINTBEGIN(bugprone-macro-parentheses): it is the name of a template.
#define OARLOCK_RUN_ON_FLOATS(name) \
  [](const OpCall& call) { call.dtype == kFloat32 ? name<float>(call) : name<double>(call); }
// NOLINTEND(bugprone-macro-parentheses)
