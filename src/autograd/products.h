#pragma once

#include <vector>

#include "oarlock/tensor.h"

namespace oarlock {

// As grad, but a tensor may repeat, results are dense, and an input that no output depends on gets
// zeros. An output with an undefined seed is left out.
std::vector<Tensor> pull_back(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs,
                              const std::vector<Tensor>& seeds, bool create_graph);

// Undefined tensors stay so.
std::vector<Tensor> clones_of(const std::vector<Tensor>& tensors);

}  // namespace oarlock
