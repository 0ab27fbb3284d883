#pragma once

#include <utility>
#include <vector>

#include "core/thread_state.h"
#include "graph/node.h"
#include "op/op.h"

namespace oarlock {

// What a gradient rule sees. A rule sets the gradient of each input that needs one. Its caller then
// undoes broadcasting and type promotion, so a rule may leave it in the output's shape and dtype.
// For complex values a gradient is the incoming one times the conjugate of the derivative.
//
// `output_grads` has an entry for each output, and `needed` and `input_grads` for each input.
class Vjp {
 public:
  // For a backward pass: the rule reads what the node saved.
  Vjp(Node& node, Tensor* output_grads, const bool* needed, Tensor* input_grads, bool creates_graph)
      : attrs(node.attr_cells(), node.attr_count),
        node_(&node),
        output_grads_(output_grads),
        needed_(needed),
        input_grads_(input_grads),
        creates_graph_(creates_graph) {}
  // Without a node: the rule reads the operands and results of a finished call.
  Vjp(const OpCall& call, Tensor* output_grads, const bool* needed, Tensor* input_grads)
      : attrs(call.attrs),
        call_(&call),
        output_grads_(output_grads),
        needed_(needed),
        input_grads_(input_grads),
        creates_graph_(thread_state.grad_enabled) {}

  // The gradient of an output. It may have any strides; with several outputs, it may be undefined.
  const Tensor& g(int i = 0) const { return output_grads_[i]; }
  Tensor take_g(int i) { return std::move(output_grads_[i]); }
  // A value listed in the op's `saves`. Undefined for an absent optional operand.
  Tensor in(int i) const;
  Tensor out(int i = 0) const;
  // Known for every input, saved or not. An absent operand counts as a float32 number.
  const Shape& shape(int i) const;
  DType dtype(int i) const;
  int input_count() const { return node_ != nullptr ? node_->input_count : call_->inputs.size(); }
  // Only for a NodeRule, which always has one.
  Node& node() const { return *node_; }

  bool needs(int i) const { return needed_[i]; }
  void set(int i, Tensor gradient) { input_grads_[i] = std::move(gradient); }

  // Whether the rule's ops are recorded, as under create_graph.
  bool creates_graph() const { return creates_graph_; }
  // Whether the rule may use a fused op that has no rule of its own. It may not if its result is
  // differentiated in turn, by a later pass or by a mode.
  bool may_fuse() const { return !creates_graph_ && thread_state.differentiating_modes == 0; }

  const Attrs attrs;
  bool frees_node = false;  // The pass releases the node once the rule has run.

 private:
  Tensor read(const SavedValue& saved) const;
  Tensor read_with_history(const SavedValue& saved, Node* node, uint32_t slot) const;

  // Exactly one of these is set.
  Node* node_ = nullptr;
  const OpCall* call_ = nullptr;
  Tensor* output_grads_;
  const bool* needed_;
  Tensor* input_grads_;
  bool creates_graph_;
  mutable std::vector<std::pair<const SavedValue*, Tensor>> unpacked_;
};

}  // namespace oarlock
