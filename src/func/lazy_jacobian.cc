// Paddle's Jacobians of tensors that are computed already. Their rows come when they are needed.
#include <algorithm>
#include <unordered_set>

#include "autograd/products.h"
#include "graph/node.h"
#include "oarlock/autograd/derivatives.h"
#include "oarlock/func.h"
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

const OpHandle kSparseLookup("sparse_lookup");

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

// How many rows one pass should take, by vmap. That saves the cost of small ops, and loses once the
// gradients leave the cache. The user's rules and hooks expect plain tensors.
int64_t rows_in_a_pass(const Tensor& y) {
  constexpr int64_t kMostElements = 1 << 16;
  int64_t largest = std::max<int64_t>(y.numel(), 1);
  std::unordered_set<const Node*> seen;
  for (std::vector<Node*> pending = {y.impl().node.get()}; !pending.empty();) {
    Node* node = pending.back();
    pending.pop_back();
    if (node == nullptr || node->leaf || !seen.insert(node).second) continue;
    if (node->extras.find() != nullptr || node->op->kind == OpKind::kCollective ||
        kSparseLookup.is(*node->op) || node->users != 0) {
      return 1;
    }
    for (const SavedValue& saved : std::span(node->saved_outputs(), node->saved_output_count)) {
      if (saved.is_packed()) return 1;
    }
    for (const NodeInput& input : std::span(node->inputs(), node->input_count)) {
      if (input.saved.is_packed()) return 1;
      largest = std::max(largest, checked_numel(input.shape));
      pending.push_back(input.edge.node.get());
    }
  }
  return kMostElements / largest;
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

void Jacobian::compute_rows(std::vector<int64_t> elements) {
  constexpr int64_t kFewestTogether = 4;
  const bool recorded = is_grad_enabled();
  std::erase_if(elements, [&](int64_t element) {
    return rows_[element].gradient.defined() && (rows_[element].recorded || !recorded);
  });
  if (!elements.empty() && !x_.is_leaf() && x_.inplace_version() != x_version_) {
    fail(ErrorKind::kPreconditionNotMet, "jacobian",
         "xs was changed in place before the result was read. Read it first, or change a clone");
  }
  const int64_t together = std::ssize(elements) < kFewestTogether ? 1 : rows_in_a_pass(y_);
  if (together < kFewestTogether) {
    for (const int64_t element : elements) {
      const Tensor seed = zeros_like(y_).set({Slice(), element}, 1);
      rows_[element] = {pull_back({y_}, {x_}, {seed}, recorded)[0], recorded};
    }
    return;
  }
  const auto row = [&](const std::vector<Tensor>& element) {
    const Tensor seed = (arange(y_.shape(1)) == element[0]).astype(y_.dtype()).to(y_.place());
    return pull_back({y_}, {x_}, {expand(seed, y_.shape())}, recorded);
  };
  const Tensor found = func::vmap(row, {to_tensor(elements)}, {.chunk_size = together}).outputs[0];
  for (auto element = elements.begin(); const Tensor& gradient : unbind(found, 0)) {
    rows_[*element++] = {gradient, recorded};
  }
}

// The subscript is applied to the elements' coordinates, which tells the rows that it needs.
Tensor Jacobian::get(std::span<const Index> indices) {
  const auto selected = [&](int first, int last) {
    return get_item(positions_among(shape_, first, last), indices);
  };
  const Tensor elements = selected(batch_axes_, first_x_axis_);
  if (elements.numel() == 0) return zeros(elements.shape(), x_.dtype()).to(x_.place());

  std::vector<int64_t> slots(rows_.size(), -1);
  std::vector<int64_t> distinct;
  for (const int64_t element : elements.to_vector<int64_t>()) {
    if (slots[element] >= 0) continue;
    slots[element] = std::ssize(distinct);
    distinct.push_back(element);
  }
  compute_rows(distinct);
  std::vector<Tensor> needed;
  needed.reserve(distinct.size());
  for (const int64_t element : distinct) needed.push_back(rows_[element].gradient);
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
