#include "jit/compile/compiled_segment.h"

#include <algorithm>
#include <map>
#include <optional>

#include "core/packed_weights.h"
#include "core/tools.h"
#include "core/upcalls.h"
#include "dispatch/execute.h"
#include "jit/compile/device_replay.h"
#include "jit/compile/passes/simplify.h"
#include "lazy/fusion.h"

namespace oarlock::jit {
namespace {

using Kind = Buffer::Kind;

std::vector<std::pair<int, int>> input_writes_of(const KernelGraph& graph) {
  std::map<int, int> counts;
  for (const Instruction& instruction : graph.instructions) {
    instruction.for_each_write([&](const Value& value) {
      const Buffer& buffer = graph.buffers[value.buffer];
      if (buffer.kind == Kind::kInput) ++counts[buffer.port];
    });
  }
  return {counts.begin(), counts.end()};
}

// About how long it takes to write the results, but for those that stay in registers, and read
// them.
int64_t time_in_memory(const KernelGraph& graph, const std::vector<bool>& is_inner = {}) {
  constexpr int64_t kBytesPerNanosecond = 32;
  int64_t time = 0;
  for (const Instruction& instruction : graph.instructions) {
    instruction.for_each_write([&](const Value& value) {
      if (!is_inner.empty() && is_inner[value.buffer]) return;
      time += std::min<int64_t>(value.numel(), INT32_MAX) * item_size(value.dtype) /
              kBytesPerNanosecond;
    });
  }
  return time;
}

KernelGraph simplified(KernelGraph graph) {
  simplify(graph);
  return graph;
}

void* address_of(const Storage& storage, int64_t byte_offset) {
  return byte_offset == 0 ? storage.handle : static_cast<char*>(storage.handle) + byte_offset;
}

// Through its lender, a kernel finds the packings of a weight that the segment only reads.
void lend(Storage& lender, int64_t byte_offset, Storage& borrower, bool is_written = false) {
  borrower.handle = address_of(lender, byte_offset);
  borrower.owner = is_written ? Storage::Owner::kInline : Storage::Owner::kBorrowed;
  borrower.lender = &lender;
  if (is_written) forget_packings(lender);
}

std::string fused_name(const FusionGroup& group) {
  constexpr size_t kMostNames = 4;
  const size_t count = group.instructions.size();
  std::string name = group.instructions[0].op->name;
  for (size_t i = 1; i < std::min(count, kMostNames); ++i) {
    name += fmt::format("+{}", group.instructions[i].op->name);
  }
  return count > kMostNames ? fmt::format("{}+{} more", name, count - kMostNames) : name;
}

std::string sources_of(const FusionGroup& group) {
  std::string text;
  for (const Instruction& instruction : group.instructions) {
    const std::string location = location_of(origin_at(instruction.origin));
    text += fmt::format("{}{}{}{}", text.empty() ? "" : "\n", instruction.op->name,
                        location.empty() ? "" : " at ", location);
  }
  return text;
}

}  // namespace

CompiledSegment::CompiledSegment(KernelGraph graph, int warm_ups)
    : op_count_(static_cast<int>(graph.instructions.size())),
      gain_(time_in_memory(graph)),
      input_writes_(input_writes_of(graph)),
      graph_(simplified(std::move(graph))),
      replay_(warm_ups > 0 ? DeviceReplay::of(graph_, warm_ups) : nullptr),
      plan_(graph_),
      steps_(plan_.groups.size()) {
  int64_t elements = 0;
  for (size_t i = 0; i < steps_.size(); ++i) {
    const FusionGroup& group = plan_.groups[i];
    steps_[i].launch = Launch(group, plan_.is_inner);
    if (group.instructions.size() > 1 && is_on(kProfiler)) {
      steps_[i].name = fused_name(group);
      steps_[i].sources = sources_of(group);
    }
    for (const Instruction& instruction : group.instructions) {
      instruction.for_each_write([&](const Value& value) {
        elements += std::min(value.numel(), 4 * kLongKernelElements);
      });
    }
  }
  // A part of the time that remains counts too, as planned memory stays in the cache. On a device,
  // each launch that is saved counts for more than all of this.
  constexpr int64_t kFlushTime = 1500;
  gain_ -=
      time_in_memory(graph_, plan_.is_inner) * 15 / 16 + kFlushTime + op_count_ * kRecordingTime;
  if (!std::ranges::all_of(graph_.buffers, &Place::is_cpu, &Buffer::place)) gain_ = INT32_MAX;
  is_long_ = elements >= 4 * kLongKernelElements;
  for (int i = 0; i < static_cast<int>(plan_.large.size()); ++i) {
    steps_[plan_.large[i].first].first_uses.push_back(i);
    steps_[plan_.large[i].last].last_uses.push_back(i);
  }
  for (int i = 0; i < static_cast<int>(graph_.buffers.size()); ++i) {
    const Buffer& buffer = graph_.buffers[i];
    const Lifetime& life = plan_.lifetimes[i];
    if (buffer.kind == Kind::kResult) results_.push_back(i);
    if (life.first < 0) continue;
    if (buffer.kind == Kind::kResult) steps_[life.first].allocated.push_back(i);
    if (buffer.kind != Kind::kInput) continue;
    used_inputs_.push_back(i);
    steps_[life.last].released.push_back(buffer.port);
  }
}

CompiledSegment::~CompiledSegment() = default;

std::vector<Ref<Storage>> CompiledSegment::make_results() const {
  std::vector<Ref<Storage>> results;
  results.reserve(results_.size());
  for (const int i : results_) {
    results.push_back(storage_for_later(graph_.buffers[i].bytes, graph_.buffers[i].place));
  }
  return results;
}

std::unique_ptr<Scope> CompiledSegment::take_scope() const {
  if (std::unique_ptr<Scope> idle = idle_scopes_.take()) return idle;
  auto scope = std::make_unique<Scope>(graph_, plan_);
  for (size_t i = 0; i < graph_.buffers.size(); ++i) {
    const Buffer& buffer = graph_.buffers[i];
    if (buffer.constant) lend(*buffer.constant, buffer.byte_offset, scope->buffers[i]);
  }
  return scope;
}

void CompiledSegment::run(std::span<Binding> inputs, std::span<const Ref<Storage>> results) const {
  if (replay_ && replay_->run(inputs, results)) return;
  std::unique_ptr<Scope> scope = take_scope();
  {
    std::optional<LongKernelScope> unlocked;
    if (is_long_) unlocked.emplace();
    run_in(*scope, inputs, results);
  }
  idle_scopes_.give_back(std::move(scope));
}

// A fused kernel counts for the Layer and line of its first op, and lists those of all.
void CompiledSegment::begin_span(std::optional<Span>& span, size_t index) const {
  const Step& step = steps_[index];
  const Instruction& first = plan_.groups[index].instructions[0];
  span.emplace(Event::Kind::kProgramKernel,
               step.name.empty() ? first.op->name : std::string_view(step.name), first.origin);
  span->detail = step.sources;
  for (const int i : step.allocated) span->event.bytes += graph_.buffers[i].bytes;
  for (const int i : step.first_uses) span->event.bytes += plan_.large[i].bytes;
}

void CompiledSegment::run_in(Scope& scope, std::span<Binding> inputs,
                             std::span<const Ref<Storage>> results) const {
  for (const int i : used_inputs_) {
    const Binding& input = inputs[graph_.buffers[i].port];
    lend(*input.storage, input.byte_offset, scope.buffers[i], plan_.lifetimes[i].last_write >= 0);
  }
  auto call = scope.calls.begin();
  const bool is_profiled = is_on(kProfiler);
  size_t done = 0;
  try {
    for (; done < steps_.size(); ++done) {
      const Step& step = steps_[done];
      std::optional<Span> span;
      if (is_profiled) [[unlikely]] {
        begin_span(span, done);
      }
      for (const int i : step.allocated) {
        Storage& storage = *results[graph_.buffers[i].port];
        give_memory(storage);
        scope.buffers[i].handle = storage.handle;
      }
      for (const int i : step.first_uses) {
        const Block& block = plan_.large[i];
        scope.large[i] = allocate_storage(block.bytes, block.place);
        scope.place(block, static_cast<char*>(scope.large[i]->handle));
      }
      step.launch.run(scope, call);
      for (const int i : step.last_uses) scope.large[i] = {};
      for (const int port : step.released) {
        Ref<Storage>& storage = inputs[port].storage;
        const bool is_large = storage->owner == Storage::Owner::kAllocator ||
                              storage->owner == Storage::Owner::kDevice;
        if (is_large && storage->unique()) storage = {};
      }
    }
    for (const Ref<Storage>& storage : results) give_memory(*storage);  // Those of empty().
  } catch (...) {
    for (const int i : results_) {
      if (plan_.lifetimes[i].last_write >= static_cast<int>(done)) continue;
      Storage& storage = *results[graph_.buffers[i].port];
      give_memory(storage);
      storage.writer = nullptr;
    }
    try {
      throw;
    } catch (Error& error) {
      if (done < steps_.size()) error.blame(plan_.groups[done].instructions[0].op->name);
      throw;
    }
  }
}

std::string CompiledSegment::describe() const {
  std::string text;
  for (const FusionGroup& group : plan_.groups) {
    const bool is_group = group.instructions.size() > 1;
    if (is_group) text += group.kind == FusionGroup::Kind::kBands ? "in bands:\n" : "fused:\n";
    for (const Instruction& instruction : group.instructions) {
      text += (is_group ? "  " : "") + graph_.describe(instruction) + "\n";
    }
  }
  return text;
}

}  // namespace oarlock::jit
