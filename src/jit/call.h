// One call of a static function that runs the function.
#pragma once

#include "core/function_ref.h"
#include "jit/replay/trace.h"
#include "oarlock/jit.h"

namespace oarlock::jit {

struct Results {
  std::vector<Tensor> tensors;
  int64_t label = 0;  // The caller's name for the rest.
  // The rest is from a caller that guards the state that the function reads.
  bool is_provisional = false;        // Its guards are not yet known to cover this call.
  std::string obstacle;               // Why not, if there is more to say.
  std::vector<const void*> captured;  // The storages in that state. They are no constants.
};
using Body = FunctionRef<Results()>;

struct Caches {
  static constexpr size_t kBound = 64;

  Options options;
  BoundedCache<CompiledSegment> programs{kBound};
  BoundedCache<Region> regions{kBound};
};

// What explain() says about a call.
struct Summary {
  std::vector<std::shared_ptr<const CompiledSegment>> programs;  // Without repeats.
  int64_t compiles = 0;
  int64_t ops = 0;
  int64_t kernels = 0;
  int64_t nodes = 0;
  int64_t saved_bytes = 0;
  std::vector<Break> breaks;
};

class Call : private LazyContext {
 public:
  // With a signature it traces too, and with `locates_ops` it notes the line of each op.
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
  void note_wiring(const Tensor& x) override;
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
  PointerIndex known_;  // The slots, and the storages whose wiring was noted.
  std::vector<UsedSlot> slots_;
  std::vector<Ref<GradSlot>> leaf_targets_;  // Those to which an argument's graph could lead.
  int backward_count_ = 0;
  // Only these and the summary's counts are written by a flush, which another thread may make.
  std::atomic<bool> was_cut_ = false;
  Routine routine_;
};

}  // namespace oarlock::jit
