// Runs the steps that depend on no input, once.
#include <algorithm>
#include <set>

#include "oarlock/error.h"
#include "program/call.h"
#include "program/functions.h"
#include "program/passes/editor.h"

namespace oarlock::program {
namespace {

using Kind = Argument::Kind;

// They draw no random numbers, and take little time on operands of the size of weights.
// clang-format off
const std::set<std::string_view> kFoldable = {
    "abs", "add", "astype", "cast", "concat", "cos", "detach", "divide", "equal", "exp", "flatten",
    "flip", "full_like", "gather", "gather_nd", "greater_than", "index_select", "less_than", "log",
    "logical_and", "logical_not", "multiply", "neg", "not_equal", "operator.getitem", "pow",
    "reciprocal", "reshape", "rsqrt", "scale", "shape", "sigmoid", "sin", "size.calculate",
    "size.read", "split", "sqrt", "square", "squeeze", "stack", "subtract", "transpose", "unsqueeze",
    "where", "arange", "expand", "full", "meshgrid", "tile", "tril", "triu"};
// clang-format on

// A short file can ask for any amount, so loading stops folding at this much beyond the weights.
constexpr int64_t kSpareElements = 1 << 22;

class Folder {
 public:
  explicit Folder(Editor& editor) : editor_(editor), folded_(editor.graph.slot_count) {
    for (const Tensor& tensor : editor.tensors)
      budget_ += tensor.defined() ? 2 * tensor.numel() : 0;
  }

  void fold(Block& block) {
    const auto substitute = [&](Argument& leaf) {
      if (leaf.kind == Kind::kValue && folded_[leaf.index]) leaf = *folded_[leaf.index];
    };
    for (Step& step : block.steps) {
      for_each_leaf(step, substitute);
      if (is_foldable(step)) run(step);
    }
    for (Argument& output : block.outputs) for_each_leaf(output, substitute);
  }

 private:
  // At least as many elements as the step makes: the product of all its operands' and numbers'
  // sizes.
  double most_elements(Step& step) const {
    const std::string_view name = name_of(step);
    const bool has_sizes = name == "arange" || name == "expand" || name == "full" || name == "tile";
    const bool joins = name == "concat" || name == "stack";
    double count = 1;
    for_each_leaf(step, [&](const Argument& leaf) {
      const Tensor tensor = editor_.constant(leaf);
      double size = tensor.defined() ? static_cast<double>(tensor.numel()) : 1;
      if (has_sizes && size == 1) {
        const double value =
            std::abs(tensor.defined() ? tensor.item() : number_in(leaf).value_or(1));
        size = value == 0 || !std::isfinite(value) ? 1 : std::max(value, 1 / value);
      } else if (has_sizes && &leaf != step.arguments.data()) {
        size = HUGE_VAL;
      }
      count = joins ? count + size : count * std::max(size, 1.0);
    });
    return count;
  }

  bool is_foldable(Step& step) const {
    if (!kFoldable.contains(name_of(step))) return false;
    bool is_constant = true;
    for_each_leaf(step, [&](const Argument& leaf) { is_constant &= leaf.kind != Kind::kValue; });
    return is_constant && most_elements(step) <= static_cast<double>(budget_);
  }

  void run(const Step& step) {
    Frame frame{editor_.tensors};
    Call call(step, frame);
    try {
      step.function->body(call);
    } catch (const Error&) {
      return;  // It may be in a branch that is never taken.
    }
    if (call.results.size() != step.results.size()) return;
    for (size_t i = 0; i < step.results.size(); ++i) {
      if (step.results[i] == Step::kIgnored) continue;
      const Tensor* tensor = std::get_if<Tensor>(&call.results[i]);
      if (tensor != nullptr) budget_ -= tensor->numel();
      folded_[step.results[i]] =
          tensor != nullptr ? editor_.store(*tensor) : number(std::get<Scalar>(call.results[i]));
    }
  }

  Editor& editor_;
  std::vector<std::optional<Argument>> folded_;  // By slot.
  int64_t budget_ = kSpareElements;
};

}  // namespace

void fold_constants(Editor& editor) {
  Folder folder(editor);
  for_each_block(editor.graph.body, [&](Block& block) { folder.fold(block); });
}

}  // namespace oarlock::program
