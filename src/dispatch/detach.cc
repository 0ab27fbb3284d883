// Taking a tensor out of the graph, or making it a leaf. These are not ops, but modes, static
// functions and the debugging tools must learn of them.
#include "core/row_block.h"
#include "dispatch/apply.h"
#include "dispatch/logical_layout.h"
#include "dispatch/mode.h"
#include "graph/leaf.h"
#include "graph/observer.h"
#include "lazy/context.h"
#include "op/registry.h"

namespace oarlock {
namespace {

const OpHandle kDetach("detach");

bool is_shadowed(const Tensor& x) {
  bool found = false;
  ModeStack::for_each([&](const Mode& mode) { found |= mode.shadows(x); });
  return found;
}

}  // namespace

// A graph dump may blame this call for a missing gradient, so ops use make_alias() instead.
Tensor Tensor::detach() const {
  if (is_on(kOpByOp)) [[unlikely]] {
    debug_observer().see_cut(*this);
  }
  if (is_shadowed(*this)) return apply_composed(*kDetach, {*this})[0];
  Tensor alias = make_alias(*this);
  if (has_logical_layout(*this)) join_alias_group(alias, *this, membership_of(*this).logical);
  ModeStack::for_each([&](Mode& mode) { mode.see_detach(*this, alias); });
  return alias;
}

bool Tensor::stop_gradient() const {
  if (LazyContext* lazy = thread_state.lazy) lazy->note_requires_grad_read(*this);
  return !requires_grad(*this);
}

const Tensor& Tensor::set_stop_gradient(bool stop) const {
  // The tangent may be that of the batch for which it stands.
  if (stop && thread_state.differentiating_modes != 0 && is_shadowed(*this))
    take_memory(*this, detach());
  // Every new batch of data comes here. Telling a static function of it would keep the batch alive.
  if (stop && !impl().grad_slot && !requires_grad(*this)) return *this;
  if (stop == stop_gradient()) return *this;
  check_dense(*this, "stop_gradient");
  note_grad_flow_change(*this);
  if (stop && is_on(kOpByOp)) debug_observer().see_cut(*this);
  if (!stop) ModeStack::for_each([&](Mode& mode) { mode.see_new_leaf(*this); });
  impl().requires_grad = !stop;
  impl().base = {};                // A view no longer shares the history of its base.
  if (!stop) grad_slot_of(*this);  // Made now, before threads can race to make it.
  return *this;
}

}  // namespace oarlock
