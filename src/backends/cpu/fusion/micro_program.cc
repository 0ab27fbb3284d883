#include "backends/cpu/fusion/micro_program.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <unordered_map>

namespace oarlock::cpu {
namespace {

using Step = MicroProgram::Step;

const OpHandle kAdd("add");
const OpHandle kMultiply("multiply");

const Loop* loop_of(const OpDef& op, DType dtype) {
  for (const Kernel& kernel : kernels_of(op).kernels) {
    if (kernel.place.is_cpu() && contains(kernel.dtypes, dtype)) return kernel.loop;
  }
  return nullptr;
}

// Turns instructions into steps on unlimited registers, which it numbers ~0, ~1 and so on.
class Translator {
 public:
  Translator(MicroProgram& program, const std::vector<bool>& is_inner,
             const std::vector<int>& exposed)
      : program_(program), is_inner_(is_inner), exposed_(exposed) {}

  void list_operands(std::span<const Instruction> instructions) {
    for (const Instruction& instruction : instructions) {
      for (const Value& value : instruction.inputs) entry_of(value);
      entry_of(instruction.outputs[0]);
    }
    choose_axes(instructions[0].outputs[0].geometry);
  }

  void translate(const Instruction& instruction) {
    const Value& out = instruction.outputs[0];
    const Loop* loop = loop_of(*instruction.op, instruction.dtype);
    program_.cost += loop != nullptr ? loop->cost : 1;
    if (loop == nullptr) {
      const Value& source = instruction.inputs[0];
      if (const Entry& from = entry_of(source);
          !from.slot && !is_direct(from.operand) && is_written_directly(entry_of(out))) {
        Step load = converting(from.operand, source.dtype, out.dtype);
        load.kind = Step::Kind::kLoad;
        return write(out, load);
      }
      return write(out, converting(read(source), source.dtype, out.dtype),
                   source.dtype == out.dtype);
    }
    Step step{.kind = Step::Kind::kLoop, .in = {0, 0, 0}, .loop = loop->run};
    for (size_t i = 0; i < instruction.inputs.size(); ++i) {
      const Value& value = instruction.inputs[i];
      step.in[i] = read(value);
      if (value.dtype != loop->operands[i]) {
        step.in[i] = to_register(converting(step.in[i], value.dtype, loop->operands[i]));
      }
    }
    write(out, out.dtype == loop->result ? step
                                         : converting(to_register(step), loop->result, out.dtype));
  }

  int register_count() const { return register_count_; }

 private:
  struct Entry {
    const Value* value;
    int operand = -1;
    std::optional<int> slot = {};  // Where its current values are, once they are at hand.
  };

  Entry& entry_of(const Value& value) {
    std::vector<Entry>& entries = entries_[value.buffer];
    for (Entry& entry : entries) {
      if (entry.value->lies_like(value)) return entry;
    }
    widen(value.dtype);
    if (is_inner_[value.buffer] && std::ranges::count(exposed_, value.buffer) == 0) {
      return entries.emplace_back(Entry{&value});
    }
    const int64_t item = item_size(value.dtype);
    program_.operands.push_back({value.buffer, value.geometry.offset * item, item, {}});
    geometries_.push_back(&value.geometry);
    return entries.emplace_back(Entry{&value, static_cast<int>(geometries_.size()) - 1});
  }

  // In the memory order of the first result, and merged where every operand allows it.
  void choose_axes(const Geometry& first) {
    const int rank = first.shape.size();
    Dims order(rank);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int64_t axis) { return std::abs(first.strides[axis]); });
    Dims& axes = program_.axes;
    for (const int64_t axis : order) {
      if (first.shape[axis] == 1) continue;
      const auto stride = [&](size_t k) {
        const Geometry& x = *geometries_[k];
        const int64_t own = axis - rank + x.shape.size();
        return own >= 0 && x.shape[own] != 1 ? x.strides[own] : 0;
      };
      bool continues = !axes.empty();
      for (size_t k = 0; k < geometries_.size() && continues; ++k) {
        continues = stride(k) == program_.operands[k].strides.back() * axes.back();
      }
      if (continues) {
        axes.back() *= first.shape[axis];
        continue;
      }
      axes.push_back(first.shape[axis]);
      for (size_t k = 0; k < geometries_.size(); ++k) {
        program_.operands[k].strides.push_back(stride(k));
      }
    }
    axes.resize(std::max(axes.size(), 2), 1);
    for (MicroProgram::Operand& operand : program_.operands) operand.strides.resize(axes.size(), 0);
  }

  // Whether loops can work on the operand's own memory.
  bool is_direct(int operand) const {
    const Dims& axes = program_.axes;
    const Dims& strides = program_.operands[operand].strides;
    const bool spans_rows = axes[0] < MicroProgram::kLongRow && axes[1] > 1;
    return (strides[0] == 1 || axes[0] == 1) && (!spans_rows || strides[1] == axes[0]);
  }

  bool is_written_directly(const Entry& entry) const {
    return entry.operand >= 0 && is_direct(entry.operand);
  }

  int read(const Value& value) {
    Entry& entry = entry_of(value);
    if (entry.slot) return *entry.slot;
    if (is_direct(entry.operand)) return entry.slot.emplace(entry.operand);
    Step load = converting(entry.operand, value.dtype, value.dtype);
    const bool repeats = program_.operands[entry.operand].strides[1] == 0;
    load.kind = repeats ? Step::Kind::kLoadRepeated : Step::Kind::kLoad;
    return entry.slot.emplace(to_register(load));
  }

  void write(const Value& value, Step step, bool is_plain_copy = false) {
    Entry& entry = entry_of(value);
    if (is_written_directly(entry)) {
      entry.slot = step.out = entry.operand;
      return program_.steps.push_back(step);
    }
    // No register is written twice, so a copy of one is that one.
    const int slot =
        entry.slot.emplace(is_plain_copy && step.in[0] < 0 ? step.in[0] : to_register(step));
    if (entry.operand < 0) return;
    Step store = converting(slot, value.dtype, value.dtype);
    store.kind = Step::Kind::kStore;
    store.out = entry.operand;
    program_.steps.push_back(store);
  }

  Step converting(int slot, DType from, DType to) {
    widen(from);
    widen(to);
    return {.kind = Step::Kind::kConvert, .in = {slot, 0, 0}, .convert = patch_converter(to, from)};
  }

  int to_register(Step step) {
    step.out = ~register_count_++;
    program_.steps.push_back(step);
    return step.out;
  }

  void widen(DType dtype) {
    program_.widest_item = std::max(program_.widest_item, item_size(dtype));
  }

  MicroProgram& program_;
  const std::vector<bool>& is_inner_;
  const std::vector<int>& exposed_;
  std::unordered_map<int, std::vector<Entry>> entries_;  // By buffer.
  std::vector<const Geometry*> geometries_;              // By operand.
  int register_count_ = 0;
};

// A product that only the next step reads, to add it, needs no step of its own.
void merge_products(MicroProgram& program, int register_count, DType dtype) {
  const Loop* merged = multiply_then_add(dtype);
  if (merged == nullptr) return;
  const auto multiply = loop_of(*kMultiply, dtype)->run;
  const auto add = loop_of(*kAdd, dtype)->run;
  std::vector<int> reads(register_count);
  for (const Step& step : program.steps) {
    for (const int slot : step.in) {
      if (slot < 0) ++reads[~slot];
    }
  }
  std::vector<Step> kept;
  for (const Step& step : program.steps) {
    Step* last = kept.empty() ? nullptr : &kept.back();
    if (step.loop != add || last == nullptr || last->loop != multiply || last->out >= 0 ||
        reads[~last->out] != 1 || (step.in[0] != last->out && step.in[1] != last->out)) {
      kept.push_back(step);
      continue;
    }
    last->in[2] = step.in[step.in[0] == last->out ? 1 : 0];
    last->out = step.out;
    last->loop = merged->run;
  }
  program.steps = std::move(kept);
}

// Reuses each register after its last read. A repeated load keeps its own from tile to tile.
void assign_registers(MicroProgram& program, int count) {
  std::vector<Step>& steps = program.steps;
  std::vector<size_t> last_read(count);
  for (size_t i = 0; i < steps.size(); ++i) {
    for (const int slot : steps[i].in) {
      if (slot < 0 && last_read[~slot] != SIZE_MAX) last_read[~slot] = i;
    }
    if (steps[i].kind == Step::Kind::kLoadRepeated) last_read[~steps[i].out] = SIZE_MAX;
  }
  std::vector<int> assigned(count);
  std::vector<int> vacant;
  for (size_t i = 0; i < steps.size(); ++i) {
    Step& step = steps[i];
    if (step.out < 0) {
      if (vacant.empty() || step.kind == Step::Kind::kLoadRepeated) {
        vacant.push_back(static_cast<int>(program.operands.size()) + program.register_count++);
      }
      step.out = assigned[~step.out] = vacant.back();
      vacant.pop_back();
    }
    for (int& slot : step.in) {
      if (slot >= 0) continue;
      const int number = ~std::exchange(slot, assigned[~slot]);
      if (last_read[number] != i) continue;
      vacant.push_back(slot);
      last_read[number] = SIZE_MAX;
    }
  }
}

void choose_tile(MicroProgram& program) {
  const int registers = std::max(program.register_count, 1);
  const int64_t room =
      std::min<int64_t>(MicroProgram::kRegisterFileBytes / registers, registers <= 4 ? 4096 : 2048);
  program.register_bytes = room - room % (room >= 64 ? 64 : 16);
  const int64_t elements = program.register_bytes / program.widest_item;
  program.tile_columns = std::min(program.axes[0], elements);
  if (program.axes[0] < MicroProgram::kLongRow) {
    program.tile_rows = std::min(program.axes[1], elements / program.tile_columns);
  }
}

}  // namespace

const Loop* loop_of(const Instruction& instruction) {
  return loop_of(*instruction.op, instruction.dtype);
}

MicroProgram::MicroProgram(std::span<const Instruction> instructions,
                           const std::vector<bool>& is_inner, const std::vector<int>& exposed) {
  Translator translator(*this, is_inner, exposed);
  translator.list_operands(instructions);
  for (const Instruction& instruction : instructions) translator.translate(instruction);
  merge_products(*this, translator.register_count(), instructions[0].dtype);
  assign_registers(*this, translator.register_count());
  choose_tile(*this);
}

}  // namespace oarlock::cpu
