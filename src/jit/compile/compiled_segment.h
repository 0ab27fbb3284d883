#pragma once

#include <memory>
#include <optional>
#include <span>

#include "core/idle_pool.h"
#include "dispatch/timeline.h"
#include "jit/compile/scope.h"

namespace oarlock::jit {

class DeviceReplay;

// The nanoseconds that deferring an op adds.
inline constexpr int64_t kRecordingTime = 60;

// A segment after its passes, fusion and memory planning. Any number of threads may run it at once.
class CompiledSegment {
 public:
  // After `warm_ups` runs, its device work is replayed as a device graph; with 0, never.
  explicit CompiledSegment(KernelGraph graph, int warm_ups = 0);
  CompiledSegment(const CompiledSegment&) = delete;
  CompiledSegment& operator=(const CompiledSegment&) = delete;
  ~CompiledSegment();

  // Storages for the results, with no memory yet.
  std::vector<Ref<Storage>> make_results() const;
  // Allocates each result just in time, and frees a large unshared input after its last use. If a
  // kernel fails, the results that are complete stay readable.
  void run(std::span<Binding> inputs, std::span<const Ref<Storage>> results) const;

  int op_count() const { return op_count_; }
  int kernel_count() const { return static_cast<int>(steps_.size()); }
  // About how many nanoseconds recording its ops and running it saves over eager mode. It may be
  // negative. It follows from the ops alone, so that no result depends on a clock.
  int64_t gain() const { return gain_; }
  // How many ops write each input, for those that any does.
  const std::vector<std::pair<int, int>>& input_writes() const { return input_writes_; }
  // One line per instruction.
  std::string describe() const;

 private:
  struct Step {
    Launch launch;
    std::vector<int> allocated;   // The result buffers to allocate before the step.
    std::vector<int> released;    // The input ports to release after it.
    std::vector<int> first_uses;  // Large blocks.
    std::vector<int> last_uses;
    std::string name;  // These two are for the profiler, and only of several ops.
    std::string sources;
  };

  std::unique_ptr<Scope> take_scope() const;
  void begin_span(std::optional<Span>& span, size_t index) const;
  void run_in(Scope& scope, std::span<Binding> inputs, std::span<const Ref<Storage>> results) const;

  int op_count_;
  int64_t gain_;
  std::vector<std::pair<int, int>> input_writes_;
  KernelGraph graph_;
  std::unique_ptr<DeviceReplay> replay_;
  MemoryPlan plan_;
  std::vector<Step> steps_;  // One per fusion group.
  std::vector<int> used_inputs_;
  std::vector<int> results_;
  bool is_long_ = false;
  mutable IdlePool<std::unique_ptr<Scope>> idle_scopes_;
};

}  // namespace oarlock::jit
