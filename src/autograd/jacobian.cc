#include <algorithm>

#include "autograd/products.h"
#include "oarlock/autograd/derivatives.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/creation/from_host.h"
#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/shape/broadcast.h"
#include "oarlock/ops/shape/reshape.h"
#include "oarlock/ops/shape/slicing.h"
#include "ops/common.h"

namespace oarlock {
namespace {

void check_batches(const Tensor& y, const Tensor& x, const char* op) {
  check(y.ndim() > 0 && x.ndim() > 0 && y.shape(0) == x.shape(0), op,
        "ys of shape {} and xs of shape {} do not start with the same batch axis", y.shape(),
        x.shape());
}

// For each element of `shape`, its row-major position among the axes from `first` to `last`.
Tensor positions_among(const Shape& shape, int first, int last) {
  Shape kept(shape.size(), 1);
  std::copy(shape.begin() + first, shape.begin() + last, kept.begin() + first);
  return expand(reshape_exactly(arange(product(shape, first, last)), kept), shape);
}

}  // namespace

Jacobian::Jacobian(const Tensor& y, const Tensor& x, bool batched)
    : x_(x),
      x_version_(x.inplace_version()),
      batch_axes_(batched ? 1 : 0),
      first_x_axis_(y.ndim()),
      shape_(y.shape()) {
  if (batched) check_batches(y, x, "jacobian");
  shape_.append(x.shape().begin() + batch_axes_, x.shape().end());
  checked_numel(shape_, "jacobian");
  // A copy, since a later write to `y` would give it another history.
  const GradMode recording(true);
  y_ = reshape_exactly(clone(y),
                       {product(shape_, 0, batch_axes_), product(shape_, batch_axes_, y.ndim())});
  rows_.resize(y_.shape(1));
}

Tensor Jacobian::row(int64_t element) {
  const bool recorded = is_grad_enabled();
  if (const Row& kept = rows_[element]; kept.gradient.defined() && (kept.recorded || !recorded)) {
    return kept.gradient;
  }
  if (!x_.is_leaf() && x_.inplace_version() != x_version_) {
    fail(ErrorKind::kPreconditionNotMet, "jacobian",
         "xs was changed in place before the result was read. Read it first, or change a clone");
  }
  const Tensor seed = zeros_like(y_).set({Slice(), element}, 1);
  rows_[element] = {pull_back({y_}, {x_}, {seed}, recorded)[0], recorded};
  return rows_[element].gradient;
}

// The subscript is applied to the elements' coordinates, which tells the rows that it needs.
Tensor Jacobian::get(std::span<const Index> indices) {
  const auto selected = [&](int first, int last) {
    return get_item(positions_among(shape_, first, last), indices);
  };
  const Tensor elements = selected(batch_axes_, first_x_axis_);
  if (elements.numel() == 0) return zeros(elements.shape(), x_.dtype()).to(x_.place());

  std::vector<int64_t> slots(rows_.size(), -1);
  std::vector<Tensor> needed;
  for (const int64_t element : elements.to_vector<int64_t>()) {
    if (slots[element] >= 0) continue;
    slots[element] = std::ssize(needed);
    needed.push_back(row(element));
  }
  const int64_t sample_size = product(shape_, first_x_axis_, shape_.size());
  const Tensor positions = take(to_tensor(slots), elements) * x_.numel() +
                           selected(0, batch_axes_) * sample_size +
                           selected(first_x_axis_, shape_.size());
  return take(flatten(stack(needed)), positions);
}

std::vector<std::vector<Jacobian>> hessian(const Tensor& y, const std::vector<Tensor>& xs,
                                           bool batched) {
  check(!xs.empty(), "hessian", "the list of xs is empty");
  if (batched) {
    for (const Tensor& x : xs) check_batches(y, x, "hessian");
  }
  check(product(y.shape(), batched ? 1 : 0, y.ndim()) == 1, "hessian",
        "ys must have one element{}, but has the shape {}", batched ? " for each sample" : "",
        y.shape());
  std::vector<std::vector<Jacobian>> blocks;
  for (const Tensor& gradient : pull_back({y}, xs, {ones_like(y)}, /*create_graph=*/true)) {
    blocks.emplace_back();
    for (const Tensor& x : xs) blocks.back().emplace_back(gradient, x, batched);
  }
  return blocks;
}

}  // namespace oarlock
