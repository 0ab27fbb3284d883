// The element-wise instructions of a static function as one chain.
#include "backends/portable/elementwise.h"
#include "core/upcalls.h"
#include "dispatch/execute.h"
#include "lazy/chain_uses.h"
#include "lazy/fusion.h"

namespace oarlock {
namespace portable {
namespace {

bool is_one_number(const Value& value) {
  const Extent extent = extent_of(value.geometry.shape, value.geometry.strides);
  return extent.end - extent.begin == 1;
}

class FusedChain : public FusedKernel {
 public:
  FusedChain(std::span<const Instruction> instructions, const std::vector<bool>& is_inner)
      : place_(instructions[0].place) {
    // The first operand gives the order of the axes.
    for (const Instruction& instruction : instructions) {
      const Value& out = instruction.outputs[0];
      if (values_.empty() && !is_inner[out.buffer]) operand_of(out);
    }
    std::vector<std::pair<const Value*, int>> computed;  // The latest is last.
    for (const Instruction& instruction : instructions) {
      const Value& out = instruction.outputs[0];
      Chain::Step step{formula_of(instruction.op->name), instruction.dtype, out.dtype, {}};
      for (const Value& value : instruction.inputs) {
        const auto known = std::find_if(computed.rbegin(), computed.rend(),
                                        [&](const auto& entry) { return *entry.first == value; });
        step.values.push_back(known != computed.rend() ? known->second : operand_of(value));
      }
      const int result = ~chain_.steps.size();
      chain_.steps.push_back(std::move(step));
      computed.emplace_back(&out, result);
      if (is_inner[out.buffer]) continue;
      const int operand = operand_of(out);
      chain_.stored[operand] = result;
    }
    const Shape& shape = instructions[0].outputs[0].geometry.shape;
    std::vector<Dims> strides;
    strides.reserve(values_.size());
    for (const Value& value : values_) {
      strides.push_back(
          broadcast_strides(value.geometry.shape, value.geometry.strides, shape.size()));
    }
    axes_ = std::make_unique<Axes>(shape, strides, Axes::Order::kOfFirstOperand);
  }

  void run(const Storage* buffers) const override {
    SmallVector<Operand, 16> operands;
    for (const Value& value : values_) {
      const Storage& storage = buffers[value.buffer];
      char* first =
          static_cast<char*>(storage.handle) + value.geometry.offset * item_size(value.dtype);
      operands.push_back({first, value.dtype, storage.place.is_cpu() ? 1 : 0});
    }
    run_chain(place_, chain_, operands, *axes_, /*has_one_shape=*/true);
    wait_if_benchmarking(place_);
  }

 private:
  int operand_of(const Value& value) {
    const auto known = std::ranges::find(values_, value);
    if (known != values_.end()) return static_cast<int>(known - values_.begin());
    values_.push_back(value);
    chain_.stored.push_back(Chain::kNotWritten);
    return chain_.stored.size() - 1;
  }

  Place place_;
  Chain chain_;
  std::vector<Value> values_;  // By operand.
  std::unique_ptr<Axes> axes_;
};

}  // namespace
}  // namespace portable

size_t fusable_device_prefix(std::span<const Instruction> instructions,
                             const std::vector<Buffer>& buffers) {
  const Place place = instructions[0].place;
  plugin::PluginDevice* device = plugin::PluginDevice::find(place);
  if (device == nullptr) return 0;
  ChainUses uses;
  std::vector<const Value*> seen;
  size_t count = 0;
  for (const Instruction& instruction : instructions) {
    if (instruction.place != place || portable::formula_of(instruction.op->name) == nullptr ||
        !device->kernels.is_portable(*instruction.op, instruction.dtype)) {
      break;
    }
    const Value& out = instruction.outputs[0];
    bool fits = out.numel() > 0 && out.geometry.shape == instructions[0].outputs[0].geometry.shape;
    instruction.for_each_use([&](const Value& value, bool /*is_output*/) {
      const Place own = buffers[value.buffer].place;
      fits &= !is_complex(value.dtype) &&
              (own == place || (own.is_cpu() && portable::is_one_number(value)));
      if (std::ranges::none_of(seen, [&](const Value* x) { return *x == value; })) {
        seen.push_back(&value);
      }
    });
    // A kernel names one op in its faults, so one that may raise runs alone.
    if (!fits || seen.size() > portable::Chain::kMostOperands || !uses.add(instruction) ||
        portable::formula_of(instruction.op->name)->may_raise(instruction.dtype)) {
      break;
    }
    ++count;
  }
  return count > 1 ? count : 0;  // Alone, an op shares its eager kernel.
}

std::unique_ptr<FusedKernel> fuse_for_device(std::span<const Instruction> instructions,
                                             const std::vector<bool>& is_inner) {
  return std::make_unique<portable::FusedChain>(instructions, is_inner);
}

}  // namespace oarlock
