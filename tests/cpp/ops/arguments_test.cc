// Paddle's forms of padding, data formats and sizes, as C++ callers write them.
#include <gtest/gtest.h>

#include "oarlock/autograd.h"
#include "oarlock/ops/batch_norm.h"
#include "oarlock/ops/conv.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/creation/from_host.h"
#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/dropout.h"
#include "oarlock/ops/group_norm.h"
#include "oarlock/ops/interpolate.h"
#include "oarlock/ops/operators.h"
#include "oarlock/ops/patches.h"
#include "oarlock/ops/pool.h"
#include "oarlock/ops/random.h"
#include "oarlock/ops/shape/pad.h"
#include "oarlock/ops/shape/transpose.h"

namespace oarlock {
namespace {

using Floats = std::vector<float>;

Tensor counting(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t size : shape) count *= size;
  return arange(count).astype(kFloat32).reshape(shape);
}

Tensor channels_last(const Tensor& x) { return moveaxis(x, 1, -1); }

void expect_equal(const Tensor& got, const Tensor& want) {
  EXPECT_EQ(got.shape(), want.shape());
  EXPECT_EQ(got.to_vector<float>(), want.to_vector<float>());
}

// The message of the Error that `call` throws, which starts with its kind.
std::string error_of(const auto& call) {
  try {
    call();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

#define EXPECT_ERROR(call, start) \
  EXPECT_EQ(error_of([&] { call; }).substr(0, sizeof(start) - 1), start)

TEST(Arguments, EveryFormOfPaddingAddsTheSameZeros) {
  const Tensor x = counting({1, 2, 4, 5});
  const Tensor weight = counting({3, 2, 2, 3});
  const auto convolved = [&](const Padding& padding) {
    return conv2d(x, weight, {}, {.padding = padding});
  };
  const auto padded_first = [&](int64_t top, int64_t bottom, int64_t left, int64_t right) {
    return conv2d(pad(x, {0, 0, top, left}, {0, 0, bottom, right}), weight);
  };
  expect_equal(convolved(1), padded_first(1, 1, 1, 1));
  expect_equal(convolved({1, 2}), padded_first(1, 1, 2, 2));
  expect_equal(convolved(Dims{1, 0, 2, 3}), padded_first(1, 0, 2, 3));
  expect_equal(convolved({{0, 0}, {0, 0}, {1, 0}, {2, 3}}), padded_first(1, 0, 2, 3));
  expect_equal(convolved("valid"), padded_first(0, 0, 0, 0));
  expect_equal(convolved(std::string("SAME")), padded_first(0, 1, 1, 1));
  expect_equal(conv2d(x, weight, {}, {.padding = "SAME", .dilation = 2}), convolved("SAME"));
  expect_equal(conv2d(channels_last(x), weight, {},
                      {.padding = {{0, 0}, {1, 0}, {2, 3}, {0, 0}}, .data_format = "NHWC"}),
               channels_last(padded_first(1, 0, 2, 3)));

  EXPECT_ERROR(convolved("full"), "(InvalidArgument) conv2d: padding must be 'SAME' or 'VALID'");
  EXPECT_ERROR(convolved({1, 1, 1}), "(InvalidArgument) conv2d: padding must be an integer");
  EXPECT_ERROR(convolved({{0, 0}, {1, 0}, {2, 3}, {0, 0}}),
               "(InvalidArgument) conv2d: padding must be an integer");
}

TEST(Arguments, EveryFunctionTakesChannelsLast) {
  const Tensor x = counting({2, 4, 4, 6});
  const Tensor per_channel = counting({4}) + 1;
  const std::function<Tensor(const Tensor&, const DataFormat&)> functions[] = {
      [](auto& x, auto& format) {
        return conv2d(x, ones({2, 4, 2, 2}), {}, {.data_format = format});
      },
      [](auto& x, auto& format) {
        return conv2d_transpose(x, ones({4, 2, 2, 2}), {}, {.data_format = format});
      },
      [](auto& x, auto& format) { return max_pool2d(x, 2, {.data_format = format}); },
      [](auto& x, auto& format) {
        return max_pool2d_with_mask(x, 2, {.data_format = format}).mask;
      },
      [](auto& x, auto& format) { return avg_pool2d(x, 2, {.data_format = format}); },
      [](auto& x, auto& format) {
        return adaptive_avg_pool2d(x, {std::nullopt, 3}, format);
      },
      [](auto& x, auto& format) {
        return zeropad2d(x, {1, 0, 2, 3}, format);
      },
      [](auto& x, auto& format) {
        return pad(x, {1, 0, 2, 3}, {.mode = PadMode::kReflect, .data_format = format});
      },
      [](auto& x, auto& format) {
        return interpolate(x, {.size = {3, 7}, .data_format = format});
      },
      [](auto& x, auto& format) { return pixel_shuffle(x, 2, format); },
      [](auto& x, auto& format) { return pixel_unshuffle(x, 2, format); },
      [](auto& x, auto& format) { return group_norm(x, 2, {}, {}, 1e-5, format); },
      [](auto& x, auto& format) { return instance_norm(x, {}, {}, 1e-5, format); },
      [&](auto& x, auto& format) {
        return batch_norm(x, per_channel, per_channel, {}, {}, {.data_format = format});
      },
      [](auto& x, auto& format) {
        seed(1);
        return dropout2d(x, 0.5, true, format);
      },
  };
  for (const auto& function : functions) {
    SCOPED_TRACE(&function - functions);
    expect_equal(function(x, "NCHW"), function(x, {}));
    expect_equal(function(channels_last(x), "NHWC"), channels_last(function(x, {})));
    EXPECT_NE(error_of([&] { function(x, "CHWN"); }).find("data_format must be"),
              std::string::npos);
  }
}

TEST(Arguments, TransposedConvolutionsPickTheirSize) {
  const Tensor x = to_tensor({1.F, 2.F}, {1, 1, 2});
  const auto transposed = [&](const TransposedSize& size) {
    return conv1d_transpose(x, ones({1, 1, 3}), {}, {.stride = 2}, size).to_vector<float>();
  };
  EXPECT_EQ(transposed({}), (Floats{1, 1, 3, 2, 2}));
  EXPECT_EQ(transposed({.output_padding = 1}), (Floats{1, 1, 3, 2, 2, 0}));
  EXPECT_EQ(transposed({.output_size = 6}), (Floats{1, 1, 3, 2, 2, 0}));
  EXPECT_ERROR(transposed({.output_size = 7}), "(InvalidArgument) conv1d_transpose: output_size");
  EXPECT_ERROR(transposed({1, 6}), "(InvalidArgument) conv1d_transpose: give output_padding or");
}

TEST(Arguments, PoolsOfEveryRank) {
  const Tensor line = counting({1, 1, 5});
  EXPECT_EQ(max_pool1d(line, 2, {.ceil_mode = true}).to_vector<float>(), (Floats{1, 3, 4}));
  EXPECT_EQ(avg_pool1d(line, 2, {.padding = "SAME"}).to_vector<float>(), (Floats{0.5, 2.5, 4}));
  EXPECT_EQ(adaptive_avg_pool1d(line, 2).to_vector<float>(), (Floats{1, 3}));
  EXPECT_EQ(adaptive_max_pool1d_with_mask(-line, 2).mask.to_vector<float>(), (Floats{0, 2}));
  const Tensor volume = counting({1, 1, 2, 2, 2});
  EXPECT_EQ(max_pool3d_with_mask(volume, {2, 1, 2}).mask.to_vector<float>(), (Floats{5, 7}));
  EXPECT_EQ(avg_pool3d(volume, 2, {}, true, 1).item(), 28);
  EXPECT_EQ(adaptive_max_pool3d(volume, {1, std::nullopt, 1}).to_vector<float>(), (Floats{5, 7}));

  EXPECT_ERROR(max_pool1d(line, 2, {.padding = "VALID", .ceil_mode = true}),
               "(InvalidArgument) max_pool1d: padding='VALID' does not go with ceil_mode");
  EXPECT_ERROR(adaptive_avg_pool3d(volume, {1, 1}),
               "(InvalidArgument) adaptive_avg_pool3d: output_size must be a number or 3");
}

TEST(Arguments, TheNumberOfWidthsDecidesThePaddedAxes) {
  const Tensor x = ones({1, 1, 3});
  EXPECT_EQ(pad(x, {1, 2}).shape(), (Shape{1, 1, 6}));
  EXPECT_EQ(pad(x, {1, 2}, {.data_format = "nlc"}).shape(), (Shape{1, 4, 3}));
  EXPECT_EQ(pad(x, {1, 2, 0, 1}).shape(), (Shape{1, 2, 6}));
  EXPECT_EQ(pad(x, {1, 2, 0, 1, 0, -1}).shape(), (Shape{4, 2, 2}));
  EXPECT_EQ(pad(x, {1, 2, 0, 1, 0, 0}, {.pad_from_left_axis = false}).shape(), (Shape{1, 2, 6}));
  EXPECT_EQ(pad(counting({1, 1, 3}), {2, 1}, {.mode = PadMode::kCircular}).to_vector<float>(),
            (Floats{1, 2, 0, 1, 2, 0}));
  // The overload with a list for each end.
  EXPECT_EQ(pad(ones({2}), {1}, {0}).to_vector<float>(), (Floats{0, 1, 1}));

  EXPECT_ERROR(pad(x, {1, 2, 3}), "(InvalidArgument) pad: every axis needs two widths");
  EXPECT_ERROR(pad(ones({3}), {1, 1}, {.mode = PadMode::kReflect}), "(Assertion) pad: reflect");
}

TEST(Arguments, InterpolateTakesSizesOrScales) {
  const Tensor x = counting({1, 1, 2, 4});
  EXPECT_EQ(interpolate(x, {.size = 3}).shape(), (Shape{1, 1, 3, 3}));
  EXPECT_EQ(interpolate(x, {.size = Shape{5, 1}}).shape(), (Shape{1, 1, 5, 1}));
  EXPECT_EQ(interpolate(x, {.scale_factor = 2}).shape(), (Shape{1, 1, 4, 8}));
  EXPECT_EQ(interpolate(x, {.scale_factor = {1.7, 0.6}}).shape(), (Shape{1, 1, 3, 2}));
  EXPECT_EQ(interpolate(x, {.size = 1, .mode = InterpolateMode::kArea}).item(), 3.5);
  const InterpolateOptions corners{
      .size = 3, .mode = InterpolateMode::kLinear, .align_corners = true};
  EXPECT_EQ(upsample(counting({1, 1, 2}), corners).to_vector<float>(), (Floats{0, 0.5, 1}));

  EXPECT_ERROR(interpolate(x, {}), "(InvalidArgument) interpolate: give either");
  EXPECT_ERROR(interpolate(x, {.size = {3}}),
               "(InvalidArgument) interpolate: size must be a number");
  EXPECT_ERROR(interpolate(x, {.size = 0}), "(Assertion) interpolate: size must be positive");
  EXPECT_ERROR(interpolate(x, corners), "(InvalidArgument) interpolate: mode 'linear' takes 3");
}

TEST(Arguments, UnfoldPadsTopLeftBottomRight) {
  const Tensor x = counting({1, 1, 2, 2}) + 1;
  const UnfoldOptions left{.paddings = {0, 1, 0, 0}};
  EXPECT_EQ(unfold(x, 1, left).to_vector<float>(), (Floats{0, 1, 2, 0, 3, 4}));
  expect_equal(fold(unfold(x, 1, left), 2, 1, left), x);
}

}  // namespace
}  // namespace oarlock
