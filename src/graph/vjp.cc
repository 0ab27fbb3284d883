#include "graph/vjp.h"

namespace oarlock {
namespace {

const Shape kNoAxes = {};

}  // namespace

// A rule may read a value several times, and an unpack hook can be slow.
Tensor Vjp::read(const SavedValue& saved) const {
  if (!saved.is_packed()) return saved.read(node_->op->name);
  for (const auto& [source, value] : unpacked_) {
    if (source == &saved) return value;
  }
  return unpacked_.emplace_back(&saved, saved.read(node_->op->name)).second;
}

// Saved values have no history, but under create_graph the rule's ops must lead back to `node`.
Tensor Vjp::read_with_history(const SavedValue& saved, Node* node, uint32_t slot) const {
  Tensor value = read(saved);
  if (!creates_graph_ || node == nullptr || !value.defined() || value.impl().node) return value;
  Tensor tracked = make_alias(value);
  set_history(tracked, {Ref<Node>::share(node), slot});
  return tracked;
}

Tensor Vjp::in(int i) const {
  if (i >= input_count()) return {};
  if (node_ == nullptr) return call_->in(i);
  const NodeInput& input = node_->inputs()[i];
  return read_with_history(input.saved, input.edge.node.get(), input.edge.slot);
}

Tensor Vjp::out(int i) const {
  if (node_ == nullptr) return i < call_->outputs.size() ? call_->out(i) : Tensor();
  if (i >= node_->saved_output_count) return {};
  return read_with_history(node_->saved_outputs()[i], i < node_->output_count ? node_ : nullptr, i);
}

const Shape& Vjp::shape(int i) const {
  if (node_ != nullptr) return node_->inputs()[i].shape;
  return call_->in(i).defined() ? call_->in(i).shape() : kNoAxes;
}

DType Vjp::dtype(int i) const {
  if (node_ != nullptr) return node_->inputs()[i].dtype;
  return call_->in(i).defined() ? call_->in(i).dtype() : kFloat32;
}

}  // namespace oarlock
