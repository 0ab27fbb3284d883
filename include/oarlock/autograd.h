#pragma once

#include <string>
#include <vector>

#include "oarlock/tensor.h"

namespace oarlock {

// Whether this thread records ops for backward.
bool is_grad_enabled();
void set_grad_enabled(bool enabled);

// Sets this thread's recording for as long as it lives.
class GradMode {
 public:
  explicit GradMode(bool enabled) : previous_(is_grad_enabled()) { set_grad_enabled(enabled); }
  GradMode(const GradMode&) = delete;
  GradMode& operator=(const GradMode&) = delete;
  ~GradMode() { set_grad_enabled(previous_); }

 private:
  bool previous_;
};

struct NoGrad : GradMode {
  NoGrad() : GradMode(false) {}
};

struct BackwardOptions {
  // One starting gradient per output, or none. An undefined one stands for all ones.
  std::vector<Tensor> grad_outputs = {};
  bool retain_graph = false;
  bool create_graph = false;  // Records the pass itself, and retains the graph.
  // A directory for the graph, its gradients' statistics and its call stacks. They are written
  // also if the pass fails.
  std::string dump_backward_graph_path = {};
};

// Adds the gradient of `outputs` to every leaf that they depend on.
void backward(const std::vector<Tensor>& outputs, const BackwardOptions& options = {});

struct GradOptions {
  std::vector<Tensor> grad_outputs = {};
  bool create_graph = false;
  bool allow_unused = false;              // An unreached input gives an undefined Tensor.
  std::vector<Tensor> no_grad_vars = {};  // No gradient flows into these.
  std::string dump_backward_graph_path = {};
};

// The gradients of `outputs` with respect to `inputs`. Changes no leaf and frees no graph.
std::vector<Tensor> grad(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs,
                         const GradOptions& options = {});
// The same for one output and one input. It is a template so that braced lists do not choose it.
Tensor grad(const std::derived_from<Tensor> auto& y, const std::derived_from<Tensor> auto& x,
            const GradOptions& options = {}) {
  return grad(std::vector<Tensor>{y}, std::vector<Tensor>{x}, options)[0];
}

}  // namespace oarlock
