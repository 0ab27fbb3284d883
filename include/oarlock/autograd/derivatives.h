// Jacobians, Hessians, products with a Jacobian, and checks of gradients. Results can be
// differentiated again, unless they are computed while recording is off.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "oarlock/tensor.h"

namespace oarlock {

// The derivative of each element of `y` by each element of `x`; zeros if `y` does not depend on it.
// Each element of `y` costs one backward pass, which runs when a subscript first asks for it.
class Jacobian {
 public:
  // With `batched`, the first axis of both counts samples, which must not depend on one another.
  Jacobian(const Tensor& y, const Tensor& x, bool batched = false);

  // The batch axis if there is one, the other axes of `y`, then the other axes of `x`.
  const Shape& shape() const { return shape_; }

  // Subscripts are those of a tensor. The results are copies.
  Tensor get(std::span<const Index> indices);
  Tensor operator[](const Index& index) { return get({&index, 1}); }
  Tensor operator[](std::initializer_list<Index> indices) { return get(indices); }
  Tensor whole() { return get({}); }

  // Visits the handles that this owns, for a garbage collector.
  template <class Visit>
  void for_each_tensor(const Visit& visit) const {
    visit(y_);
    visit(x_);
    for (const Row& kept : rows_) visit(kept.gradient);
  }

 private:
  struct Row {
    Tensor gradient;
    bool recorded = false;
  };
  void compute_rows(std::vector<int64_t> elements);

  Tensor y_;  // [samples, elements]
  Tensor x_;
  int64_t x_version_;
  int batch_axes_;
  int first_x_axis_;
  Shape shape_;
  std::vector<Row> rows_;
};

// The second derivatives of `y`, which has one element, or with `batched` one for each sample.
// Entry [i][j] is the Jacobian, by xs[j], of the gradient of xs[i].
std::vector<std::vector<Jacobian>> hessian(const Tensor& y, const std::vector<Tensor>& xs,
                                           bool batched = false);

// It is given copies of the inputs, and may write to them.
using TensorsFunction = std::function<std::vector<Tensor>(const std::vector<Tensor>&)>;

struct JacobianProduct {
  std::vector<Tensor> outputs;  // Of the function.
  std::vector<Tensor> products;
};

// The gradient of each input, given one for each output in `v`. An empty `v` means all ones.
JacobianProduct vjp(const TensorsFunction& function, const std::vector<Tensor>& inputs,
                    const std::vector<Tensor>& v = {});
// The derivative of each output along `v`, which has a direction for each input, or is empty.
JacobianProduct jvp(const TensorsFunction& function, const std::vector<Tensor>& inputs,
                    const std::vector<Tensor>& v = {});

struct GradcheckOptions {
  int order = 1;      // Every order up to this one is checked.
  double eps = 1e-6;  // The step of the central differences.
  double atol = 1e-6;
  double rtol = 1e-5;
};

struct GradcheckResult {
  std::string failure;  // Names the first derivative that is wrong. Empty if none is.
  explicit operator bool() const { return failure.empty(); }
};

// Compares the gradients of `function` with finite differences, in every element of each input
// with stop_gradient=false. Those inputs, and the outputs, are float64 or complex128.
[[nodiscard]] GradcheckResult gradcheck(const TensorsFunction& function,
                                        const std::vector<Tensor>& inputs,
                                        const GradcheckOptions& options = {});

}  // namespace oarlock
