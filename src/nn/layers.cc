#include <cmath>

#include "core/check.h"
#include "core/shape.h"
#include "oarlock/nn.h"
#include "oarlock/ops/batch_norm.h"
#include "oarlock/ops/conv.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/dropout.h"
#include "oarlock/ops/elementwise/activation.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/layer_norm.h"
#include "oarlock/ops/linalg.h"
#include "oarlock/ops/operators.h"
#include "oarlock/ops/per_axis.h"
#include "oarlock/ops/random.h"
#include "oarlock/ops/softmax.h"

namespace oarlock::nn {
namespace {

Tensor xavier_uniform(const char* layer, int64_t rows, int64_t columns) {
  check(rows > 0 && columns > 0, layer, "sizes must be positive, got {} and {}", rows, columns);
  const double limit = std::sqrt(6 / (static_cast<double>(rows) + static_cast<double>(columns)));
  return uniform({rows, columns}, -limit, limit);
}

Tensor conv_weight(int64_t in_channels, int64_t out_channels, const Dims& kernel, int64_t groups) {
  check(kernel.size() == 1 || kernel.size() == 2, "Conv2D",
        "kernel_size must be one or two numbers, got {}", kernel);
  const Shape ungrouped{out_channels, in_channels, kernel[0], kernel.back()};
  check(checked_numel(ungrouped, "Conv2D") > 0, "Conv2D",
        "channels and kernel sizes must be positive, got {}", ungrouped);
  check(groups > 0 && in_channels % groups == 0 && out_channels % groups == 0, "Conv2D",
        "{} groups do not divide {} and {} channels", groups, in_channels, out_channels);
  const auto fan_in = static_cast<double>(product(ungrouped, 1, 4));
  return normal({out_channels, in_channels / groups, kernel[0], kernel.back()}, 0,
                std::sqrt(2 / fan_in));
}

Tensor embedding_weight(int64_t rows, int64_t columns, std::optional<int64_t> padding_idx) {
  Tensor weight = xavier_uniform("Embedding", rows, columns);
  if (padding_idx) {
    check(*padding_idx >= -rows && *padding_idx < rows, "Embedding",
          "padding_idx {} is outside a table of {} rows", *padding_idx, rows);
    weight.set({*padding_idx}, 0);
  }
  return weight;
}

}  // namespace

Layer& Sequential::operator[](int64_t index) const {
  if (index < -size() || index >= size()) {
    fail(ErrorKind::kOutOfRange, "Sequential", "index {} is outside its {} layers", index, size());
  }
  return *steps_[index < 0 ? index + size() : index];
}

Tensor Sequential::forward(const Tensor& x) {
  Tensor result = x;
  for (Layer* step : steps_) result = (*step)(result);
  return result;
}

Linear::Linear(int64_t in_features, int64_t out_features, bool with_bias)
    : weight(add_parameter("weight", xavier_uniform("Linear", in_features, out_features))),
      bias(with_bias ? add_parameter("bias", zeros({out_features})) : Tensor()) {}

Tensor Linear::forward(const Tensor& x) { return linear(x, weight, bias); }

Conv2D::Conv2D(int64_t in_channels, int64_t out_channels, const PerAxis& kernel_size,
               ConvOptions options, bool with_bias)
    : weight(add_parameter(
          "weight", conv_weight(in_channels, out_channels, kernel_size.values, options.groups))),
      bias(with_bias ? add_parameter("bias", zeros({out_channels})) : Tensor()),
      options_(std::move(options)) {}

Tensor Conv2D::forward(const Tensor& x) { return conv2d(x, weight, bias, options_); }

Embedding::Embedding(int64_t num_embeddings, int64_t embedding_dim,
                     std::optional<int64_t> padding_idx, bool sparse)
    : weight(add_parameter("weight", embedding_weight(num_embeddings, embedding_dim, padding_idx))),
      padding_idx_(padding_idx),
      sparse_(sparse) {}

Tensor Embedding::forward(const Tensor& x) { return embedding(x, weight, padding_idx_, sparse_); }

LayerNorm::LayerNorm(const Shape& normalized_shape, double epsilon)
    : weight(add_parameter("weight", ones({checked_numel(normalized_shape, "LayerNorm")}))),
      bias(add_parameter("bias", zeros_like(weight))),
      normalized_shape_(normalized_shape),
      epsilon_(epsilon) {}

Tensor LayerNorm::forward(const Tensor& x) {
  return layer_norm(x, normalized_shape_, weight, bias, epsilon_);
}

BatchNorm2D::BatchNorm2D(int64_t num_features, double momentum, double epsilon)
    : weight(add_parameter("weight", ones({num_features}))),
      bias(add_parameter("bias", zeros({num_features}))),
      running_mean(add_buffer("_mean", zeros({num_features}))),
      running_variance(add_buffer("_variance", ones({num_features}))),
      momentum_(momentum),
      epsilon_(epsilon) {}

Tensor BatchNorm2D::forward(const Tensor& x) {
  check(x.ndim() == 4, "BatchNorm2D", "the input must be [N, C, H, W], got {}", x.shape());
  return batch_norm(x, running_mean, running_variance, weight, bias,
                    {.training = training(), .momentum = momentum_, .epsilon = epsilon_});
}

Tensor Dropout::forward(const Tensor& x) { return dropout(x, p_, {.training = training()}); }

Tensor ReLU::forward(const Tensor& x) { return relu(x); }

Tensor Sigmoid::forward(const Tensor& x) { return sigmoid(x); }

Tensor Tanh::forward(const Tensor& x) { return tanh(x); }

Tensor GELU::forward(const Tensor& x) { return gelu(x, approximate_); }

Tensor Softmax::forward(const Tensor& x) { return softmax(x, axis_); }

}  // namespace oarlock::nn
