// Finds what models write out in several ops. A pattern's last step becomes the fused call, and the
// others are then dead.
#include <cmath>

#include "program/passes/fused.h"
#include "program/passes/scaling.h"

namespace oarlock::program {
namespace {

using Kind = Argument::Kind;

// Files hold such constants as float32, or with seven digits.
bool is_sixth(std::optional<double> value) { return value && std::abs(*value * 6 - 1) < 1e-6; }

bool is_last_axis(const Argument& axes) {
  return number_in(axes.items.size() == 1 ? axes.items[0] : axes) == -1;
}

class Matcher {
 public:
  explicit Matcher(Editor& editor) : editor_(editor) {}

  void match(Step& step) const {
    const std::string_view name = name_of(step);
    if (name == "matmul") attention(step);
    if (name == "divide") layer_norm(step);
    if (name == "multiply") gate(step);
    if (name_of(step) == "multiply" || name == "add") affine_of_norm(step);
    if (name == "add") linear(step);
    if (name_of(step) == "add") gated_residual(step);
    if (name_of(step) != "hardswish") scaled_gate(step);
  }

 private:
  Step* made_by(const Argument& value, std::string_view name) const {
    Step* step = editor_.producer(value);
    return step != nullptr && name_of(*step) == name ? step : nullptr;
  }
  // Where fusing would repeat the work of a step that stays.
  Step* only_made_by(const Argument& value, std::string_view name) const {
    return editor_.sole_producer(value) != nullptr ? made_by(value, name) : nullptr;
  }

  // x * sigmoid(x) and x * hardsigmoid(x).
  void gate(Step& step) const {
    for (const int i : {0, 1}) {
      const Argument x = step.arguments[i];
      Step* other = editor_.producer(step.arguments[1 - i]);
      if (other == nullptr || other->arguments.empty() || !is_same_value(other->arguments[0], x))
        continue;
      if (name_of(*other) == "sigmoid") return replace_call(step, function_named("silu"), {x});
      if (name_of(*other) == "hardsigmoid" && is_sixth(number_in(argument(*other, "slope"))) &&
          number_in(argument(*other, "offset")) == 0.5) {
        return replace_call(step, function_named("hardswish"), {x});
      }
    }
  }

  // x * relu6(x + 3) / 6.
  void scaled_gate(Step& step) const {
    const std::optional<Scaling> sixth = scaling_of(&step);
    if (!sixth || !is_sixth(sixth->factor) || sixth->shift != 0) return;
    const Step* product = made_by(sixth->x, "multiply");
    if (product == nullptr) return;
    for (const int i : {0, 1}) {
      const Step* clip = editor_.producer(product->arguments[i]);
      if (clip == nullptr || name_of(*clip) != "relu6") continue;
      const std::optional<Scaling> sum = scaling_of(editor_.producer(clip->arguments[0]));
      if (sum && sum->factor == 1 && sum->shift == 3 &&
          is_same_value(sum->x, product->arguments[1 - i])) {
        return replace_call(step, function_named("hardswish"), {sum->x});
      }
    }
  }

  // x + x * gate, as squeeze-and-excite has it with a shortcut. The gate is the smaller tensor.
  void gated_residual(Step& step) const {
    for (const int i : {0, 1}) {
      const Step* product = only_made_by(step.arguments[1 - i], "multiply");
      if (product == nullptr || !is_same_value(product->arguments[0], step.arguments[i])) continue;
      const Argument gate = product->arguments[1];
      if (made_by(gate, "sigmoid") != nullptr || made_by(gate, "hardsigmoid") != nullptr) {
        return replace_call(step, fused_gated_residual(), {step.arguments[i], gate});
      }
    }
  }

  // The operand of a mean over the last axis, which stays.
  const Argument* averaged(const Argument& value) const {
    Step* mean = made_by(value, "mean");
    const bool fits = mean != nullptr && is_last_axis(argument(*mean, "axis")) &&
                      number_in(argument(*mean, "keepdim")) == 1 &&
                      argument(*mean, "dtype").kind == Kind::kNone;
    return fits ? mean->arguments.data() : nullptr;
  }

  // x, if the value is x - mean(x).
  const Argument* centred(const Argument& value) const {
    const Step* difference = made_by(value, "subtract");
    const Argument* x = difference != nullptr ? averaged(difference->arguments[1]) : nullptr;
    return x != nullptr && is_same_value(*x, difference->arguments[0]) ? x : nullptr;
  }

  const Argument* squared(const Argument& value) const {
    const Step* step = editor_.producer(value);
    if (step == nullptr) return nullptr;
    const std::string_view name = name_of(*step);
    const bool fits = name == "square" || (name == "pow" && number_in(step->arguments[1]) == 2) ||
                      (name == "multiply" && is_same_value(step->arguments[0], step->arguments[1]));
    return fits ? step->arguments.data() : nullptr;
  }

  // (x - mean(x)) / sqrt(mean((x - mean(x))^2) + epsilon).
  void layer_norm(Step& step) const {
    const Argument* x = centred(step.arguments[0]);
    const Step* root = made_by(step.arguments[1], "sqrt");
    if (x == nullptr || root == nullptr) return;
    const std::optional<Scaling> sum = scaling_of(editor_.producer(root->arguments[0]));
    const Argument* squares =
        sum && sum->factor == 1 && sum->shift >= 0 ? averaged(sum->x) : nullptr;
    const Argument* deviations = squares != nullptr ? squared(*squares) : nullptr;
    const Argument* again = deviations != nullptr ? centred(*deviations) : nullptr;
    if (again != nullptr && is_same_value(*again, *x)) {
      replace_call(step, fused_layer_norm(), {*x, number(sum->shift)});
    }
  }

  void affine_of_norm(Step& step) const {
    const size_t slot = name_of(step) == "multiply" ? 2 : 3;
    for (const int i : {0, 1}) {
      const Step* norm = only_made_by(step.arguments[i], "fused.layer_norm");
      if (norm == nullptr || step.arguments[1 - i].kind != Kind::kStored ||
          norm->arguments[slot].kind != Kind::kNone || norm->arguments[3].kind != Kind::kNone) {
        continue;
      }
      std::vector<Argument> arguments = norm->arguments;
      arguments[slot] = step.arguments[1 - i];
      return replace_call(step, fused_layer_norm(), std::move(arguments));
    }
  }

  Step* plain_product(const Argument& value) const {
    Step* product = only_made_by(value, "matmul");
    return product != nullptr && number_in(argument(*product, "transpose_x")) == 0 ? product
                                                                                   : nullptr;
  }

  void linear(Step& step) const {
    if (name_of(step) != "add") return;
    Step* product = plain_product(step.arguments[0]);
    if (product == nullptr || number_in(argument(*product, "transpose_y")) != 0) return;
    const Tensor weight = editor_.constant(product->arguments[1]);
    const Tensor bias = editor_.constant(step.arguments[1]);
    if (weight.defined() && bias.defined() && weight.ndim() == 2 && is_floating(weight.dtype()) &&
        bias.shape() == Shape{weight.shape(1)} && bias.dtype() == weight.dtype()) {
      replace_call(step, function_named("linear"),
                   {product->arguments[0], product->arguments[1], step.arguments[1]});
    }
  }

  // softmax(q k * scale + mask) v.
  void attention(Step& step) const {
    Step* softmax = only_made_by(step.arguments[0], "softmax");
    if (softmax == nullptr || !is_last_axis(argument(*softmax, "axis")) ||
        argument(*softmax, "dtype").kind != Kind::kNone || number_in(step.arguments[2]) != 0 ||
        number_in(step.arguments[3]) != 0) {
      return;
    }
    Argument scores = softmax->arguments[0];
    Argument mask;
    if (const Step* sum = only_made_by(scores, "add"); sum != nullptr && !scaling_of(sum)) {
      scores = sum->arguments[0];
      mask = sum->arguments[1];
    }
    double factor = 1;
    if (const auto scaling = scaling_of(editor_.sole_producer(scores));
        scaling && scaling->shift == 0) {
      scores = scaling->x;
      factor = scaling->factor;
    }
    Step* product = plain_product(scores);
    if (product == nullptr) return;
    replace_call(step, fused_attention(),
                 {product->arguments[0], product->arguments[1], step.arguments[1], mask,
                  number(factor), argument(*product, "transpose_y")});
  }

  Editor& editor_;
};

}  // namespace

void fuse_patterns(Editor& editor) {
  const Matcher matcher(editor);
  editor.rewrite([&](Step& step) { matcher.match(step); });
}

}  // namespace oarlock::program
