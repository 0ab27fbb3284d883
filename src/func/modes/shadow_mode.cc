#include "func/modes/shadow_mode.h"

#include <algorithm>

#include "dispatch/logical_layout.h"
#include "oarlock/ops/elementwise/copy.h"
#include "ops/elementwise/promotion.h"
#include "ops/shape/views.h"

namespace oarlock {
namespace {

const OpHandle kCopy("copy");
const OpHandle kOverwrite("overwrite");

thread_local std::vector<const ShadowMode*> live_modes;

const Storage* storage_of(const Tensor& x) { return x.impl().storage.get(); }

std::vector<int64_t> geometry_key(const Tensor& x) {
  std::vector<int64_t> key = {static_cast<int64_t>(x.dtype()), x.impl().offset};
  key.insert(key.end(), x.shape().begin(), x.shape().end());
  key.insert(key.end(), x.strides().begin(), x.strides().end());
  return key;
}

bool fills_its_storage(const Tensor& x) {
  return is_dense(x.shape(), x.strides()) &&
         x.numel() * item_size(x.dtype()) == storage_of(x)->bytes;
}

// These give a tensor its history after a write that the mode has seen already.
bool only_records_a_write(const OpDef& op) {
  return kOverwrite.is(op) || &op == &kReadView || &op == &kWriteView;
}

}  // namespace

const OpDef kDetach{
    .name = "detach",
    .compose = [](Inputs inputs, Attrs /*attrs*/) -> Tensors { return {clone(inputs[0])}; },
    .vjp = NoRule::kNotDifferentiable,
};

Tensors apply_any(const OpDef& op, const Tensors& operands, Attrs attrs) {
  const TensorRefs inputs(operands.begin(), operands.end());
  if (op.compose != nullptr) return apply_composed(op, inputs, attrs);
  if (op.kind == OpKind::kView) {
    OpCall trial(op, inputs, attrs);
    op.infer(trial);
    if (trial.outputs.empty()) return apply_all(op, {row_major_copy(operands[0])}, attrs);
  }
  return apply_all(op, inputs, attrs);
}

bool have_one_geometry(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.impl().offset == b.impl().offset && a.shape() == b.shape() &&
         same_strides(a.shape(), a.strides(), b.strides());
}

bool have_one_number_format(const Tensor& a, const Tensor& b) {
  return real_dtype(a.dtype()) == real_dtype(b.dtype());
}

ShadowMode::ShadowMode(const char* name, bool differentiates)
    : Mode(Level::kTransform, differentiates, /*keeps_shadows=*/true), name_(name) {
  live_modes.push_back(this);
}

ShadowMode::~ShadowMode() { std::erase(live_modes, this); }

void ShadowMode::run(OpCall& call, CallKind kind) {
  if (kind == CallKind::kApplyInto) return run_into(call);
  if (kind == CallKind::kApply && call.op.kind == OpKind::kView) return run_view(call);
  const bool cannot_follow = kind == CallKind::kAttachRule
                                 ? !only_records_a_write(call.op)
                                 : call.op.writes != 0 || call.op.kind == OpKind::kCollective;
  if (cannot_follow && shadows_any(call.inputs)) {
    fail(ErrorKind::kUnimplemented, call.op.name, "{} cannot follow this op", name_);
  }
  kind == CallKind::kApply ? transform(call) : pass_on(call, kind);
}

void ShadowMode::run_plainly(OpCall& call) const {
  if (call.op.compose == nullptr) return pass_on(call, CallKind::kApply);
  call.outputs = apply_composed(call.op, call.inputs, call.attrs);
}

// All handles with one geometry share what is found here, so it is recorded in any case.
void ShadowMode::run_view(OpCall& call) {
  pass_on(call, CallKind::kApply);
  const Tensors sources = shadows_of(call.in(0));
  if (sources.empty()) return;
  const GradMode recording(true);
  std::vector<Tensors> views(call.outputs.size(), Tensors(sources.size()));
  for (int i = 0; i < sources.size(); ++i) {
    if (!sources[i].defined()) continue;
    const Tensors results = view(call, sources[i]);
    if (results.empty()) return;
    for (int j = 0; j < results.size(); ++j) views[j][i] = results[j];
  }
  Entry& entry = entries_.at(storage_of(call.in(0)));
  for (int j = 0; j < call.outputs.size(); ++j) {
    entry.views.try_emplace(geometry_key(call.out(j)), std::move(views[j]));
  }
}

void ShadowMode::run_into(OpCall& call) {
  const Tensor destination = call.out();
  const auto found = entries_.find(storage_of(destination));
  if (found != entries_.end() && found->second.refusal != nullptr) {
    fail(ErrorKind::kPreconditionNotMet, name_, "{}", found->second.refusal);
  }
  if (!shadows(destination) && !shadows_any(call.inputs))
    return pass_on(call, CallKind::kApplyInto);
  if (!kCopy.is(call.op)) {
    // What a rule saves of the operands must outlive the write.
    const ModeSuspension resumed(*this, /*suspends=*/false);
    Tensors operands;
    for (int i = 0; i < call.inputs.size(); ++i) {
      operands.push_back(may_share_memory(call.in(i), destination) ? clone(call.in(i))
                                                                   : call.in(i));
    }
    return copy_outside_graph(destination, apply_any(call.op, operands, call.attrs)[0]);
  }
  check(broadcasts_to(call.in(0).shape(), destination.shape()), call.op.name,
        "a result of shape {} does not fit a destination of shape {}", call.in(0).shape(),
        destination.shape());
  check(!may_overlap_itself(destination.shape(), destination.strides()), call.op.name,
        "cannot write to a tensor whose elements share memory; clone it first");
  write(call);
}

bool ShadowMode::shadows(const Tensor& x) const {
  if (!x.defined()) return false;
  const auto found = entries_.find(storage_of(x));
  return found != entries_.end() && !found->second.shadows.empty();
}

bool ShadowMode::shadows_any(Inputs inputs) const {
  for (int i = 0; i < inputs.size(); ++i) {
    if (shadows(inputs[i])) return true;
  }
  return false;
}

Tensors ShadowMode::shadows_of(const Tensor& x) {
  if (!shadows(x)) return {};
  Entry& entry = entries_.at(storage_of(x));
  if (have_one_geometry(x, entry.root)) return entry.shadows;
  std::vector<int64_t> key = geometry_key(x);
  if (const auto found = entry.views.find(key); found != entry.views.end()) return found->second;
  check(have_one_number_format(x, entry.root), name_,
        "a {} view of {} memory cannot be read after a write", x.dtype(), entry.root.dtype());
  const GradMode recording(true);
  const ViewLayout layout =
      among_shadows(ViewLayout::of(x.impl(), entry.root.impl()), entry.root.dtype());
  Tensors shadows = entry.shadows;
  for (Tensor& shadow : shadows) {
    if (shadow.defined()) shadow = read_view(shadow, layout);
  }
  return entry.views[std::move(key)] = std::move(shadows);
}

void ShadowMode::set_shadows(const Tensor& x, Tensors shadows, const char* refusal) {
  forget_unused();
  entries_.insert_or_assign(storage_of(x), Entry{make_alias(x), std::move(shadows), refusal});
}

// Sweeps get rarer as entries survive them, so each costs a constant.
void ShadowMode::forget_unused() {
  if (entries_.size() < next_sweep_) return;
  // Nested modes may each have an entry for one storage.
  std::erase_if(entries_, [](const auto& item) {
    const auto has_entry = [&](const ShadowMode* mode) {
      return mode->entries_.contains(item.first);
    };
    return item.first->references == std::ranges::count_if(live_modes, has_entry);
  });
  next_sweep_ = entries_.size() + entries_.size() / 4 + 2;
}

Tensor ShadowMode::root_of(const Tensor& x) const {
  if (const auto found = entries_.find(storage_of(x)); found != entries_.end()) {
    return found->second.root;
  }
  for (const Tensor& whole : {x.impl().base ? Tensor(x.impl().base) : x, x}) {
    if (storage_of(whole) == storage_of(x) && fills_its_storage(whole)) return whole;
  }
  return make_alias(x, {{storage_of(x)->bytes / item_size(x.dtype())}, {1}, 0});
}

Tensor ShadowMode::overwritten(const Tensor& root, const Tensor& shadow, const Tensor& part,
                               const Tensor& value) const {
  check(have_one_number_format(part, root), name_, "cannot write to a {} view of {} memory",
        part.dtype(), root.dtype());
  return write_view(shadow, value,
                    among_shadows(ViewLayout::of(part.impl(), root.impl()), root.dtype()));
}

}  // namespace oarlock
