#include "jit/compile/passes/simplify.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "core/upcalls.h"
#include "dispatch/execute.h"
#include "jit/compile/passes/epilogues.h"
#include "jit/compile/passes/pool_first.h"
#include "jit/compile/passes/rewriting.h"
#include "lazy/cells.h"

namespace oarlock::jit {
namespace {

const OpHandle kAdd("add");
const OpHandle kFill("fill");
const OpHandle kLinear("linear");

using Kind = Buffer::Kind;

// SSA renaming: a write over a whole temporary defines a new one. The memory plan may still give
// both the same memory.
void rename_overwritten(KernelGraph& graph) {
  Renaming renaming(graph);
  for (Instruction& instruction : graph.instructions) {
    renaming.apply(instruction.inputs);
    if (instruction.overwrites) {
      const Value& out = instruction.outputs[0];
      const Buffer buffer = graph.buffers[out.buffer];
      if (buffer.kind == Kind::kTemporary && buffer.bytes == out.numel() * item_size(out.dtype)) {
        renaming.set(out.buffer, static_cast<int>(graph.buffers.size()));
        graph.buffers.push_back(buffer);
        instruction.overwrites = false;
      }
    }
    renaming.apply(instruction.outputs);
  }
}

// Equal numbers become one buffer, so that what is computed from them can be shared.
void merge_constants(KernelGraph& graph) {
  constexpr int64_t kLargestNumber = 16;
  Renaming renaming(graph);
  std::map<std::string_view, int> seen;
  for (int i = 0; i < static_cast<int>(graph.buffers.size()); ++i) {
    const Buffer& buffer = graph.buffers[i];
    if (!buffer.constant || !buffer.place.is_cpu() || buffer.byte_offset != 0 ||
        buffer.constant->bytes > kLargestNumber) {
      continue;
    }
    const std::string_view bytes(static_cast<char*>(buffer.constant->handle),
                                 buffer.constant->bytes);
    renaming.set(i, seen.try_emplace(bytes, i).first->second);
  }
  for (Instruction& instruction : graph.instructions) renaming.apply(instruction.inputs);
}

// Constant propagation: an element-wise op reads a filled tensor's number instead of the tensor.
void forward_fills(KernelGraph& graph) {
  const std::vector<int> writes = graph.write_counts();
  std::vector<const Value*> numbers(graph.buffers.size());
  for (Instruction& instruction : graph.instructions) {
    if (instruction.is(kFill)) {
      const Value& number = instruction.inputs[0];
      const Value& out = instruction.outputs[0];
      if (writes[out.buffer] == 1 && writes[number.buffer] == 0 && number.dtype == out.dtype) {
        numbers[out.buffer] = &number;
      }
    }
    if (instruction.op->kind != OpKind::kElementwise) continue;
    for (Value& value : instruction.inputs) {
      if (!value.defined() || numbers[value.buffer] == nullptr) continue;
      const Value& number = *numbers[value.buffer];
      if (number.dtype != value.dtype) continue;  // A view of the bits.
      value.buffer = number.buffer;
      value.geometry.offset = number.geometry.offset;
      std::ranges::fill(value.geometry.strides, 0);
    }
  }
}

void run_on_constants(KernelGraph& graph, const Instruction& instruction) {
  const auto tensor_of = [&](const Value& value) {
    if (!value.defined()) return Tensor();
    Buffer& buffer = graph.buffers[value.buffer];
    if (!buffer.constant) buffer.constant = allocate_storage(buffer.bytes, buffer.place);
    buffer.kind = Kind::kConstant;
    return make_tensor(value, {buffer.constant, buffer.byte_offset});
  };
  Tensors operands;
  for (const Value& value : instruction.inputs) operands.push_back(tensor_of(value));
  const TensorRefs references(operands.begin(), operands.end());
  OpCall call(*instruction.op, references, instruction.attrs);
  call.set_kernel_dtype(instruction.dtype);
  call.place = instruction.place;
  for (const Value& value : instruction.outputs) call.add_output(tensor_of(value));
  execute(call);
}

// Constant folding, for masks and position tables. Results stay in memory, so there is a budget.
void fold_constants(KernelGraph& graph) {
  int64_t budget = 1 << 20;
  const std::vector<int> writes = graph.write_counts();
  filter(graph, [&](const Instruction& instruction) {
    if (instruction.may_fail || !is_pure(graph, instruction, writes)) return true;
    if (!instruction.place.is_cpu() && is_capturing()) return true;  // It would not run yet.
    bool repeats_one_number = !instruction.inputs.empty();
    for (const Value& value : instruction.inputs) {
      if (!value.defined()) continue;
      if (graph.buffers[value.buffer].kind != Kind::kConstant) return true;
      const Extent extent = extent_of(value.geometry.shape, value.geometry.strides);
      repeats_one_number &= extent.end - extent.begin <= 1;
    }
    int64_t bytes = 0;
    instruction.for_each_write([&](const Value& out) { bytes += graph.buffers[out.buffer].bytes; });
    if (bytes > budget || (repeats_one_number && bytes > 256)) return true;
    budget -= bytes;
    run_on_constants(graph, instruction);
    return false;
  });
}

// Common subexpressions. A result is reused only if it is small or still live, so memory never
// grows.
void share_subexpressions(KernelGraph& graph) {
  constexpr int kNear = 8;
  const std::vector<int> writes = graph.write_counts();
  std::vector<int> last_use(graph.buffers.size());
  int position = 0;
  for (const Instruction& instruction : graph.instructions) {
    for (const Value& value : instruction.inputs) {
      if (value.defined()) last_use[value.buffer] = position;
    }
    ++position;
  }
  std::vector<int> writes_so_far(graph.buffers.size());
  const auto key_of = [&](const Instruction& instruction) {
    Cells key = {static_cast<int64_t>(instruction.dtype), instruction.place.id};
    put(key, instruction.op);
    put(key, instruction.attrs);
    for (const std::vector<Value>* values : {&instruction.inputs, &instruction.outputs}) {
      for (const Value& value : *values) {
        const bool is_read = value.defined() && values == &instruction.inputs;
        key.insert(key.end(), {is_read ? value.buffer : -1 - int{value.defined()},
                               is_read ? writes_so_far[value.buffer] : 0,
                               static_cast<int64_t>(value.dtype), value.geometry.offset});
        put(key, value.geometry.shape);
        put(key, value.geometry.strides);
      }
    }
    return key;
  };
  Renaming renaming(graph);
  std::unordered_map<Cells, Dims, HashCells> known;
  position = 0;
  filter(graph, [&](Instruction& instruction) {
    ++position;
    renaming.apply(instruction.inputs);
    if (is_pure(graph, instruction, writes)) {
      Dims made;
      instruction.for_each_write([&](const Value& value) { made.push_back(value.buffer); });
      Dims& earlier = known[key_of(instruction)];
      const auto is_at_hand = [&](int64_t buffer) {
        return last_use[buffer] + kNear >= position || graph.buffers[buffer].bytes <= 256;
      };
      if (!earlier.empty() && std::ranges::all_of(earlier, is_at_hand)) {
        for (int i = 0; i < made.size(); ++i) {
          renaming.set(static_cast<int>(made[i]), static_cast<int>(earlier[i]));
          last_use[earlier[i]] = std::max(last_use[earlier[i]], last_use[made[i]]);
        }
        return false;
      }
      earlier = made;
    }
    instruction.for_each_write([&](const Value& value) { ++writes_so_far[value.buffer]; });
    return true;
  });
}

// Whether a linear kernel can stand for both, with the same bits: 16-bit floats are rounded in
// between, and a product with one column may be summed in another order.
bool adds_bias(const Instruction& product, const Instruction& add, const Value& bias) {
  const Value& out = add.outputs[0];
  const Shape& factor = product.inputs[1].geometry.shape;
  const Geometry& row = bias.geometry;
  return factor.size() == 2 && (product.inputs.size() == 2 || !product.inputs[2].defined()) &&
         !product.overwrites && !add.overwrites && add.place.is_cpu() &&
         out.lies_like(product.outputs[0]) && bias.dtype == out.dtype && bias.numel() > 1 &&
         bias.numel() == out.geometry.shape.back() && bias.numel() == row.shape.back() &&
         row.strides.back() == 1;
}

// A product, and the addition of a row that is its only use, become one linear kernel.
void fold_biases(KernelGraph& graph) {
  const std::vector<int> uses = graph.use_counts();
  const Instruction* last = &graph.instructions.back();
  filter(graph, [&](Instruction& product) {
    if (&product == last || !takes_epilogue(product)) return true;
    Instruction& add = *(&product + 1);
    const Value& made = product.outputs[0];
    if (!add.is(kAdd) || uses[made.buffer] != 2 ||
        graph.buffers[made.buffer].kind != Kind::kTemporary) {
      return true;
    }
    const int side = add.inputs[0] == made ? 0 : 1;
    Value bias = add.inputs[1 - side];
    if (add.inputs[side] != made || !adds_bias(product, add, bias)) return true;
    bias.geometry = {{bias.numel()}, {1}, bias.geometry.offset};
    product.op = &*kLinear;  // Its kernels take matmul's attributes too.
    product.inputs.resize(3);
    product.inputs[2] = std::move(bias);
    product.outputs = add.outputs;
    add = std::move(product);
    return false;
  });
}

// Allocations are dropped too, since the plan gives each buffer memory before its first use.
void drop_dead_code(KernelGraph& graph) {
  std::vector<bool> is_read(graph.buffers.size());
  std::ranges::reverse(graph.instructions);
  filter(graph, [&](const Instruction& instruction) {
    bool is_live = instruction.may_fail;
    instruction.for_each_write([&](const Value& value) {
      is_live |= is_read[value.buffer] || graph.buffers[value.buffer].kind != Kind::kTemporary;
    });
    if (!is_live || instruction.op->kind == OpKind::kAllocation) return false;
    for (const Value& value : instruction.inputs) {
      if (value.defined()) is_read[value.buffer] = true;
    }
    return true;
  });
  std::ranges::reverse(graph.instructions);
  for (size_t i = 0; i < is_read.size(); ++i) {
    if (!is_read[i]) graph.buffers[i].constant = {};
  }
}

}  // namespace

void simplify(KernelGraph& graph) {
  rename_overwritten(graph);
  merge_constants(graph);
  forward_fills(graph);
  drop_dead_code(graph);
  fold_constants(graph);
  share_subexpressions(graph);
  drop_dead_code(graph);
  pool_before_relu(graph);
  fuse_epilogues(graph);
  if (!graph.instructions.empty()) fold_biases(graph);
}

}  // namespace oarlock::jit
