#pragma once

#include <utility>
#include <vector>

#include "graph/node.h"
#include "op/op.h"

namespace oarlock {

// What a gradient rule sees. A rule sets the gradient of each input that needs one. The engine then
// undoes broadcasting and type promotion, so a rule may leave it in the output's shape and dtype.
// For complex values a gradient is the incoming one times the conjugate of the derivative.
class Vjp {
 public:
  Vjp(Node& node, Tensor* output_grads, const bool* needed, Tensor* input_grads, bool recording)
      : attrs(node.attr_cells(), node.attr_count),
        node_(node),
        output_grads_(output_grads),
        needed_(needed),
        input_grads_(input_grads),
        recording_(recording) {}

  // The gradient of an output. It may have any strides; with several outputs, it may be undefined.
  const Tensor& g(int i = 0) const { return output_grads_[i]; }
  Tensor take_g(int i) { return std::move(output_grads_[i]); }
  // A value listed in the op's `saves`. Undefined for an absent optional operand.
  Tensor in(int i) const;
  Tensor out(int i = 0) const;
  // Known for every input, saved or not.
  const Shape& shape(int i) const { return node_.inputs()[i].shape; }
  DType dtype(int i) const { return node_.inputs()[i].dtype; }
  int input_count() const { return node_.input_count; }
  Node& node() const { return node_; }

  bool needs(int i) const { return needed_[i]; }
  void set(int i, Tensor gradient) { input_grads_[i] = std::move(gradient); }
  // True under create_graph: the rule must then avoid fused kernels that have no rule themselves.
  bool recording() const { return recording_; }

  const Attrs attrs;
  bool frees_node = false;  // The pass lets go of the node once the rule has run.

 private:
  Tensor read(const SavedValue& saved) const;
  Tensor unpack(const SavedValue& saved, Node* node, uint32_t slot) const;

  Node& node_;
  Tensor* output_grads_;
  const bool* needed_;
  Tensor* input_grads_;
  bool recording_;
  mutable std::vector<std::pair<const SavedValue*, Tensor>> unpacked_;
};

}  // namespace oarlock
