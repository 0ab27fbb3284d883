// Whole Jacobians: vmap of a product with the Jacobian, over a basis.
#include <algorithm>

#include "func/results.h"
#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/shape/slicing.h"
#include "oarlock/ops/shape/transpose.h"

namespace oarlock::func {
namespace {

// The elements of several tensors, numbered through.
class Basis {
 public:
  Basis(std::span<const Tensor> tensors, std::string_view op) : tensors_(tensors) {
    check(!tensors.empty(), op, "there is no tensor to differentiate");
    check_real(tensors, op);
    for (const Tensor& x : tensors) {
      lengths_.push_back(x.numel());
      count_ += x.numel();
    }
  }

  static void check_real(std::span<const Tensor> tensors, std::string_view op) {
    for (const Tensor& x : tensors) {
      check_type(is_floating(x.dtype()), op, "needs real floating tensors, not one of {}",
                 x.dtype());
    }
  }

  Tensor numbers() const { return arange(count_).to(tensors_[0].place()); }

  // Zeros, but for a one at the element with that number.
  std::vector<Tensor> vector(const Tensor& number) const {
    std::vector<Tensor> parts = split_sections(numbers() == number, lengths_, 0);
    for (size_t i = 0; i < parts.size(); ++i) {
      parts[i] = reshape_exactly(parts[i].astype(tensors_[i].dtype()), tensors_[i].shape());
    }
    return parts;
  }

  // Cuts the axis of `products` that runs over the basis, which is its first or last, into the
  // shapes of the tensors.
  std::vector<Tensor> blocks(const Tensor& products, int axis) const {
    std::vector<Tensor> parts =
        lengths_.size() == 1 ? std::vector{products} : split_sections(products, lengths_, axis);
    for (size_t i = 0; i < parts.size(); ++i) {
      Shape shape(products.shape().begin(), products.shape().begin() + axis);
      shape.append(tensors_[i].shape().begin(), tensors_[i].shape().end());
      shape.append(products.shape().begin() + axis + 1, products.shape().end());
      parts[i] = reshape_exactly(parts[i], shape);
    }
    return parts;
  }

 private:
  std::span<const Tensor> tensors_;
  Dims lengths_;
  int64_t count_ = 0;
};

Jacobians with_own_blocks(Jacobians found) {
  for (std::vector<Tensor>& row : found.blocks) {
    for (Tensor& block : row) block = own_result(std::move(block));
  }
  return found;
}

}  // namespace

Jacobians jacrev(const TensorsFunction& f, const std::vector<Tensor>& inputs, int64_t chunk_size,
                 const OutputCount& wanted) {
  Basis::check_real(inputs, "jacrev");
  const Pullback pullback(f, inputs);
  Jacobians found{pullback.outputs()};
  const size_t count = std::min(wanted ? wanted() : SIZE_MAX, found.outputs.size());
  const Basis basis(std::span(found.outputs).first(count), "jacrev");
  const auto row = [&](const std::vector<Tensor>& number) {
    std::vector<Tensor> cotangents = basis.vector(number[0]);
    cotangents.resize(found.outputs.size());
    return pullback(cotangents);
  };
  for (const Tensor& rows : vmap(row, {basis.numbers()}, {.chunk_size = chunk_size}).outputs) {
    const std::vector<Tensor> blocks = basis.blocks(rows, 0);
    found.blocks.resize(blocks.size());
    for (size_t i = 0; i < blocks.size(); ++i) found.blocks[i].push_back(blocks[i]);
  }
  return with_own_blocks(std::move(found));
}

Jacobians jacfwd(const TensorsFunction& f, const std::vector<Tensor>& inputs,
                 Randomness randomness) {
  const Basis basis(inputs, "jacfwd");
  Jacobians found;
  const auto column = [&](const std::vector<Tensor>& number) {
    JacobianProduct product = func::jvp(f, inputs, basis.vector(number[0]));
    found.outputs = std::move(product.outputs);
    Basis::check_real(found.outputs, "jacfwd");
    return product.products;
  };
  for (const Tensor& columns : vmap(column, {basis.numbers()}, {randomness}).outputs) {
    found.blocks.push_back(basis.blocks(moveaxis(columns, 0, -1), columns.ndim() - 1));
  }
  return with_own_blocks(std::move(found));
}

Function jacrev(Function f) {
  return [f = on_lists(std::move(f))](const Tensor& x) { return jacrev(f, {x}).blocks[0][0]; };
}

Function jacfwd(Function f) {
  return [f = on_lists(std::move(f))](const Tensor& x) { return jacfwd(f, {x}).blocks[0][0]; };
}

Function hessian(Function f) { return jacfwd(jacrev(std::move(f))); }

}  // namespace oarlock::func
