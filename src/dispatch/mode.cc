#include "dispatch/mode.h"

#include <typeinfo>

#include "graph/origin.h"

namespace oarlock {
namespace {

Mode* top_mode() { return current_activity().is_hidden ? nullptr : thread_state.modes; }

}  // namespace

ModeSuspension::ModeSuspension(Mode& mode, bool suspends)
    : mode_(mode), was_suspended_(mode.is_suspended_) {
  set(suspends);
}

void ModeSuspension::set(bool is_suspended) {
  if (std::exchange(mode_.is_suspended_, is_suspended) != is_suspended)
    ModeStack::count(mode_, is_suspended ? -1 : 1);
}

void ModeStack::count(const Mode& mode, int change) {
  if (mode.differentiates_) thread_state.differentiating_modes += change;
  if (mode.keeps_shadows_) thread_state.shadow_modes += change;
}

void Mode::pass_on(OpCall& call, CallKind kind) const { ModeStack::run_from(below_, call, kind); }

void ModeStack::enter(Mode& mode) {
  check(!mode.is_entered_, {}, "this mode is on a stack already; to nest it, make another");
  Mode** link = &thread_state.modes;
  while (*link != nullptr && (*link)->level_ > mode.level_) link = &(*link)->below_;
  mode.below_ = std::exchange(*link, &mode);
  mode.is_entered_ = true;
  count(mode, 1);
}

void ModeStack::leave(Mode& mode) {
  Mode** link = &thread_state.modes;
  while (*link != &mode) link = &(*link)->below_;
  *link = mode.below_;
  mode.is_entered_ = false;
  count(mode, -1);
}

void ModeStack::run_from_top(OpCall& call, CallKind kind) { run_from(top_mode(), call, kind); }

void ModeStack::run_from(Mode* mode, OpCall& call, CallKind kind) {
  while (mode != nullptr && mode->is_suspended_) mode = mode->below_;
  if (mode == nullptr) return run_lowest(call, kind);
  if (mode->level_ != Mode::Level::kTransform) return mode->run(call, kind);
  const ModeSuspension suspension(*mode);
  mode->run(call, kind);
}

void ModeStack::visit_entered(FunctionRef<void(Mode&)> visit) {
  for (Mode* mode = top_mode(); mode != nullptr; mode = mode->below_) {
    if (!mode->is_suspended_) visit(*mode);
  }
}

bool ModeStack::allows_replay() {
  bool allows = true;
  const auto ask = [&](const Mode& mode) { allows &= mode.key().has_value(); };
  for_each(ask);
  visit_lowest(ask);
  return allows;
}

void ModeStack::append_keys(std::vector<int64_t>& cells) {
  const auto append = [&](const Mode& mode) {
    const std::optional<int64_t> key = mode.key();
    if (key == 0) return;
    cells.insert(cells.end(), {reinterpret_cast<intptr_t>(&typeid(mode)), key.value_or(0)});
  };
  for_each(append);
  visit_lowest(append);
  cells.push_back(0);
}

}  // namespace oarlock
