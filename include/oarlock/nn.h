// The common layers. Their starting values and state-dict keys are those of the Python classes,
// and their tensors have the default dtype.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "oarlock/distributed/group.h"
#include "oarlock/nn/layer.h"
#include "oarlock/ops/conv.h"
#include "oarlock/ops/operators.h"
#include "oarlock/ops/pool.h"

namespace oarlock::nn {

// A function as a layer. It has no parameters.
class Lambda : public Layer {
 public:
  explicit Lambda(std::function<Tensor(const Tensor&)> function) : function_(std::move(function)) {}
  Tensor forward(const Tensor& x) override { return function_(x); }

 private:
  std::function<Tensor(const Tensor&)> function_;
};

// Runs layers, and functions of a tensor, one after another. They are named "0", "1", ...
//
//   nn::Sequential net(nn::Linear(2, 32), nn::Tanh(), nn::Linear(32, 1));
class Sequential : public Layer {
 public:
  template <class... Layers>
  explicit Sequential(Layers... layers) {
    (append(std::move(layers)), ...);
  }

  Lambda& append(std::function<Tensor(const Tensor&)> function) {
    return append(Lambda(std::move(function)));
  }
  template <std::derived_from<Layer> L>
  L& append(L layer) {
    L& added = add(std::to_string(size()), std::move(layer));
    steps_.push_back(&added);
    return added;
  }
  int64_t size() const { return static_cast<int64_t>(steps_.size()); }
  // A negative index counts from the end.
  Layer& operator[](int64_t index) const;
  Tensor forward(const Tensor& x) override;

 private:
  std::vector<Layer*> steps_;
};

// x @ weight + bias
class Linear : public Layer {
 public:
  Linear(int64_t in_features, int64_t out_features, bool with_bias = true);
  Tensor forward(const Tensor& x) override;

  const Tensor weight;  // [in_features, out_features], Xavier uniform.
  const Tensor bias;    // Zeros, or undefined.
};

class Conv2D : public Layer {
 public:
  Conv2D(int64_t in_channels, int64_t out_channels, const PerAxis& kernel_size,
         ConvOptions options = {}, bool with_bias = true);
  Tensor forward(const Tensor& x) override;

  const Tensor weight;  // [out_channels, in_channels / groups, height, width], Gaussian.
  const Tensor bias;    // Zeros, or undefined.

 private:
  ConvOptions options_;
};

// Maps integer ids to rows of `weight`. The id `padding_idx` gives zeros and is not trained.
class Embedding : public Layer {
 public:
  // With `sparse`, the weight gets a row-sparse gradient (oarlock/row_sparse.h).
  Embedding(int64_t num_embeddings, int64_t embedding_dim, std::optional<int64_t> padding_idx = {},
            bool sparse = false);
  Tensor forward(const Tensor& x) override;

  const Tensor weight;  // [num_embeddings, embedding_dim], Xavier uniform.

 private:
  std::optional<int64_t> padding_idx_;
  bool sparse_;
};

// Normalises over the last axis, or over as many last axes as `normalized_shape` lists.
class LayerNorm : public Layer {
 public:
  explicit LayerNorm(int64_t width, double epsilon = 1e-5) : LayerNorm(Shape{width}, epsilon) {}
  explicit LayerNorm(const Shape& normalized_shape, double epsilon = 1e-5);
  Tensor forward(const Tensor& x) override;

  const Tensor weight;  // Flat.
  const Tensor bias;

 private:
  Shape normalized_shape_;
  double epsilon_;
};

// Normalises each channel of [N, C, H, W]: by the batch's statistics in training, else by the
// running ones.
class BatchNorm2D : public Layer {
 public:
  explicit BatchNorm2D(int64_t num_features, double momentum = 0.9, double epsilon = 1e-5);
  Tensor forward(const Tensor& x) override;

  const Tensor weight;
  const Tensor bias;
  const Tensor running_mean;      // Saved as "_mean".
  const Tensor running_variance;  // Saved as "_variance".

 private:
  double momentum_;
  double epsilon_;
};

// As BatchNorm2D for [N, C, ...], but the batch is that of all ranks of `group` together.
class SyncBatchNorm : public Layer {
 public:
  explicit SyncBatchNorm(int64_t num_features, double momentum = 0.9, double epsilon = 1e-5,
                         distributed::Group group = {});
  Tensor forward(const Tensor& x) override;

  const Tensor weight;
  const Tensor bias;
  const Tensor running_mean;      // Saved as "_mean".
  const Tensor running_variance;  // Saved as "_variance".

 private:
  double momentum_;
  double epsilon_;
  distributed::Group group_;
};

// In training, zeroes each element with probability `p` and scales the rest up to match.
class Dropout : public Layer {
 public:
  explicit Dropout(double p = 0.5) : p_(p) {}
  Tensor forward(const Tensor& x) override;

 private:
  double p_;
};

class MaxPool2D : public Layer {
 public:
  explicit MaxPool2D(PerAxis kernel_size, PoolOptions options = {})
      : kernel_size_(std::move(kernel_size)), options_(std::move(options)) {}
  Tensor forward(const Tensor& x) override { return max_pool2d(x, kernel_size_, options_); }

 private:
  PerAxis kernel_size_;
  PoolOptions options_;
};

// Merges a range of axes: by default, all but the batch's.
class Flatten : public Layer {
 public:
  explicit Flatten(int64_t start_axis = 1, int64_t stop_axis = -1)
      : start_axis_(start_axis), stop_axis_(stop_axis) {}
  Tensor forward(const Tensor& x) override { return x.flatten(start_axis_, stop_axis_); }

 private:
  int64_t start_axis_;
  int64_t stop_axis_;
};

class ReLU : public Layer {
 public:
  Tensor forward(const Tensor& x) override;
};

class Sigmoid : public Layer {
 public:
  Tensor forward(const Tensor& x) override;
};

class Tanh : public Layer {
 public:
  Tensor forward(const Tensor& x) override;
};

class GELU : public Layer {
 public:
  explicit GELU(bool approximate = false) : approximate_(approximate) {}
  Tensor forward(const Tensor& x) override;

 private:
  bool approximate_;
};

class Softmax : public Layer {
 public:
  explicit Softmax(int64_t axis = -1) : axis_(axis) {}
  Tensor forward(const Tensor& x) override;

 private:
  int64_t axis_;
};

}  // namespace oarlock::nn
