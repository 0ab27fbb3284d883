#include "autograd/dependence.h"

#include <algorithm>
#include <array>

#include "dispatch/apply.h"
#include "oarlock/autograd.h"

namespace oarlock {
namespace {

constinit thread_local DependenceScope* innermost = nullptr;

bool is_foreign(const Storage& storage) { return storage.owner == Storage::Owner::kForeign; }

bool has_derivative(const Tensor& x) { return x.defined() && is_inexact(x.dtype()); }

}  // namespace

Dependences::Sets& Dependences::of(const Tensor& x) {
  const Ref<Storage>& storage = x.impl().storage;
  const auto [entry, is_new] = by_storage_.try_emplace(storage_id(*storage));
  if (is_new && is_foreign(*storage)) foreign_.push_back(storage);
  return entry->second;
}

const Dependences::Sets* Dependences::find(const Tensor& x) const {
  const auto entry = by_storage_.find(storage_id(*x.impl().storage));
  return entry == by_storage_.end() ? nullptr : &entry->second;
}

// A gradient rule sees a leaf as an alias whose node is the leaf's accumulator.
bool Dependences::is_cut_off(const Tensor& x) const {
  const Node* node = x.impl().node.get();
  if (node == nullptr) return x.impl().detached;
  return node->leaf && std::ranges::find(new_leaves_, node->leaf.get()) != new_leaves_.end();
}

SourceSet Dependences::missing_from(const Tensor& x) const {
  if (!has_derivative(x)) return 0;
  const Sets* sets = find(x);
  const bool may_be_from_host = sets == nullptr || x.impl().storage->is_shared();
  const SourceSet read = may_be_from_host && (!requires_grad(x) || is_cut_off(x)) ? escaped : 0;
  return sets == nullptr ? read : read | sets->lost | (is_cut_off(x) ? sets->pending : 0);
}

void Dependences::settle(const std::vector<Tensor>& with_history) {
  for (auto& [key, sets] : by_storage_) sets.pending = sets.lost = sets.pending | sets.lost;
  for (const Tensor& x : with_history) {
    Sets& sets = of(x);
    sets = {.pending = sets.pending | escaped};
  }
  std::erase_if(foreign_, [&](const Ref<Storage>& storage) {
    return storage->unique() && by_storage_.erase(storage_id(*storage)) > 0;
  });
}

DependenceScope::DependenceScope(Dependences& known, std::vector<Edge>* sources)
    : Mode(Level::kAnalysis),
      known_(known),
      sources_(sources),
      outer_(std::exchange(innermost, this)) {}

DependenceScope::~DependenceScope() { innermost = outer_; }

void DependenceScope::run(OpCall& call, CallKind kind) {
  pass_on(call, kind);
  if (kind == CallKind::kAttachRule && !wants_grad(call.inputs)) return;
  follow(&call.op, call.inputs, {call.outputs.begin(), call.outputs.end()});
}

SourceSet DependenceScope::pending_for_copy(const Tensor& x) {
  if (sources_ == nullptr || known_.is_cut_off(x) || !requires_grad(x)) {
    const Dependences::Sets* sets = known_.find(x);
    return sets != nullptr ? sets->pending : 0;
  }
  Edge edge = gradient_edge(x);
  const size_t searched = std::min<size_t>(sources_->size(), 64);
  for (size_t i = 0; i < searched; ++i) {
    const Edge& source = (*sources_)[i];
    if (source.node.get() == edge.node.get() && source.slot == edge.slot) return source_bit(i);
  }
  sources_->push_back(std::move(edge));
  return source_bit(sources_->size() - 1);
}

void DependenceScope::follow(const OpDef* op, Inputs inputs, std::span<const Tensor> results) {
  const bool is_recorded = is_grad_enabled();
  if (op != nullptr && op->kind == OpKind::kView) {
    for (const Tensor& view : results) note_alias(inputs[0], view, /*is_cut=*/!is_recorded);
    return;
  }
  Dependences::Sets read;
  for (int i = 0; i < inputs.size(); ++i) {
    const Tensor& x = inputs[i];
    if (!has_derivative(x)) continue;
    if (is_recorded) {
      read.lost |= known_.missing_from(x);
    } else {
      const Dependences::Sets* sets = known_.find(x);
      read.lost |= sets != nullptr ? sets->lost : known_.missing_from(x);
      read.pending |= pending_for_copy(x);
    }
  }
  if (op != nullptr && op->has(kStepFunction)) read = {};
  const auto write = [&](const Tensor& y) {
    if (!has_derivative(y)) return;
    Dependences::Sets& sets = known_.of(y);
    sets.pending |= read.pending;
    sets.lost |= read.lost;
    if (read.pending == 0) return;
    for (TensorImpl* handle : {&y.impl(), y.impl().base.get()}) {
      if (handle != nullptr && !handle->requires_grad) handle->detached = true;
    }
  };
  for (const Tensor& y : results) write(y);
  for (int i = 0; op != nullptr && i < std::min(inputs.size(), kFirstOutputBit); ++i) {
    if ((op->writes & input(i)) != 0) write(inputs[i]);
  }
}

void DependenceScope::note_alias(const Tensor& x, const Tensor& alias, bool is_cut) {
  if (!has_derivative(x)) return;
  alias.impl().detached |= is_cut || known_.is_cut_off(x);
  if (requires_grad(alias)) return;
  if (const SourceSet pending = pending_for_copy(x)) known_.of(x).pending |= pending;
}

void DependenceScope::note_custom_call(Inputs inputs, std::span<const Tensor> results) {
  if (innermost == nullptr || current_activity().is_hidden) return;
  for (DependenceScope* scope = innermost; scope != nullptr; scope = scope->outer_) {
    scope->follow(nullptr, inputs, results);
  }
}

// The code of an inner scope has a rule of its own, which answers for its reads.
void DependenceScope::see_host_read(const Tensor& x) {
  if (this != innermost || !has_derivative(x)) return;
  known_.escaped |= known_.missing_from(x) | pending_for_copy(x);
}

// In recorded code, the user means the alias as a constant. Its sources then count only if it goes
// on to leave the graph in another way.
void DependenceScope::see_detach(const Tensor& x, const Tensor& alias) {
  note_alias(x, alias, /*is_cut=*/!is_grad_enabled());
}

void DependenceScope::see_new_leaf(const Tensor& x) {
  if (x.impl().node) return;
  x.impl().detached = true;
  known_.new_leaves_.push_back(&grad_slot_of(x));
}

}  // namespace oarlock
