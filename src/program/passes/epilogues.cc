// Gives each convolution the residual, activation and scaling that follow it.
#include <algorithm>

#include "program/passes/fused.h"
#include "program/passes/scaling.h"

namespace oarlock::program {
namespace {

using Kind = Argument::Kind;

class Fuser {
 public:
  explicit Fuser(Editor& editor) : editor_(editor) {}

  void visit(Step& step) const {
    if (step.arguments.empty()) return;
    if (const std::optional<Scaling> scaling = scaling_of(&step)) {
      extend(step, scaling->x, "factor", {number(scaling->factor), number(scaling->shift)});
    } else if (name_of(step) == "add") {
      // The later of two convolutions, so that the earlier one's operand does not live longer.
      const int side =
          editor_.producer(step.arguments[1]) > editor_.producer(step.arguments[0]) ? 1 : 0;
      for (const int i : {side, 1 - side}) {
        const Argument other = step.arguments[1 - i];
        if (name_of(step) != "add" || other.kind != Kind::kValue) continue;
        extend(step, step.arguments[i], "residual", {other});
      }
    } else if (const auto activation = activation_of(step); !activation.empty()) {
      extend(step, step.arguments[0], "activation", activation);
    }
  }

 private:
  // With its other operands. Empty if an epilogue cannot run the step.
  static std::vector<Argument> activation_of(Step& step) {
    using enum Activation;
    const auto as = [](Activation activation, double first = 0, double second = 0) {
      return std::vector{number(static_cast<int64_t>(activation)), number(first), number(second)};
    };
    const std::string_view name = name_of(step);
    if (name == "relu") return as(kRelu);
    if (name == "relu6") return as(kHardtanh, 0, 6);
    if (name == "hardswish") return as(kHardswish);
    if (name == "sigmoid") return as(kSigmoid);
    if (name == "silu" || name == "swish") return as(kSilu);
    if (name == "gelu" && number_in(argument(step, "approximate")) == 0) return as(kGelu);
    if (name != "leaky_relu") return {};
    const std::optional<double> slope = number_in(argument(step, "negative_slope"));
    return slope ? as(kLeakyRelu, *slope) : std::vector<Argument>();
  }

  // Makes `step` the call that gave `operand`, with `values` for its parameters from `first` on. It
  // must have none of those or of the later ones yet.
  void extend(Step& step, const Argument& operand, std::string_view first,
              const std::vector<Argument>& values) const {
    Step* conv = editor_.sole_producer(operand);
    if (conv == nullptr) return;
    const std::string_view name = name_of(*conv);
    if (name != "conv2d" && name != "conv2d_transpose" && name != fused_conv().name) return;
    Step fused;
    replace_call(fused, fused_conv(), {});
    for (const Parameter& parameter : conv->function->parameters) {
      if (std::ranges::count(fused_conv().parameters, parameter.name, &Parameter::name) > 0) {
        argument(fused, parameter.name) = argument(*conv, parameter.name);
      }
    }
    if (name == "conv2d_transpose") argument(fused, "transposed") = number(true);
    Argument* slot = &argument(fused, first);
    const auto is_set = [](const Argument& x) { return x.kind != Kind::kNone; };
    if (std::any_of(slot, std::to_address(fused.arguments.end()), is_set)) return;
    std::ranges::copy(values, slot);
    replace_call(step, fused_conv(), std::move(fused.arguments));
  }

  Editor& editor_;
};

}  // namespace

void fuse_epilogues(Editor& editor) {
  const Fuser fuser(editor);
  editor.rewrite([&](Step& step) { fuser.visit(step); });
}

}  // namespace oarlock::program
