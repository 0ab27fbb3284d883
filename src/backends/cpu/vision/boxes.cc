// Coding boxes against priors, and sorting them into the levels of a pyramid.
#include "backends/cpu/vision/box.h"
#include "backends/cpu/vision/images.h"
#include "op/attrs/detection.h"

namespace oarlock::cpu {
namespace {

// As in Paddle, only the prior's centre moves with the offset.
template <class T>
std::array<T, 4> encoded(const Box<T>& prior, const Box<T>& box, T offset) {
  const T width = prior.width(offset);
  const T height = prior.height(offset);
  return {((box.x1 + box.x2) / 2 - (prior.x1 + width / 2)) / width,
          ((box.y1 + box.y2) / 2 - (prior.y1 + height / 2)) / height,
          std::log(std::abs(box.width(offset) / width)),
          std::log(std::abs(box.height(offset) / height))};
}

template <class T>
void box_coder(const OpCall& call) {
  const auto& attrs = call.attrs.as<BoxCoderAttrs>();
  const auto offset = static_cast<T>(attrs.pixel_offset);
  const int64_t columns = call.out().shape(1);
  constexpr std::array<T, 4> kOnes = {1, 1, 1, 1};
  const T* variances = call.in(1).defined() ? call.input<T>(1) : kOnes.data();
  const int64_t variance_step = call.in(1).defined() && call.in(1).ndim() == 2 ? 4 : 0;
  const T* priors = call.input<T>(0);
  const T* targets = call.input<T>(2);
  T* out = call.output<T>();
  parallel_for(call.out().numel() / 4, 80, [&](int64_t begin, int64_t end) {
    for (int64_t at = begin; at < end; ++at) {
      const int64_t row = at / columns;
      const int64_t chosen = attrs.axis == 0 ? at - row * columns : row;
      const Box<T> prior = Box<T>::at(priors + 4 * chosen);
      const T* variance = variances + variance_step * chosen;
      std::array<T, 4> code;
      if (attrs.decodes != 0) {
        for (int i = 0; i < 4; ++i) code[i] = variance[i] * targets[4 * at + i];
        decoded(prior, code, offset).store(out + 4 * at);
      } else {
        code = encoded(prior, Box<T>::at(targets + 4 * row), offset);
        for (int i = 0; i < 4; ++i) out[4 * at + i] = code[i] / variance[i];
      }
    }
  });
}

// Gives the boxes level by level, each box's row among those, and the counts [levels, images].
template <class T>
void sort_into_levels(const OpCall& call) {
  const auto& attrs = call.attrs.as<PyramidAttrs>();
  const int64_t count = call.in(0).shape(0);
  const std::vector<int64_t> starts = image_starts(call.in(1), count);
  const int64_t levels = call.out(2).shape(0);
  const int64_t images = call.out(2).shape(1);
  const auto box_at = [&](int64_t i) { return Box<T>::at(call.input<T>(0) + 4 * i); };
  auto* counts = call.output<int32_t>(2);
  std::fill_n(counts, levels * images, 0);
  std::vector<std::vector<int64_t>> members(levels);
  for (int64_t image = 0; image < images; ++image) {
    for (int64_t i = starts[image]; i < starts[image + 1]; ++i) {
      const Box<T> box = box_at(i);
      const bool is_inverted = box.x2 < box.x1 || box.y2 < box.y1;
      const T side = is_inverted ? 0 : std::sqrt(box.area(static_cast<T>(attrs.pixel_offset)));
      const T octaves = std::log2(side / static_cast<T>(attrs.refer_scale) + static_cast<T>(1e-6));
      const int64_t level = clamped(
          std::floor(octaves + static_cast<T>(attrs.refer_level)) - static_cast<T>(attrs.min_level),
          levels - 1);
      members[level].push_back(i);
      ++counts[level * images + image];
    }
  }
  int64_t row = 0;
  for (const std::vector<int64_t>& level : members) {
    for (const int64_t i : level) {
      box_at(i).store(call.output<T>(0) + 4 * row);
      call.output<int32_t>(1)[i] = static_cast<int32_t>(row++);
    }
  }
}

const RegisterKernels kKernels{
    {.op = "box_coder",
     .dtypes = kFloats,
     .run = OARLOCK_RUN_ON_FLOATS(box_coder),
     .widens_halves = true},
    {.op = "distribute_fpn_proposals",
     .dtypes = kFloats,
     .run = OARLOCK_RUN_ON_FLOATS(sort_into_levels),
     .widens_halves = true,
     .check_values = [](const OpCall& call) { image_starts(call.in(1), call.in(0).shape(0)); },
     .checked = input(1)},
};

}  // namespace
}  // namespace oarlock::cpu
