// Moving blocks of pixels into the channels, and back.
#include "oarlock/ops/creation.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/shape/axes.h"
#include "oarlock/ops/shape/pad.h"
#include "oarlock/ops/shape/reshape.h"
#include "oarlock/ops/shape/slicing.h"
#include "ops/nn/spatial.h"

namespace oarlock {
namespace {

void check_images(const Tensor& x) { check(x.ndim() == 4, {}, "x {} must have 4 axes", x.shape()); }

// The windows on images of a shape, as positions in the flattened images once they are padded.
struct Patches {
  Patches(const Shape& shape, const WindowSettings& settings)
      : window(make_window({}, shape, settings)),
        before{0, 0, window[1].before, window[2].before},
        after{0, 0, overhang(window[1]), overhang(window[2])},
        padded{shape[0], shape[1], before[2] + shape[2] + after[2],
               before[3] + shape[3] + after[3]},
        taps(window[1].kernel * window[2].kernel),
        count(checked_multiply(window[1].output, window[2].output)) {}

  // [taps, count]
  Tensor positions() const {
    const auto grid = [&](int64_t WindowAxis::*size, int64_t WindowAxis::*step) {
      const Tensor rows = arange(window[1].*size) * checked_multiply(window[1].*step, padded[3]);
      return flatten(unsqueeze(rows, {-1}) + arange(window[2].*size) * (window[2].*step));
    };
    return unsqueeze(grid(&WindowAxis::kernel, &WindowAxis::dilation), {-1}) +
           grid(&WindowAxis::output, &WindowAxis::stride);
  }

  Window window;
  Dims before;
  Dims after;
  Shape padded;
  int64_t taps;
  int64_t count;
};

Tensor unfold(const Tensor& x, const Dims& kernel, const Dims& stride, const Dims& padding,
              const Dims& dilation) {
  check_images(x);
  const Patches patches(x.shape(), {kernel, stride, padding, dilation});
  const Tensor padded = patches.padded == x.shape() ? x : pad(x, patches.before, patches.after);
  return flatten(take(flatten(padded, 2), patches.positions(), 2), 1, 2);
}

Tensor fold(const Tensor& x, const Dims& sizes, const Dims& kernel, const Dims& stride,
            const Dims& padding, const Dims& dilation) {
  check(x.ndim() == 3, {}, "x {} must have 3 axes", x.shape());
  check_type(is_floating(x.dtype()) || is_complex(x.dtype()), {},
             "needs floating-point or complex numbers, not {}", x.dtype());
  check(sizes.size() == 2 && sizes[0] > 0 && sizes[1] > 0, {},
        "output_sizes {} must be two positive numbers", sizes);
  const Patches patches({1, 1, sizes[0], sizes[1]}, {kernel, stride, padding, dilation});
  check(x.shape(1) % patches.taps == 0 && x.shape(2) == patches.count, {},
        "x {} does not hold {} windows of {} pixels", x.shape(), patches.count, patches.taps);
  const int64_t batch = x.shape(0);
  const int64_t channels = x.shape(1) / patches.taps;
  const int64_t height = patches.padded[2];
  const int64_t width = patches.padded[3];
  const Tensor blank =
      empty_on(x.place(), {batch, channels, checked_multiply(height, width)}, x.dtype()).copy_(0);
  const Tensor sums = index_add(blank, patches.positions(), 2,
                                reshape_exactly(x, {batch, channels, patches.taps, patches.count}));
  const Tensor padded = reshape_exactly(sums, {batch, channels, height, width});
  return clone(
      narrow(narrow(padded, 2, patches.before[2], sizes[0]), 3, patches.before[3], sizes[1]));
}

struct ImageSizes {
  int64_t batch, channels, height, width;
};

ImageSizes sizes_of(const Tensor& x, int64_t factor, bool channels_last) {
  check_images(x);
  check(factor > 0 && factor <= INT32_MAX, {}, "the factor must be positive, got {}", factor);
  const Shape& s = x.shape();
  return channels_last ? ImageSizes{s[0], s[3], s[1], s[2]} : ImageSizes{s[0], s[1], s[2], s[3]};
}

// Splits the axes, copies them in another order, and joins them again.
Tensor regroup(const Tensor& x, const Shape& split, const Dims& order, const Shape& joined) {
  return reshape_exactly(clone(transpose(reshape_exactly(x, split), order)), joined);
}

Tensor pixel_shuffle(const Tensor& x, int64_t r, bool channels_last) {
  const auto [n, channels, h, w] = sizes_of(x, r, channels_last);
  check(channels % (r * r) == 0, {}, "{} channels do not fill blocks of {} by {}", channels, r, r);
  const int64_t c = channels / (r * r);
  const int64_t height = checked_multiply(h, r);
  const int64_t width = checked_multiply(w, r);
  return channels_last ? regroup(x, {n, h, w, c, r, r}, {0, 1, 4, 2, 5, 3}, {n, height, width, c})
                       : regroup(x, {n, c, r, r, h, w}, {0, 1, 4, 2, 5, 3}, {n, c, height, width});
}

Tensor pixel_unshuffle(const Tensor& x, int64_t r, bool channels_last) {
  const auto [n, c, height, width] = sizes_of(x, r, channels_last);
  check(height % r == 0 && width % r == 0, {}, "the factor {} does not divide the sizes {} and {}",
        r, height, width);
  const int64_t channels = checked_multiply(c, r * r);
  const int64_t h = height / r;
  const int64_t w = width / r;
  return channels_last ? regroup(x, {n, h, r, w, r, c}, {0, 1, 3, 5, 2, 4}, {n, h, w, channels})
                       : regroup(x, {n, c, h, r, w, r}, {0, 1, 3, 5, 2, 4}, {n, channels, h, w});
}

const Exports kExports{
    {"unfold_images", &unfold, "x, kernel_size, stride=1, padding=0, dilation=1", kInternal,
     "The windows of [N, C, H, W], as the columns of [N, C * taps, windows]."},
    {"fold_images", &fold, "x, output_size, kernel_size, stride=1, padding=0, dilation=1",
     kInternal, "The adjoint of unfold_images."},
    {"pixel_shuffle", &pixel_shuffle, "x, factor, channels_last=False", kInternal,
     "Spreads channels over square blocks of pixels."},
    {"pixel_unshuffle", &pixel_unshuffle, "x, factor, channels_last=False", kInternal,
     "The inverse of pixel_shuffle."},
};

}  // namespace
}  // namespace oarlock
