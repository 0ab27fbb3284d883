// Pooling of [N, C, ...] tensors, over 1 to 3 spatial axes. An input with its channels innermost in
// memory gives such a result.
//
//   max_pool2d(x, 3, {.stride = 2, .padding = "SAME"})
//   adaptive_avg_pool2d(x, {std::nullopt, 7})
#pragma once

#include <optional>

#include "oarlock/ops/arguments.h"
#include "oarlock/tensor.h"

namespace oarlock {

struct PoolOptions {
  PerAxis stride = {};  // The kernel size, if empty.
  Padding padding = 0;
  bool ceil_mode = false;     // Keeps a last window that hangs over the padded edge.
  bool same_padding = false;  // The same as the padding "SAME".
  DataFormat data_format = {};
};

// NaN wins, and the first of tied maxima gets the gradient.
Tensor max_pool1d(const Tensor& x, const PerAxis& kernel_size, const PoolOptions& options = {});
Tensor max_pool2d(const Tensor& x, const PerAxis& kernel_size, const PoolOptions& options = {});
Tensor max_pool3d(const Tensor& x, const PerAxis& kernel_size, const PoolOptions& options = {});

struct MaxPoolResult {
  Tensor values;
  // int32: the row-major position of each maximum within its channel, such as row * W + column, or
  // -1 for a window that covers only padding.
  Tensor mask;
};
MaxPoolResult max_pool1d_with_mask(const Tensor& x, const PerAxis& kernel_size,
                                   const PoolOptions& options = {});
MaxPoolResult max_pool2d_with_mask(const Tensor& x, const PerAxis& kernel_size,
                                   const PoolOptions& options = {});
MaxPoolResult max_pool3d_with_mask(const Tensor& x, const PerAxis& kernel_size,
                                   const PoolOptions& options = {});

// `exclusive` leaves padding out of the divisor. With `divisor_override`, each mean is rescaled by
// the kernel's number of elements over that number.
Tensor avg_pool1d(const Tensor& x, const PerAxis& kernel_size, const PoolOptions& options = {},
                  bool exclusive = true, std::optional<double> divisor_override = {});
Tensor avg_pool2d(const Tensor& x, const PerAxis& kernel_size, const PoolOptions& options = {},
                  bool exclusive = true, std::optional<double> divisor_override = {});
Tensor avg_pool3d(const Tensor& x, const PerAxis& kernel_size, const PoolOptions& options = {},
                  bool exclusive = true, std::optional<double> divisor_override = {});

// The spatial sizes of an adaptive pool's result. std::nullopt keeps the size of an axis.
using AdaptiveSize = OneOrEach<std::optional<int64_t>>;

// Of m windows on an axis of length n, number i spans floor(i * n / m) up to ceil((i + 1) * n / m).
Tensor adaptive_avg_pool1d(const Tensor& x, const AdaptiveSize& output_size);
Tensor adaptive_avg_pool2d(const Tensor& x, const AdaptiveSize& output_size,
                           const DataFormat& data_format = {});
Tensor adaptive_avg_pool3d(const Tensor& x, const AdaptiveSize& output_size,
                           const DataFormat& data_format = {});

Tensor adaptive_max_pool1d(const Tensor& x, const AdaptiveSize& output_size);
Tensor adaptive_max_pool2d(const Tensor& x, const AdaptiveSize& output_size);
Tensor adaptive_max_pool3d(const Tensor& x, const AdaptiveSize& output_size);
MaxPoolResult adaptive_max_pool1d_with_mask(const Tensor& x, const AdaptiveSize& output_size);
MaxPoolResult adaptive_max_pool2d_with_mask(const Tensor& x, const AdaptiveSize& output_size);
MaxPoolResult adaptive_max_pool3d_with_mask(const Tensor& x, const AdaptiveSize& output_size);

// (the sum of x^p over each window)^(1 / p), or for an infinite p the maximum.
Tensor lp_pool1d(const Tensor& x, double p, const PerAxis& kernel_size,
                 const PoolOptions& options = {});
Tensor lp_pool2d(const Tensor& x, double p, const PerAxis& kernel_size,
                 const PoolOptions& options = {});

struct FractionalOptions {
  PerAxis kernel_size = {};  // If empty, each window reaches to the next.
  // In (0, 1): decides where the longer steps between windows fall. By default it is drawn.
  std::optional<double> offset = {};
  bool with_mask = false;
};

// Max pooling by a ratio that need not be whole. The mask is undefined unless it is asked for.
MaxPoolResult fractional_max_pool2d(const Tensor& x, const AdaptiveSize& output_size,
                                    const FractionalOptions& options = {});
MaxPoolResult fractional_max_pool3d(const Tensor& x, const AdaptiveSize& output_size,
                                    const FractionalOptions& options = {});

}  // namespace oarlock
