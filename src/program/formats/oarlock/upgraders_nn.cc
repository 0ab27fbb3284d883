// Upgraders of the functions of nn.functional.
//
// Release 0.1.0 resolved data formats, padding forms and sizes in Python, and stored the results.
// So its calls have their channels first, a flat padding, and explicit sizes.
#include "core/check.h"
#include "oarlock/ops/conv.h"
#include "oarlock/ops/group_norm.h"
#include "oarlock/ops/patches.h"
#include "ops/nn/interpolate.h"
#include "ops/nn/pool.h"
#include "ops/shape/pad.h"
#include "program/formats/oarlock/upgraders.h"

namespace oarlock::program::oarlock_format {

namespace {

// Picks among a function's forms for 1, 2 and 3 spatial axes.
template <class Function>
Function* for_axes(int64_t axes, Function* one, Function* two, Function* three) {
  check(axes >= 1 && axes <= 3, {}, "there must be 1 to 3 spatial axes, not {}", axes);
  return axes == 1 ? one : axes == 2 ? two : three;
}

std::vector<Tensor> listed(MaxPoolResult result) {
  TensorOrTuple results = values_or_both(std::move(result));
  if (results.tensor.defined()) results.tuple.push_back(std::move(results.tensor));
  return std::move(results.tuple);
}

template <auto kFunction>
Tensor conv_v1(const Tensor& x, const Tensor& weight, const Tensor& bias, const Dims& stride,
               const Dims& padding, bool same_padding, const Dims& dilation, int64_t groups) {
  return kFunction(x, weight, bias, {stride, padding, dilation, groups, same_padding});
}

Tensor conv_transpose_v1(const Tensor& x, const Tensor& weight, int64_t axes, const Tensor& bias,
                         const Dims& stride, const Dims& padding, bool same_padding,
                         const Dims& dilation, int64_t groups, const Dims& output_padding,
                         const Dims& output_size) {
  return for_axes(axes, conv1d_transpose, conv2d_transpose, conv3d_transpose)(
      x, weight, bias, {stride, padding, dilation, groups, same_padding},
      {output_size.empty() ? output_padding : Dims{0}, output_size});
}

std::vector<Tensor> max_pool_v1(const Tensor& x, int64_t axes, const Dims& kernel_size,
                                const Dims& stride, const Dims& padding, bool same_padding,
                                bool ceil_mode, bool return_mask) {
  const PoolOptions options{stride, padding, ceil_mode, same_padding};
  if (!return_mask) {
    return listed({for_axes(axes, max_pool1d, max_pool2d, max_pool3d)(x, kernel_size, options)});
  }
  return listed(for_axes(axes, max_pool1d_with_mask, max_pool2d_with_mask, max_pool3d_with_mask)(
      x, kernel_size, options));
}

std::vector<Tensor> max_pool2d_v1(const Tensor& x, const Dims& kernel_size, const Dims& stride,
                                  const Dims& padding, bool same_padding, bool ceil_mode,
                                  bool return_mask) {
  return max_pool_v1(x, 2, kernel_size, stride, padding, same_padding, ceil_mode, return_mask);
}

Tensor avg_pool_v1(const Tensor& x, int64_t axes, const Dims& kernel_size, const Dims& stride,
                   const Dims& padding, bool same_padding, bool ceil_mode, bool exclusive,
                   std::optional<double> divisor_override) {
  return for_axes(axes, avg_pool1d, avg_pool2d, avg_pool3d)(
      x, kernel_size, {stride, padding, ceil_mode, same_padding}, exclusive, divisor_override);
}

Tensor avg_pool2d_v1(const Tensor& x, const Dims& kernel_size, const Dims& stride,
                     const Dims& padding, bool same_padding, bool ceil_mode, bool exclusive,
                     std::optional<double> divisor_override) {
  return avg_pool_v1(x, 2, kernel_size, stride, padding, same_padding, ceil_mode, exclusive,
                     divisor_override);
}

std::vector<Tensor> adaptive_max_pool_v1(const Tensor& x, const Dims& sizes, bool return_mask) {
  if (!return_mask) {
    return listed({for_axes(sizes.size(), adaptive_max_pool1d, adaptive_max_pool2d,
                            adaptive_max_pool3d)(x, sizes)});
  }
  return listed(for_axes(sizes.size(), adaptive_max_pool1d_with_mask, adaptive_max_pool2d_with_mask,
                         adaptive_max_pool3d_with_mask)(x, sizes));
}

Tensor adaptive_avg_pool_v1(const Tensor& x, const Dims& sizes) {
  if (sizes.size() == 1) return adaptive_avg_pool1d(x, sizes);
  return sizes.size() == 2 ? adaptive_avg_pool2d(x, sizes) : adaptive_avg_pool3d(x, sizes);
}

Tensor pad_v1(const Tensor& x, const Dims& widths, std::string_view mode, const Scalar& value) {
  return pad_axes(x, widths, parse_pad_mode(mode), value);
}

Tensor interpolate_v1(const Tensor& x, const Dims& size, std::string_view mode, bool align_corners,
                      int64_t align_mode, bool antialias, double first_scale, double second_scale,
                      double third_scale) {
  return resize(x, {size, {first_scale, second_scale, third_scale}},
                {.mode = parse_interpolate_mode(mode),
                 .align_corners = align_corners,
                 .align_mode = align_mode,
                 .antialias = antialias});
}

// Four paddings were [top, bottom, left, right].
UnfoldOptions unfold_options(const Dims& stride, Dims padding, const Dims& dilation) {
  if (padding.size() == 4) std::swap(padding[1], padding[2]);
  return {stride, std::move(padding), dilation};
}

Tensor unfold_v1(const Tensor& x, const Dims& kernel_size, const Dims& stride, const Dims& padding,
                 const Dims& dilation) {
  return unfold(x, kernel_size, unfold_options(stride, padding, dilation));
}

Tensor fold_v1(const Tensor& x, const Dims& output_size, const Dims& kernel_size,
               const Dims& stride, const Dims& padding, const Dims& dilation) {
  return fold(x, output_size, kernel_size, unfold_options(stride, padding, dilation));
}

template <auto kFunction>
Tensor shuffle_v1(const Tensor& x, int64_t factor, bool channels_last) {
  return kFunction(x, factor, channels_last ? "NHWC" : "NCHW");
}

Tensor instance_norm_v1(const Tensor& x, const Tensor& weight, const Tensor& bias, double epsilon) {
  return instance_norm(x, weight, bias, epsilon);
}

}  // namespace

std::vector<FunctionDef> nn_upgraders() {
  constexpr const char* kConv =
      "x, weight, bias=None, stride=1, padding=0, same_padding=False, dilation=1, groups=1";
  constexpr const char* kShuffle = "x, factor, channels_last=False";
  return {
      {"conv1d", &conv_v1<conv1d>, kConv, kInternal, ""},
      {"conv2d", &conv_v1<conv2d>, kConv, kInternal, ""},
      {"conv3d", &conv_v1<conv3d>, kConv, kInternal, ""},
      {"conv_transpose", &conv_transpose_v1,
       "x, weight, axes, bias=None, stride=1, padding=0, same_padding=False, dilation=1, groups=1, "
       "output_padding=0, output_size=None",
       kInternal, ""},
      {"max_pool", &max_pool_v1,
       "x, axes, kernel_size, stride=None, padding=0, same_padding=False, ceil_mode=False, "
       "return_mask=False",
       kInternal, ""},
      {"max_pool2d", &max_pool2d_v1,
       "x, kernel_size, stride=None, padding=0, same_padding=False, ceil_mode=False, "
       "return_mask=False",
       kInternal, ""},
      {"avg_pool", &avg_pool_v1,
       "x, axes, kernel_size, stride=None, padding=0, same_padding=False, ceil_mode=False, "
       "exclusive=True, divisor_override=None",
       kInternal, ""},
      {"avg_pool2d", &avg_pool2d_v1,
       "x, kernel_size, stride=None, padding=0, same_padding=False, ceil_mode=False, "
       "exclusive=True, divisor_override=None",
       kInternal, ""},
      {"adaptive_max_pool", &adaptive_max_pool_v1, "x, output_size, return_mask=False", kInternal,
       ""},
      {"adaptive_avg_pool", &adaptive_avg_pool_v1, "x, output_size", kInternal, ""},
      {"pad", &pad_v1, "x, widths, mode='constant', value=0", kInternal, ""},
      {"interpolate", &interpolate_v1,
       "x, size, mode='nearest', align_corners=False, align_mode=0, antialias=False, "
       "first_scale=0, second_scale=0, third_scale=0",
       kInternal, ""},
      {"unfold_images", &unfold_v1, "x, kernel_size, stride=1, padding=0, dilation=1", kInternal,
       ""},
      {"fold_images", &fold_v1, "x, output_size, kernel_size, stride=1, padding=0, dilation=1",
       kInternal, ""},
      {"pixel_shuffle", &shuffle_v1<pixel_shuffle>, kShuffle, kInternal, ""},
      {"pixel_unshuffle", &shuffle_v1<pixel_unshuffle>, kShuffle, kInternal, ""},
      {"instance_norm", &instance_norm_v1, "x, weight=None, bias=None, epsilon=1e-05", kInternal,
       ""},
  };
}

}  // namespace oarlock::program::oarlock_format
