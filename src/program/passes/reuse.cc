// Lets sums and products of two tensors overwrite an operand that is not needed afterwards. Those
// that may be of plain numbers stay as they are.
#include "program/passes/editor.h"
#include "program/passes/fused.h"

namespace oarlock::program {

void reuse_operands(Editor& editor) {
  const auto is_tensor = [&](const Argument& value) {
    const Step* step = editor.producer(value);
    return step != nullptr && (name_of(*step).starts_with("fused.") || name_of(*step) == "conv2d" ||
                               name_of(*step) == "linear" || name_of(*step) == "interpolate");
  };
  editor.rewrite([&](Step& step) {
    const std::string_view name = name_of(step);
    if (name != "add" && name != "multiply") return;
    const Argument x = step.arguments[0];
    const Argument y = step.arguments[1];
    if (x.kind == Argument::Kind::kValue && y.kind == x.kind && (is_tensor(x) || is_tensor(y))) {
      replace_call(step, name == "add" ? fused_add() : fused_multiply(), {x, y});
    }
  });
}

}  // namespace oarlock::program
