// Classification by the branches that lead to a leaf of a binary tree.
#pragma once

#include "oarlock/tensor.h"

namespace oarlock {

// A tree of one's own. Both are integers [N, most steps].
struct TreePaths {
  Tensor nodes = {};     // Those on each sample's path, which ends at a negative number.
  Tensor branches = {};  // 0 or 1, for each of them.
};

// For each row of `input`, the sum of the logistic losses of the nodes on its path, as [N, 1]. A
// node has a row of `weight` and of `bias`. By default the tree is complete, with `classes` leaves.
// As in Paddle, a path adds log(2) for each step by which it is shorter than the longest.
// With `sparse`, a weight that is a leaf gets a row-sparse gradient.
Tensor hsigmoid_loss(const Tensor& input, const Tensor& label, int64_t classes,
                     const Tensor& weight, const Tensor& bias = {}, const TreePaths& paths = {},
                     bool sparse = false);

}  // namespace oarlock
