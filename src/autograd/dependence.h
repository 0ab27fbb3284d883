// Which tensors' values went into a result without the graph learning of it.
//
// A custom function's forward is not recorded, so what it computes for its backward looks like a
// constant, and a second derivative would silently lack a term. While such code runs, a scope
// follows the data through the ops: a taint analysis, by storage, so that it holds for all views.
//
// A *source* is an edge of the graph, and has a bit in a set. Two sets are kept for a storage:
// - `pending`: what unrecorded ops read to make it. A handle that then gets a history accounts for
//   these, and so does an op's own alias of that handle. So they count only for a handle that is
//   marked `detached` and has no node.
// - `lost`: what no history will account for.
// Integers, bools and steps such as `sign` have no derivative, and depend on nothing.
//
// Values that the host reads cannot be followed. Their sources have *escaped*, and from then on
// every float that has no history and that no op made may depend on those.
#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "dispatch/mode.h"
#include "graph/leaf.h"

namespace oarlock {

// The last bit stands for all further sources.
using SourceSet = uint64_t;
constexpr SourceSet source_bit(size_t index) { return SourceSet{1} << std::min<size_t>(index, 63); }

class Dependences {
 public:
  struct Sets {
    SourceSet pending = 0;
    SourceSet lost = 0;
  };

  Sets& of(const Tensor& x);
  // The sources that a gradient sent to `x` would fail to reach.
  SourceSet missing_from(const Tensor& x) const;
  // After a forward, of whose tensors only `with_history` have one.
  void settle(const std::vector<Tensor>& with_history);

  SourceSet escaped = 0;

 private:
  friend class DependenceScope;
  const Sets* find(const Tensor& x) const;
  bool is_cut_off(const Tensor& x) const;

  std::unordered_map<uint64_t, Sets> by_storage_;
  std::vector<Ref<Storage>> foreign_;  // These have no serial, so their addresses must stay unique.
  std::vector<const GradSlot*> new_leaves_;  // Made in a scope. Only compared.
};

// A mode that follows this thread's ops for as long as it lives.
class DependenceScope final : private Mode {
 public:
  // Without `sources`, only what `known` lists is followed. With them, any tensor whose history is
  // passed over joins them.
  explicit DependenceScope(Dependences& known, std::vector<Edge>* sources = nullptr);
  DependenceScope(const DependenceScope&) = delete;
  DependenceScope& operator=(const DependenceScope&) = delete;
  ~DependenceScope();

  // Tells this thread's scopes of a call of a custom function, which is not an op.
  static void note_custom_call(Inputs inputs, std::span<const Tensor> results);

 private:
  void run(OpCall& call, CallKind kind) override;
  std::optional<int64_t> key() const override { return std::nullopt; }
  void see_host_read(const Tensor& x) override;
  void see_detach(const Tensor& x, const Tensor& alias) override;
  void see_new_leaf(const Tensor& x) override;

  // `op` is null for a custom function.
  void follow(const OpDef* op, Inputs inputs, std::span<const Tensor> results);
  void note_alias(const Tensor& x, const Tensor& alias, bool is_cut);
  // What a copy of the values of `x` depends on, beside the lost sources.
  SourceSet pending_for_copy(const Tensor& x);

  Dependences& known_;
  std::vector<Edge>* sources_;
  DependenceScope* outer_;
  ModeScope scope_{*this};
};

}  // namespace oarlock
