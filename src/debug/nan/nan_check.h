// FLAGS_check_nan_inf. An alarm is printed, and at level 0 also raised.
#pragma once

#include "graph/observer.h"

namespace oarlock::debug {

// Runs the kernel of a forward op or of an optimizer, and checks what it wrote.
void run_checked(const OpCall& call, bool overwrites, Work kernel);

// A rule is checked as a whole: inside, it may compute a NaN that it then selects away.
class NodeCheck {
 public:
  NodeCheck(Node& node, std::span<const Tensor> gradients);

  void check_result(int input, const Tensor& gradient) const;
  // After the gradient was added to a leaf's.
  void check_leaf() const;

 private:
  Node& node_;
  bool is_exempt_;
  Tensors incoming_;  // Held, so nothing sums into them in place.
};

// Checks a gradient that no rule of the pass will read.
void check_arrival(Node& node, const Tensor& gradient);

void check_step(const char* optimizer, const Tensor& parameter, const Tensor& gradient);

}  // namespace oarlock::debug
