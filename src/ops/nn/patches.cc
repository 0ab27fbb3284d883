// Moving blocks of pixels into the channels, and back.
#include "oarlock/ops/patches.h"

#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/shape/pad.h"
#include "oarlock/ops/shape/reshape.h"
#include "oarlock/ops/shape/slicing.h"
#include "oarlock/ops/shape/squeeze.h"
#include "oarlock/ops/shape/transpose.h"
#include "ops/nn/arguments.h"
#include "ops/nn/spatial_helpers.h"

namespace oarlock {
namespace {

// The windows on images of a shape, as positions in the flattened images once they are padded.
struct Patches {
  Patches(std::string_view op, const Shape& shape, const WindowSettings& settings)
      : window(make_window(op, shape, settings)),
        before{0, 0, window[1].before, window[2].before},
        after{0, 0, overhang(window[1]), overhang(window[2])},
        padded{shape[0], shape[1], before[2] + shape[2] + after[2],
               before[3] + shape[3] + after[3]},
        taps(window[1].kernel * window[2].kernel),
        count(checked_multiply(window[1].output, window[2].output)) {}

  // The position that each tap of each window reads, as [taps, count].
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

WindowSettings window_settings(const PerAxis& kernel_sizes, const UnfoldOptions& options) {
  Dims paddings = options.paddings.values;
  // From [top, left, bottom, right] to both ends of each axis.
  if (paddings.size() == 4) std::swap(paddings[1], paddings[2]);
  return {kernel_sizes, options.strides, paddings, options.dilations};
}

struct ImageSizes {
  int64_t batch, channels, height, width;
};

ImageSizes sizes_of(std::string_view op, const Tensor& x, int64_t factor, bool channels_last) {
  check(x.ndim() == 4, op, "x {} must have 4 axes", x.shape());
  check(factor > 0 && factor <= INT32_MAX, op, "the factor must be positive, got {}", factor);
  const Shape& s = x.shape();
  return channels_last ? ImageSizes{s[0], s[3], s[1], s[2]} : ImageSizes{s[0], s[1], s[2], s[3]};
}

// Splits the axes, copies them in another order, and joins them again.
Tensor regroup(const Tensor& x, const Shape& split, const Dims& order, const Shape& joined) {
  return reshape_exactly(clone(transpose(reshape_exactly(x, split), order)), joined);
}

template <auto kFunction>
Tensor shuffle_row(const Tensor& x, int64_t factor, std::string_view data_format) {
  return kFunction(x, factor, DataFormat(data_format));
}

const Exports kWindows{
    "nn.functional.common",
    {
        {"nn.functional.unfold",
         +[](const Tensor& x, const Dims& kernel_sizes, const Dims& strides, const Dims& paddings,
             const Dims& dilations) {
           return unfold(x, kernel_sizes, {strides, paddings, dilations});
         },
         "x, kernel_sizes, strides=1, paddings=0, dilations=1, name=None", kFunction,
         "The windows that a convolution reads, as [batch, channels * kernel elements, "
         "windows].\n\n"
         "Four `paddings` are [top, left, bottom, right]."},
        {"fold",
         +[](const Tensor& x, const Literal& output_sizes, const Dims& kernel_sizes,
             const Dims& strides, const Dims& paddings, const Dims& dilations) {
           return fold(x, read_one_or_each("output_sizes", output_sizes, read_integer),
                       kernel_sizes, {strides, paddings, dilations});
         },
         "x|input, output_sizes|output_size, kernel_sizes|kernel_size, strides|stride=1, "
         "paddings|padding=0, dilations|dilation=1, name=None",
         kFunction,
         "Puts the windows of `unfold` back into images, and sums them where they overlap."},
    }};

const Exports kShuffles{
    "nn.functional.vision",
    {
        {"pixel_shuffle", &shuffle_row<pixel_shuffle>,
         "x, upscale_factor, data_format='NCHW', name=None", kFunction,
         "Turns each run of upscale_factor ** 2 channels into a square block of pixels."},
        {"pixel_unshuffle", &shuffle_row<pixel_unshuffle>,
         "x, downscale_factor, data_format='NCHW', name=None", kFunction,
         "The inverse of `pixel_shuffle`."},
    }};

}  // namespace

Tensor unfold(const Tensor& x, const PerAxis& kernel_sizes, const UnfoldOptions& options) {
  if (x.ndim() != 4) fail(ErrorKind::kAssertion, "unfold", "x {} must have 4 axes", x.shape());
  const Patches patches("unfold", x.shape(), window_settings(kernel_sizes, options));
  const Tensor padded = patches.padded == x.shape() ? x : pad(x, patches.before, patches.after);
  return flatten(take(flatten(padded, 2), patches.positions(), 2), 1, 2);
}

Tensor fold(const Tensor& x, const OneOrEach<int64_t>& output_sizes, const PerAxis& kernel_sizes,
            const UnfoldOptions& options) {
  constexpr std::string_view kOp = "fold";
  const auto sizes = resolve_each(kOp, "output_sizes", output_sizes, 2);
  check(x.ndim() == 3, kOp, "x {} must have 3 axes", x.shape());
  check_type(is_floating(x.dtype()) || is_complex(x.dtype()), kOp,
             "needs floating-point or complex numbers, not {}", x.dtype());
  check(sizes[0] > 0 && sizes[1] > 0, kOp, "output_sizes [{}, {}] must be positive", sizes[0],
        sizes[1]);
  const Patches patches(kOp, {1, 1, sizes[0], sizes[1]}, window_settings(kernel_sizes, options));
  check(x.shape(1) % patches.taps == 0 && x.shape(2) == patches.count, kOp,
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

Tensor pixel_shuffle(const Tensor& x, int64_t factor, const DataFormat& data_format) {
  constexpr std::string_view kOp = "pixel_shuffle";
  const int64_t r = factor;
  const bool channels_last = is_channels_last(kOp, data_format, formats_for(2));
  const auto [n, channels, h, w] = sizes_of(kOp, x, r, channels_last);
  check(channels % (r * r) == 0, kOp, "{} channels do not fill blocks of {} by {}", channels, r, r);
  const int64_t c = channels / (r * r);
  const int64_t height = checked_multiply(h, r);
  const int64_t width = checked_multiply(w, r);
  return channels_last ? regroup(x, {n, h, w, c, r, r}, {0, 1, 4, 2, 5, 3}, {n, height, width, c})
                       : regroup(x, {n, c, r, r, h, w}, {0, 1, 4, 2, 5, 3}, {n, c, height, width});
}

Tensor pixel_unshuffle(const Tensor& x, int64_t factor, const DataFormat& data_format) {
  constexpr std::string_view kOp = "pixel_unshuffle";
  const int64_t r = factor;
  const bool channels_last = is_channels_last(kOp, data_format, formats_for(2));
  const auto [n, c, height, width] = sizes_of(kOp, x, r, channels_last);
  check(height % r == 0 && width % r == 0, kOp, "the factor {} does not divide the sizes {} and {}",
        r, height, width);
  const int64_t channels = checked_multiply(c, r * r);
  const int64_t h = height / r;
  const int64_t w = width / r;
  return channels_last ? regroup(x, {n, h, r, w, r, c}, {0, 1, 3, 5, 2, 4}, {n, h, w, channels})
                       : regroup(x, {n, c, h, r, w, r}, {0, 1, 3, 5, 2, 4}, {n, channels, h, w});
}

}  // namespace oarlock
