// One call of a static function in which its body runs, with ops deferred.
#pragma once

#include "core/function_ref.h"
#include "jit/replay/trace.h"
#include "oarlock/jit.h"

namespace oarlock::jit {

struct Results {
  std::vector<Tensor> tensors;
  int64_t label = 0;  // The caller's id for the results that are not tensors.
  // Set by a caller that guards the state which the function reads, as Python's does.
  bool is_provisional = false;        // Its guards are not yet known to cover this call.
  std::string obstacle;               // Why they do not, if known.
  std::vector<const void*> captured;  // That state's storages: never constants.
};
using Body = FunctionRef<Results()>;

struct Caches {
  static constexpr size_t kBound = 64;

  Options options;
  BoundedCache<CompiledSegment> segments{kBound};
  BoundedCache<Region> regions{kBound};
};

// What explain() says about a call.
struct Summary {
  std::vector<std::shared_ptr<const CompiledSegment>> segments;  // Without repeats.
  int64_t compiles = 0;
  int64_t ops = 0;
  int64_t kernels = 0;
  int64_t gain = 0;  // As CompiledSegment counts it.
  int64_t nodes = 0;
  int64_t saved_bytes = 0;
  std::vector<Break> breaks;
};

class Call : private LazyContext {
 public:
  // With a signature, the call also builds a trace. `locates_ops` notes each op's source line.
  Call(Caches& caches, const std::vector<Tensor>& arguments, const Signature* signature,
       bool locates_ops);

  Results run(Body body);

  Summary summary;
  std::shared_ptr<Trace> trace;  // Null unless the call can be repeated.
  std::vector<std::string> op_locations;

 private:
  void run(Segment& segment, std::string_view reason) override;
  void note_break(std::string_view reason) override;
  void note_effect(std::string_view reason) override;
  void note_op() override;
  void note_gradient(GradSlot& slot) override;
  void note_requires_grad_read(const Tensor& x) override;
  void note_target(Node& node, uint32_t slot) override;
  void note_numbers(const Tensor& numbers, const std::function<Tensor()>& remake) override;
  void note_pass(bool is_backward, uint64_t oldest) override;

  Results record(Body body);
  void forget_lost_gradients();
  bool has_other_history(const Node& node, uint32_t slot) const;
  void note_foreign_cut();
  void finish(const Results& results);
  void complete_trace();
  void add_break(std::string_view reason, std::string location);

  Caches& caches_;
  const std::vector<Tensor>& arguments_;
  const Signature* signature_;
  bool locates_ops_;
  uint64_t start_ = latest_sequence();
  struct UsedSlot {
    Ref<GradSlot> slot;  // Held, so that no address is used twice.
    bool was_empty;
    bool was_cleared;
  };
  PointerIndex known_;  // The gradient slots and storages noted so far.
  std::vector<UsedSlot> slots_;
  std::vector<Ref<GradSlot>> leaf_targets_;  // Of grad(); arguments' graphs may reach them.
  int backward_count_ = 0;
  // Only these and the summary's counts are written by a flush, which another thread may make.
  std::atomic<bool> was_cut_ = false;
  Routine routine_;
};

}  // namespace oarlock::jit
