// Interpolation at points, its adjoint, and the gradients of the points. The channels are innermost
// in memory, so one point's weights serve a whole run of them.
#include <array>
#include <cmath>

#include "backends/cpu/vision/images.h"
#include "op/attrs/sampling.h"

namespace oarlock::cpu {
namespace {

// A coordinate in pixels, and its derivative by the coordinate that was given.
template <class T>
struct Position {
  T at;
  T slope;
};

template <class T>
Position<T> reflected(Position<T> position, T first, T span) {
  if (span <= 0) return {0, 0};
  const T offset = position.at - first;
  const T folded =
      std::abs(offset) < 2 * span ? std::abs(offset) : std::fmod(std::abs(offset), 2 * span);
  const bool returns = folded > span;
  return {first + (returns ? 2 * span - folded : folded),
          returns != (offset < 0) ? -position.slope : position.slope};
}

// The pixels around one point. Corner k has the upper pixel along coordinate d if bit d is set.
template <class T, int kAxes, int kCorners>
struct Footprint {
  static constexpr int64_t kOutside = -1;

  // Of a corner, in the image's derivative by the coordinates in `derivatives`.
  T weight(int corner, int64_t derivatives) const {
    T product = 1;
    for (int d = 0; d < kAxes; ++d) {
      const bool is_upper = has_axis(corner, d);
      product *= has_axis(derivatives, d) ? (is_upper ? slope[d] : -slope[d])
                                          : (is_upper ? fraction[d] : 1 - fraction[d]);
    }
    return product;
  }

  std::array<int64_t, kCorners> pixel;
  std::array<T, kAxes> fraction;
  std::array<T, kAxes> slope;
};

// The points and gains of a call. Rounding to the nearest pixel has one corner.
template <class T, int kAxes, int kCorners>
class Points {
 public:
  using Value = T;
  using Around = Footprint<T, kAxes, kCorners>;
  static constexpr int kCornerCount = kCorners;
  static constexpr int kAxisCount = kAxes;

  explicit Points(const OpCall& call)
      : attrs(call.attrs.as<SampleAttrs>()),
        images(call.in(0).shape(0)),
        channels(call.in(0).shape(1)),
        per_image(product(call.in(1).shape(), 1, call.in(1).ndim() - 1)),
        coordinates_(call.input<T>(1)),
        gains_(call.input<T>(2)) {
    const bool in_pixels = attrs.units == PointUnits::kPixels;
    for (int axis = kAxes - 1; axis >= 0; --axis) {
      const int d = in_pixels ? axis : kAxes - 1 - axis;
      size_[d] = attrs.sizes[axis];
      step_[d] = pixels;
      pixels *= size_[d];
      scale_[d] = static_cast<T>(size_[d] - (attrs.units == PointUnits::kCentres ? 1 : 0)) / 2;
    }
  }

  int64_t work_per_point() const { return 40 + kCorners * channels; }
  T gain(int64_t point) const { return gains_ != nullptr ? gains_[point] : 1; }

  [[gnu::always_inline]] Around around(int64_t point) const {
    Around result;
    std::array<int64_t, kAxes> low;
    for (int d = 0; d < kAxes; ++d) {
      auto [at, slope] = position(coordinates_[point * kAxes + d], d);
      if constexpr (kCorners == 1) {
        at = std::rint(at);
        slope = 0;
      }
      const bool in_pixels = attrs.units == PointUnits::kPixels;
      if ((in_pixels ? at > -1 : at >= -1) && at < static_cast<T>(size_[d])) [[likely]] {
        low[d] = at < 0 ? -1 : static_cast<int64_t>(at);
        result.fraction[d] = at - static_cast<T>(low[d]);
      } else if (std::isnan(at) && !in_pixels) {
        low[d] = 0;
        result.fraction[d] = at;
      } else {
        low[d] = -2;
        result.fraction[d] = 0;
      }
      result.slope[d] = slope;
    }
    for (int corner = 0; corner < kCorners; ++corner) {
      int64_t pixel = 0;
      bool is_inside = true;
      for (int d = 0; d < kAxes; ++d) {
        const int64_t index = low[d] + (corner >> d & 1);
        is_inside &= static_cast<uint64_t>(index) < static_cast<uint64_t>(size_[d]);
        pixel += index * step_[d];
      }
      result.pixel[corner] = is_inside ? pixel : Around::kOutside;
    }
    return result;
  }

  // Calls visit(point, footprint, the channels of each corner) for all points, on threads.
  template <class Visit>
  void read(const Tensor& image, const Visit& visit) const {
    if (images * per_image == 0) return;
    const Tensor dense = with_channels_innermost(image);
    const T* data = host_data<T>(dense);
    const std::vector<T> zeros(channels);
    parallel_for(images * per_image, work_per_point(), [&](int64_t begin, int64_t end) {
      for (int64_t n = begin / per_image; n * per_image < end; ++n) {
        const T* first = data + n * pixels * channels;
        const int64_t last = std::min(end, (n + 1) * per_image);
        for (int64_t point = std::max(begin, n * per_image); point < last; ++point) {
          const Around footprint = around(point);
          std::array<const T*, kCorners> rows;
          for (int k = 0; k < kCorners; ++k) {
            const int64_t pixel = footprint.pixel[k];
            rows[k] = pixel == Around::kOutside ? zeros.data() : first + pixel * channels;
          }
          visit(point, footprint, rows);
        }
      }
    });
  }

  const SampleAttrs attrs;
  const int64_t images;
  const int64_t channels;
  const int64_t per_image;
  int64_t pixels = 1;

 private:
  [[gnu::always_inline]] Position<T> position(T coordinate, int d) const {
    if (attrs.units == PointUnits::kPixels) return {coordinate, 1};
    const T first = attrs.units == PointUnits::kEdges ? -0.5 : 0;
    Position<T> result{(coordinate + 1) * scale_[d] + first, scale_[d]};
    if (attrs.outside == Outside::kZeros) return result;
    if (attrs.outside == Outside::kReflection) result = reflected(result, first, 2 * scale_[d]);
    const auto last = static_cast<T>(size_[d] - 1);
    if (result.at < 0) return {0, 0};
    return result.at > last ? Position<T>{last, 0} : result;
  }

  const T* coordinates_;
  const T* gains_;
  // For each coordinate.
  std::array<int64_t, kAxes> size_;
  std::array<int64_t, kAxes> step_;
  std::array<T, kAxes> scale_;
};

template <class Body>
void visit_points(const OpCall& call, const Body& body) {
  const bool is_flat = call.in(1).shape(-1) == 2;
  visit_float(call.dtype, [&]<class T>(T /*type*/) {
    if (call.attrs.as<SampleAttrs>().nearest != 0) {
      is_flat ? body(Points<T, 2, 1>(call)) : body(Points<T, 3, 1>(call));
    } else {
      is_flat ? body(Points<T, 2, 4>(call)) : body(Points<T, 3, 8>(call));
    }
  });
}

template <class T, size_t kCorners>
[[gnu::always_inline]] inline void blend(T* __restrict out, std::array<const T*, kCorners> rows,
                                         std::array<T, kCorners> weights, int64_t channels) {
  for (int64_t c = 0; c < channels; ++c) {
    T total = weights[0] * rows[0][c];
    for (size_t k = 1; k < kCorners; ++k) total += weights[k] * rows[k][c];
    out[c] = total;
  }
}

void sample_kernel(const OpCall& call) {
  if (call.out().numel() == 0) return;
  visit_points(call, [&]<class P>(const P& points) {
    using T = P::Value;
    T* out = call.output<T>();
    points.read(call.in(0), [&](int64_t point, const auto& footprint, const auto& rows) {
      std::array<T, P::kCornerCount> weights;
      for (int k = 0; k < P::kCornerCount; ++k) {
        weights[k] = points.gain(point) * footprint.weight(k, points.attrs.derivatives);
      }
      blend(out + point * points.channels, rows, weights, points.channels);
    });
  });
}

void spread_kernel(const OpCall& call) {
  if (call.out().numel() == 0) return;
  copy_strided(call.out(), make_scalar(0, call.dtype));
  const Tensor values = with_channels_innermost(call.in(0));
  visit_points(call, [&]<class P>(const P& points) {
    using T = P::Value;
    const int64_t channels = points.channels;
    const auto spread = [&](int64_t n, int64_t first, int64_t last) {
      T* image = call.output<T>() + n * points.pixels * channels;
      const T* all = host_data<T>(values);
      for (int64_t point = n * points.per_image; point < (n + 1) * points.per_image; ++point) {
        const auto footprint = points.around(point);
        for (int k = 0; k < P::kCornerCount; ++k) {
          if (footprint.pixel[k] == P::Around::kOutside) continue;
          const T weight = points.gain(point) * footprint.weight(k, points.attrs.derivatives);
          add_scaled(image + footprint.pixel[k] * channels + first, all + point * channels + first,
                     weight, last - first);
        }
      }
    };
    for_each_channel_block(points.images, channels, 3 * P::kCornerCount * points.per_image, spread);
  });
}

// Several running sums, so that the compiler may vectorise it.
template <class T>
[[gnu::always_inline]] inline T dot(const T* a, const T* b, int64_t count) {
  constexpr int kLanes = 8;
  T total = 0;
  int64_t i = 0;
  if (count >= kLanes) {
    std::array<T, kLanes> sums{};
    for (; i + kLanes <= count; i += kLanes) {
      for (int lane = 0; lane < kLanes; ++lane) sums[lane] += a[i + lane] * b[i + lane];
    }
    for (const T sum : sums) total += sum;
  }
  for (; i < count; ++i) total += a[i] * b[i];
  return total;
}

void gradient_kernel(const OpCall& call) {
  const Tensor factors = with_channels_innermost(call.in(3));
  visit_points(call, [&]<class P>(const P& points) {
    using T = P::Value;
    const T* all = host_data<T>(factors);
    T* by_points = call.output<T>(0);
    T* by_gains = call.output<T>(1);
    const int64_t taken = points.attrs.derivatives;
    points.read(call.in(0), [&](int64_t point, const auto& footprint, const auto& rows) {
      std::array<T, P::kCornerCount> products;
      for (int k = 0; k < P::kCornerCount; ++k) {
        products[k] = dot(all + point * points.channels, rows[k], points.channels);
      }
      const auto interpolated = [&](int64_t derivatives) {
        T total = 0;
        for (int k = 0; k < P::kCornerCount; ++k) {
          total += products[k] * footprint.weight(k, derivatives);
        }
        return total;
      };
      if (by_gains != nullptr) by_gains[point] = interpolated(taken);
      for (int d = 0; by_points != nullptr && d < P::kAxisCount; ++d) {
        by_points[point * P::kAxisCount + d] =
            has_axis(taken, d) ? 0 : points.gain(point) * interpolated(taken | 1 << d);
      }
    });
  });
}

const RegisterKernels kKernels{
    {.op = "sample_points",
     .dtypes = kFloats,
     .run = sample_kernel,
     .strided = input(0),
     .widens_halves = true},
    {.op = "spread_points",
     .dtypes = kFloats,
     .run = spread_kernel,
     .strided = input(0),
     .widens_halves = true},
    {.op = "sample_points_grad",
     .dtypes = kFloats,
     .run = gradient_kernel,
     .strided = input(0) | input(3),
     .widens_halves = true},
};

}  // namespace
}  // namespace oarlock::cpu
