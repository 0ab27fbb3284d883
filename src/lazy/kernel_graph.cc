#include "lazy/kernel_graph.h"

namespace oarlock {

Tensor make_meta(const Value& value) {
  return value.defined() ? make_meta(value.geometry, value.dtype) : Tensor();
}

std::vector<int> KernelGraph::write_counts() const {
  std::vector<int> counts(buffers.size());
  for (const Instruction& instruction : instructions) {
    instruction.for_each_write([&](const Value& value) { ++counts[value.buffer]; });
  }
  return counts;
}

std::vector<int> KernelGraph::use_counts() const {
  std::vector<int> counts(buffers.size());
  for (const Instruction& instruction : instructions) {
    instruction.for_each_use(
        [&](const Value& value, bool /*is_output*/) { ++counts[value.buffer]; });
  }
  return counts;
}

std::string KernelGraph::describe(const Instruction& instruction) const {
  const auto list = [&](const std::vector<Value>& values, bool with_dtype) {
    std::string text;
    for (const Value& value : values) {
      if (!value.defined()) continue;
      constexpr std::array<const char*, 4> kPrefixes = {"in", "const", "t", "out"};
      const Buffer& buffer = buffers[value.buffer];
      text += fmt::format("{}{}{}{}{}{}", text.empty() ? "" : ", ",
                          kPrefixes[static_cast<int>(buffer.kind)],
                          buffer.port >= 0 ? buffer.port : value.buffer, with_dtype ? ":" : "",
                          with_dtype ? dtype_name(value.dtype) : "", value.geometry.shape);
    }
    return text;
  };
  const std::string outputs = list(instruction.outputs, true);
  const char* sign = outputs.empty() ? "" : instruction.overwrites ? " <- " : " = ";
  return fmt::format("{}{}{}({})", outputs, sign, instruction.op->name,
                     list(instruction.inputs, false));
}

}  // namespace oarlock
