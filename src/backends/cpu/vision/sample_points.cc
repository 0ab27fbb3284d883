// Interpolation at points, its adjoint, and the gradients of the points. Each kernel finds the
// pixels and weights of a block of points at a time. The innermost loops then run along the
// channels, or if those are few, along the points; the compiler vectorises them for each
// instruction set.
#include <array>
#include <cmath>

#include "backends/cpu/vision/images.h"
#include "op/attrs/sampling.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/vision/sample_points.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/float_kernel.h"
#include "backends/cpu/simd/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {
namespace {

constexpr int kBlock = 64;
constexpr int kMostCorners = 8;
constexpr int64_t kManyChannels = 8;
constexpr int32_t kOutside = -1;

// One value for each point of a block.
template <class T>
using Row = std::array<T, kBlock>;
template <class T>
using ByCorner = std::array<Row<T>, kMostCorners>;

// Zeros follow the `count` values. The usual steps are constants, which lets their loops vectorise.
template <class T>
HWY_INLINE Row<T> strided_row(const T* first, int64_t step, int count) {
  Row<T> row;
  if (count == kBlock && step == 1) {
    for (int64_t i = 0; i < kBlock; ++i) row[i] = first[i];
  } else if (count == kBlock && step == 2) {
    for (int64_t i = 0; i < kBlock; ++i) row[i] = first[2 * i];
  } else {
    for (int64_t i = 0; i < kBlock; ++i) row[i] = i < count ? first[i * step] : 0;
  }
  return row;
}

// The sizes of a call. Its input 0 is [N, C, ...], 1 the points and 2 their gains.
struct Sampling {
  explicit Sampling(const OpCall& call)
      : attrs(call.attrs.as<SampleAttrs>()),
        axes(static_cast<int>(call.in(1).shape(-1))),
        corners(attrs.nearest != 0 ? 1 : 1 << axes),
        images(call.in(0).shape(0)),
        channels(call.in(0).shape(1)),
        points(product(call.in(1).shape(), 1, call.in(1).ndim() - 1)),
        pixels(attrs.sizes[0] * attrs.sizes[1] * (axes == 3 ? attrs.sizes[2] : 1)),
        along_points(channels < kManyChannels && pixels > 0 && pixels * channels <= INT32_MAX) {}

  SampleAttrs attrs;
  int axes;
  int corners;
  int64_t images;
  int64_t channels;
  int64_t points;  // Of each image, as are the pixels.
  int64_t pixels;
  bool along_points;
};

// A tensor [N, C, ...] as [N, C, positions]. Loops along the channels get them innermost.
template <class T>
class Planes {
 public:
  Planes(const Tensor& x, const Sampling& sampling)
      : is_planar_(sampling.along_points && x.is_contiguous()),
        dense_(is_planar_ ? x : with_channels_innermost(x)),
        data_(host_data<T>(dense_)),
        channels_(sampling.channels),
        positions_(product(x.shape(), 2, x.ndim())) {}

  int64_t step() const { return is_planar_ ? 1 : channels_; }
  const T* at(int64_t image, int64_t channel, int64_t position) const {
    return data_ + image * channels_ * positions_ + channel * (is_planar_ ? positions_ : 1) +
           position * step();
  }

 private:
  bool is_planar_;
  Tensor dense_;
  const T* data_;
  int64_t channels_;
  int64_t positions_;
};

// The pixels around consecutive points of one image. Corner k has the upper pixel along coordinate
// d if bit d of k is set. Loops cover a whole block; the points past `count` lie at 0.
template <class T>
class Footprints {
 public:
  Footprints(const OpCall& call, const Sampling& sampling, int64_t image, int64_t first,
             int64_t end)
      : image(image),
        first(first),
        point(image * sampling.points + first),
        count(static_cast<int>(std::min<int64_t>(end - first, kBlock))),
        sampling_(sampling) {
    gains.fill(1);
    if (call.in(2).defined()) std::copy_n(call.input<T>(2) + point, count, gains.begin());
    for (int k = 0; k < sampling.corners; ++k) pixel[k].fill(0);
    const T* coordinates = call.input<T>(1) + point * sampling.axes;
    int64_t step = 1;
    for (int axis = sampling.axes - 1; axis >= 0; --axis) {
      const int d = sampling.attrs.units == PointUnits::kPixels ? axis : sampling.axes - 1 - axis;
      Row<T> at = strided_row(coordinates + d, sampling.axes, count);
      const auto size = static_cast<int32_t>(sampling.attrs.sizes[axis]);
      to_pixels(at, slope_[d], static_cast<T>(size));
      add_axis(at, d, size, static_cast<uint32_t>(step));
      step *= size;
    }
  }

  // The corners' weights in the image's derivative by the coordinates in `derivatives`, times
  // `factors`.
  void weigh(int64_t derivatives, const Row<T>& factors, ByCorner<T>& weights) const {
    weights[0] = factors;
    for (int d = 0; d < sampling_.axes; ++d) {
      const bool is_slope = has_axis(derivatives, d);
      const Row<T> upper = is_slope ? slope_[d] : fraction_[d];
      const T whole = is_slope ? 0 : 1;
      for (int k = 0; k < std::min(1 << d, sampling_.corners); ++k) {
        const Row<T> so_far = weights[k];
        for (int i = 0; i < kBlock; ++i) weights[k][i] = so_far[i] * (whole - upper[i]);
        for (int i = 0; i < kBlock; ++i) weights[k + (1 << d)][i] = so_far[i] * upper[i];
      }
    }
  }

  // One channel of one corner.
  HWY_INLINE Row<T> gather(const Planes<T>& x, int64_t channel, int corner) const {
    const T* plane = x.at(image, channel, 0);
    const hn::RebindToSigned<Tag<T>> wide;
    const hn::Rebind<int32_t, Tag<T>> narrow;
    const auto step = hn::Set(narrow, static_cast<int32_t>(x.step()));
    Row<T> values;
    for (int i = 0; i < kBlock; i += kLanes<T>) {
      const auto offsets = hn::Mul(hn::LoadU(narrow, &pixel[corner][i]), step);
      hn::Vec<decltype(wide)> index;
      if constexpr (sizeof(T) == sizeof(int32_t)) {
        index = offsets;
      } else {
        index = hn::PromoteTo(wide, offsets);
      }
      const auto is_outside = hn::Lt(index, hn::Zero(wide));
      const Vec<T> found = hn::GatherIndex(Tag<T>(), plane, hn::IfThenZeroElse(is_outside, index));
      store(hn::IfThenZeroElse(hn::RebindMask(Tag<T>(), is_outside), found), &values[i]);
    }
    return values;
  }

  const int64_t image;
  const int64_t first;  // Counted in the image,
  const int64_t point;  // and in the batch.
  const int count;
  ByCorner<int32_t> pixel;
  Row<T> gains;

 private:
  // `slope` is the derivative of the new coordinate by the old.
  void to_pixels(Row<T>& at, Row<T>& slope, T size) const {
    const SampleAttrs& attrs = sampling_.attrs;
    if (attrs.units == PointUnits::kPixels) {
      slope.fill(1);
      for (T& each : at) each = each > -1 ? each : -2;
      return;
    }
    const T edge = attrs.units == PointUnits::kEdges ? -0.5 : 0;
    const T span = attrs.units == PointUnits::kEdges ? size : size - 1;
    slope.fill(span / 2);
    for (T& each : at) each = (each + 1) * (span / 2) + edge;
    if (attrs.outside == Outside::kReflection && span > 0) {
      for (int i = 0; i < kBlock; ++i) {
        const T distance = std::abs(at[i] - edge);
        const T folded = distance - std::floor(distance / (2 * span)) * (2 * span);
        slope[i] = (folded > span) != (at[i] < edge) ? -slope[i] : slope[i];
        at[i] = edge + (folded > span ? 2 * span - folded : folded);
      }
    }
    if (attrs.outside != Outside::kZeros) {
      for (int i = 0; i < kBlock; ++i) {
        const T above = at[i] < 0 ? 0 : at[i];
        const T inside = above > size - 1 ? size - 1 : above;
        // The image is flat from its last pixel onwards, though the next corner reads as zero.
        slope[i] = inside == at[i] && inside < size - 1 ? slope[i] : 0;
        at[i] = inside;
      }
    }
    if (attrs.nearest != 0) {
      slope.fill(0);
      for (T& each : at) each = std::rint(each);
    }
  }

  // NaN counts as pixel 0, with a weight of NaN.
  void add_axis(const Row<T>& at, int d, int32_t size, uint32_t step) {
    Row<int32_t> low;
    for (int i = 0; i < kBlock; ++i) {
      const T above = at[i] < -2 ? -2 : at[i];
      const T near = above >= static_cast<T>(size) ? -2 : above;
      const T whole = std::floor(std::isnan(near) ? 0 : near);
      fraction_[d][i] = near - whole;
      low[i] = static_cast<int32_t>(whole);
    }
    for (int k = 0; k < sampling_.corners; ++k) {
      const uint32_t upper = k >> d & 1;
      for (int i = 0; i < kBlock; ++i) {
        const uint32_t index = static_cast<uint32_t>(low[i]) + upper;
        const int32_t so_far = pixel[k][i];
        const auto moved = static_cast<int32_t>(static_cast<uint32_t>(so_far) + index * step);
        const int32_t kept = so_far == kOutside ? kOutside : moved;
        pixel[k][i] = index < static_cast<uint32_t>(size) ? kept : kOutside;
      }
    }
  }

  const Sampling& sampling_;
  std::array<Row<T>, 3> fraction_;
  std::array<Row<T>, 3> slope_;
};

// Calls visit(footprints) for all blocks, on threads.
template <class T, class Visit>
void for_each_block(const OpCall& call, const Sampling& sampling, const Visit& visit) {
  const int64_t blocks = ceil_div(sampling.points, kBlock);
  const int64_t work = kBlock * sampling.corners * (4 + sampling.channels);
  parallel_for(sampling.images * blocks, work, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      visit(Footprints<T>(call, sampling, i / blocks, i % blocks * kBlock, sampling.points));
    }
  });
}

template <int kCorners, class T>
void blend_channels(const Footprints<T>& block, const ByCorner<T>& weights, const Planes<T>& x,
                    std::span<const T> zeros, T* HWY_RESTRICT out) {
  for (int i = 0; i < block.count; ++i, out += zeros.size()) {
    std::array<const T*, kCorners> rows;
    std::array<T, kCorners> own;
    for (int k = 0; k < kCorners; ++k) {
      rows[k] =
          block.pixel[k][i] == kOutside ? zeros.data() : x.at(block.image, 0, block.pixel[k][i]);
      own[k] = weights[k][i];
    }
    for (size_t c = 0; c < zeros.size(); ++c) {
      T total = own[0] * rows[0][c];
      for (int k = 1; k < kCorners; ++k) total += own[k] * rows[k][c];
      out[c] = total;
    }
  }
}

template <class T>
void sample_points(const OpCall& call) {
  if (call.out().numel() == 0) return;
  const Sampling sampling(call);
  const Planes<T> x(call.in(0), sampling);
  const int64_t channels = sampling.channels;
  const std::vector<T> zeros(channels);
  const auto blend = sampling.corners == 1   ? blend_channels<1, T>
                     : sampling.corners == 4 ? blend_channels<4, T>
                                             : blend_channels<kMostCorners, T>;
  for_each_block<T>(call, sampling, [&](const Footprints<T>& block) {
    ByCorner<T> weights;
    block.weigh(sampling.attrs.derivatives, block.gains, weights);
    T* out = call.output<T>() + block.point * channels;
    if (!sampling.along_points) return blend(block, weights, x, zeros, out);
    for (int64_t c = 0; c < channels; ++c) {
      Row<T> totals{};
      for (int k = 0; k < sampling.corners; ++k) {
        const Row<T> values = block.gather(x, c, k);
        for (int i = 0; i < kBlock; ++i) totals[i] += weights[k][i] * values[i];
      }
      for (int i = 0; i < block.count; ++i) out[i * channels + c] = totals[i];
    }
  });
}

// Adds the channels [first, last) of a block's values to its image.
template <class T>
void spread_block(const Sampling& sampling, const Footprints<T>& block, const Planes<T>& values,
                  int64_t first, int64_t last, T* image) {
  const int64_t channels = sampling.channels;
  ByCorner<T> weights;
  block.weigh(sampling.attrs.derivatives, block.gains, weights);
  if (sampling.along_points) {
    const int64_t step = values.step();
    for (int64_t c = first; c < last; ++c) {
      const T* own = values.at(block.image, c, block.first);
      for (int k = 0; k < sampling.corners; ++k) {
        for (int i = 0; i < block.count; ++i) {
          const int32_t pixel = block.pixel[k][i];
          if (pixel != kOutside) image[pixel * channels + c] += weights[k][i] * own[i * step];
        }
      }
    }
    return;
  }
  for (int i = 0; i < block.count; ++i) {
    const T* own = values.at(block.image, first, block.first + i);
    for (int k = 0; k < sampling.corners; ++k) {
      if (block.pixel[k][i] == kOutside) continue;
      add_scaled(image + block.pixel[k][i] * channels + first, own, weights[k][i], last - first);
    }
  }
}

template <class T>
void spread_points(const OpCall& call) {
  if (call.out().numel() == 0) return;
  copy_strided(call.out(), make_scalar(0, call.dtype));
  const Sampling sampling(call);
  const Planes<T> values(call.in(0), sampling);
  const auto spread = [&](int64_t n, int64_t first, int64_t last) {
    T* image = call.output<T>() + n * sampling.pixels * sampling.channels;
    for (int64_t point = 0; point < sampling.points; point += kBlock) {
      const Footprints<T> block(call, sampling, n, point, sampling.points);
      spread_block(sampling, block, values, first, last, image);
    }
  };
  for_each_channel_block(sampling.images, sampling.channels, 3 * sampling.corners * sampling.points,
                         spread);
}

// For each corner of each point, the sum over the channels of the pixel times the point's factor.
template <class T>
ByCorner<T> corner_products(const Sampling& sampling, const Footprints<T>& block,
                            const Planes<T>& x, const Planes<T>& factors) {
  ByCorner<T> products{};
  if (sampling.along_points) {
    for (int64_t c = 0; c < sampling.channels; ++c) {
      const Row<T> own =
          strided_row(factors.at(block.image, c, block.first), factors.step(), block.count);
      for (int k = 0; k < sampling.corners; ++k) {
        const Row<T> values = block.gather(x, c, k);
        for (int i = 0; i < kBlock; ++i) products[k][i] += own[i] * values[i];
      }
    }
    return products;
  }
  for (int i = 0; i < block.count; ++i) {
    const T* own = factors.at(block.image, 0, block.first + i);
    for (int k = 0; k < sampling.corners; ++k) {
      if (block.pixel[k][i] == kOutside) continue;
      products[k][i] = dot(own, x.at(block.image, 0, block.pixel[k][i]), sampling.channels);
    }
  }
  return products;
}

template <class T>
void sample_points_grad(const OpCall& call) {
  const Sampling sampling(call);
  const Planes<T> x(call.in(0), sampling);
  const Planes<T> factors(call.in(3), sampling);
  const int64_t taken = sampling.attrs.derivatives;
  for_each_block<T>(call, sampling, [&](const Footprints<T>& block) {
    const ByCorner<T> products = corner_products(sampling, block, x, factors);
    const auto interpolated = [&](int64_t derivatives, const Row<T>& gains) {
      ByCorner<T> weights;
      block.weigh(derivatives, gains, weights);
      Row<T> totals{};
      for (int k = 0; k < sampling.corners; ++k) {
        for (int i = 0; i < kBlock; ++i) totals[i] += weights[k][i] * products[k][i];
      }
      return totals;
    };
    for (int d = 0; call.out(0).defined() && d < sampling.axes; ++d) {
      const Row<T> slopes =
          has_axis(taken, d) ? Row<T>{} : interpolated(taken | 1 << d, block.gains);
      T* out = call.output<T>(0) + block.point * sampling.axes + d;
      for (int i = 0; i < block.count; ++i) out[i * sampling.axes] = slopes[i];
    }
    if (call.out(1).defined()) {
      Row<T> ones;
      ones.fill(1);
      std::copy_n(interpolated(taken, ones).begin(), block.count, call.output<T>(1) + block.point);
    }
  });
}

OARLOCK_DEFINE_FLOAT_KERNEL(sample_points, call.in(0))
OARLOCK_DEFINE_FLOAT_KERNEL(spread_points, call.in(0))
OARLOCK_DEFINE_FLOAT_KERNEL(sample_points_grad, call.in(0))

}  // namespace
}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::cpu {
namespace {

HWY_EXPORT(sample_points_kernel);
HWY_EXPORT(spread_points_kernel);
HWY_EXPORT(sample_points_grad_kernel);

constexpr ValueSet kPlanes = input(0) | input(3);
const RegisterKernels kKernels{
    with_strided(OARLOCK_FLOAT_KERNEL(sample_points), kPlanes),
    with_strided(OARLOCK_FLOAT_KERNEL(spread_points), kPlanes),
    with_strided(OARLOCK_FLOAT_KERNEL(sample_points_grad), kPlanes),
};

}  // namespace
}  // namespace oarlock::cpu
#endif
