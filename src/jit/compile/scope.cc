#include "jit/compile/scope.h"

#include "dispatch/execute.h"
#include "jit/compile/bands/kernel.h"

namespace oarlock::jit {
namespace {

using Kind = FusionGroup::Kind;

Tensors tensors_of(const std::vector<Value>& values, Storage* buffers) {
  Tensors tensors;
  for (const Value& value : values) {
    tensors.push_back(make_meta(value));
    if (!value.defined()) continue;
    TensorImpl& impl = tensors.back().impl();
    impl.storage = Ref<Storage>::share(&buffers[value.buffer]);
    impl.place = impl.storage->place;
  }
  return tensors;
}

}  // namespace

PreparedCall::PreparedCall(const Instruction& instruction, Storage* buffers)
    : operands(tensors_of(instruction.inputs, buffers)),
      references(operands.begin(), operands.end()),
      call(*instruction.op, references, instruction.attrs) {
  call.set_kernel_dtype(instruction.dtype);
  call.place = instruction.place;
  call.outputs = tensors_of(instruction.outputs, buffers);
}

Scope::Scope(const KernelGraph& graph, const MemoryPlan& plan)
    : buffers(graph.buffers.size()),
      small(plan.small_bytes / sizeof(Line) + 1),
      large(plan.large.size()) {
  for (size_t i = 0; i < buffers.size(); ++i) buffers[i].place = graph.buffers[i].place;
  for (const Block& block : plan.small) {
    place(block, reinterpret_cast<char*>(small.data()) + block.offset);
  }
  for (const FusionGroup& group : plan.groups) {
    if (group.kind == Kind::kCall || group.kind == Kind::kProduct) {
      calls.emplace_back(group.instructions[0], buffers.data());
    }
  }
}

Launch::Launch(const FusionGroup& group, const std::vector<bool>& is_inner) {
  if (group.kind == Kind::kChain) {
    const bool is_on_host = group.instructions[0].place.is_cpu();
    fused_ = (is_on_host ? fuse : fuse_for_device)(group.instructions, is_inner);
  } else if (group.kind == Kind::kProduct) {
    epilogue_ = fuse_epilogue(group.instructions.subspan(1), is_inner);
  } else if (group.kind == Kind::kBands) {
    fused_ = fuse_in_bands(group.instructions, is_inner);
  }
}

void Launch::run(Scope& scope, std::deque<PreparedCall>::iterator& call) const {
  if (fused_) {
    fused_->run(scope.buffers.data());
  } else if (epilogue_) {
    epilogue_->run((call++)->call, scope.buffers.data());
  } else {
    execute_privately((call++)->call);
  }
}

}  // namespace oarlock::jit
