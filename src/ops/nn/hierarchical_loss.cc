#include "oarlock/ops/hierarchical_loss.h"

#include <bit>

#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/rectifiers.h"
#include "oarlock/ops/reduce/scan.h"
#include "ops/nn/range_check.h"
#include "ops/nn/spatial_helpers.h"
#include "ops/nn/widened.h"

namespace oarlock {
namespace {

const OpDef kHsigmoidLoss = composite("hsigmoid_loss", {AmpClass::kFloat32AtO1});

// In the numbering of a heap, from 1, the leaf of a label is label + classes. Paths run upwards.
TreePaths complete_tree(const Tensor& labels, int64_t classes) {
  std::vector<int64_t> powers(std::bit_width(static_cast<uint64_t>(classes - 1)));
  for (size_t i = 0; i < powers.size(); ++i) powers[i] = int64_t{1} << i;
  const Tensor leaves =
      checked_integers(labels, CheckedOperand::kHsigmoidLabels, 0, classes - 1) + classes;
  const Tensor children = floor_divide(leaves.unsqueeze(1), constant_vector(powers));
  return {floor_divide(children, 2) - 1, children % 2};
}

const Exports kExports{
    "nn.functional.loss",
    {
        {"hsigmoid_loss",
         +[](const Tensor& input, const Tensor& label, int64_t classes, const Tensor& weight,
             const Tensor& bias, const Tensor& nodes, const Tensor& branches, bool sparse) {
           return hsigmoid_loss(input, label, classes, weight, bias, {nodes, branches}, sparse);
         },
         "input, label, num_classes, weight, bias=None, path_table=None, path_code=None, "
         "is_sparse=False, name=None",
         kFunction,
         "The sum of the logistic losses on each sample's path through a binary tree.\n\n"
         "A node has a row of `weight` and of `bias`. The tree is complete, with `num_classes` "
         "leaves, unless `path_table` lists each sample's nodes, up to a negative number, and "
         "`path_code` the branches taken. As in Paddle, a path adds log(2) for each step by which "
         "it is shorter than the longest. With `is_sparse`, the weight's gradient is row-sparse."},
    },
};

}  // namespace

Tensor hsigmoid_loss(const Tensor& input, const Tensor& label, int64_t classes,
                     const Tensor& weight, const Tensor& bias, const TreePaths& paths,
                     bool sparse) {
  constexpr std::string_view kOp = "hsigmoid_loss";
  check(input.ndim() == 2 && weight.ndim() == 2 && input.shape(1) == weight.shape(1), kOp,
        "needs an input [samples, features] and a weight [nodes, features], got {} and {}",
        input.shape(), weight.shape());
  check_floating(weight, kOp);
  const int64_t rows = weight.shape(0);
  check(!bias.defined() || bias.numel() == rows, kOp, "the bias must have {} elements", rows);
  const Tensor labels = one_for_each(label, input.shape(0), "label", kOp);
  const bool is_custom = paths.nodes.defined();
  check(is_custom == paths.branches.defined(), kOp, "give path_table and path_code, or neither");
  check(is_custom || (classes >= 2 && classes - 1 <= rows), kOp,
        "num_classes must be from 2 to one more than the weight's {} rows, got {}", rows, classes);
  const TreePaths tree = is_custom ? paths : complete_tree(labels, classes);
  check(tree.nodes.ndim() == 2 && tree.nodes.shape(0) == input.shape(0), kOp,
        "path_table {} must have a row for each of {} samples", tree.nodes.shape(), input.shape(0));
  check_same_shape(tree.nodes, tree.branches, kOp);

  const Tensor listed = as_integers(tree.nodes, CheckedOperand::kHsigmoidPaths);
  const Tensor is_on_path = cumsum(cast(listed < 0, kInt64), 1) == 0;
  const Tensor nodes =
      checked_integers(where(is_on_path, listed, 0), CheckedOperand::kHsigmoidPaths, 0, rows - 1);
  const auto body = [&](const Tensor& input, const Tensor& weights, const Tensor& bias) {
    Tensor logits = (weights * input.unsqueeze(1)).sum({2});
    if (bias.defined()) logits = logits + take(reshape_exactly(bias, {rows}), nodes);
    const Tensor of_branch = where(is_on_path, where(tree.branches != 0, logits, -logits), 0);
    return -log_sigmoid(of_branch).sum({1}, true);
  };
  return computed_wide(kHsigmoidLoss, body, input, embedding(nodes, weight, {}, sparse), bias);
}

}  // namespace oarlock
