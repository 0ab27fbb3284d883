#include "func/modes/batch_mode.h"

#include "dispatch/logical_layout.h"
#include "func/modes/batching_rules.h"
#include "graph/node.h"
#include "lazy/op_queue.h"
#include "oarlock/ops/elementwise/copy.h"

namespace oarlock {
namespace {

// The history of a custom function's batched result. Its rule knows only single samples.
const OpDef kCustomResult{
    .name = "batched_custom_function",
    .compose = [](Inputs inputs, Attrs /*attrs*/) -> Tensors { return {clone(inputs[0])}; },
    .amp = {AmpClass::kNever},
    .vjp =
        [](Vjp& /*c*/) {
          fail(ErrorKind::kUnimplemented, "vmap",
               "a custom function that vmap batched can be differentiated only inside vmap");
        },
};

// A stand-in has no memory for a pack hook to save.
void record_without_hooks(const OpCall& call) {
  struct Pause {
    ~Pause() { thread_state.packs_saved_values = was_packing; }
    bool was_packing = std::exchange(thread_state.packs_saved_values, false);
  } const pause;
  record_node(call);
}

}  // namespace

BatchMode::BatchMode(int64_t size, func::Randomness randomness)
    : ShadowMode("vmap", /*differentiates=*/false), size_(size), randomness_(randomness) {}

// The memory of an adopted tensor has missed its writes.
BatchMode::~BatchMode() {
  for (const Tensor& x : adopted_) {
    Storage& storage = *x.impl().storage;
    if (storage.writer == nullptr && storage.readers == 0) mark_as_stand_in(storage);
  }
}

Tensor BatchMode::make_stand_in(const Tensor& batch, const char* refusal) {
  Tensor x = make_meta(Shape(batch.shape().begin() + 1, batch.shape().end()), batch.dtype());
  allocate_later(x, batch.place());
  mark_as_stand_in(*x.impl().storage);
  set_shadows(x, {batch}, refusal);
  return x;
}

Tensor BatchMode::stand_in_for(const Tensor& batch) {
  return make_stand_in(batch, "cannot write to a batched argument; clone it first")
      .set_stop_gradient(batch.stop_gradient());
}

// Where the stand-in's history is cut, so is the batch's.
Tensor BatchMode::unwrap(const Tensor& x) {
  const Tensors found = shadows_of(x);
  if (found.empty()) return x;
  return requires_grad(x) || !requires_grad(found[0]) ? found[0] : make_alias(found[0]);
}

Tensor BatchMode::batch_of(const Tensor& x) { return shadows(x) ? unwrap(x) : repeated(x, size_); }

Tensor BatchMode::sum(const Tensor& x) {
  const ModeSuspension suspension(*this);
  return shadows(x) ? unwrap(x).sum(0) : x * size_;
}

void BatchMode::see_host_read(const Tensor& x) {
  if (!shadows(x)) return;
  fail(ErrorKind::kPreconditionNotMet, name_,
       "cannot read the values of a batched tensor, since they differ between samples. An `if` or "
       "a shape that depends on them can often be a `where`");
}

void BatchMode::see_backward() {
  fail(ErrorKind::kPreconditionNotMet, name_,
       "backward() cannot keep a gradient for each sample; use grad()");
}

void BatchMode::see_custom_call(std::string_view name, Inputs inputs,
                                std::span<const Tensor> outputs) {
  const ModeSuspension suspension(*this);
  Tensors batches;
  Tensors operands(1);
  for (int i = 0; i < inputs.size(); ++i) {
    batches.push_back(unwrap(inputs[i]));
    if (wants_grad({inputs[i]})) operands.push_back(batches.back());
  }
  // The modes below know only the batches.
  const TensorRefs below(batches.begin(), batches.end());
  ModeStack::for_each([&](Mode& mode) { mode.see_custom_call(name, below, {}); });
  for (const Tensor& y : outputs) {
    if (!wants_grad({y}) || !shadows(y)) continue;
    const Tensor root = root_of(y);
    operands[0] = shadows_of(root)[0];
    set_shadows(root, apply_any(kCustomResult, operands, {}));
  }
}

void BatchMode::transform(OpCall& call) {
  const OpDef& op = call.op;
  if (op.has(kRandom) && randomness_ == func::Randomness::kError) {
    fail(ErrorKind::kPreconditionNotMet, name_,
         "the function draws random numbers, in {}. Say whether the samples get the same ones: "
         "randomness='same' or 'different'",
         op.name);
  }
  const bool draws_for_each = op.has(kRandom) && randomness_ == func::Randomness::kDifferent;
  if (!shadows_any(call.inputs) && !draws_for_each) {
    run_plainly(call);
    for (const Tensor& y : call.outputs) {
      if (y.defined()) made_inside_.insert(y.impl().storage.get());
    }
    return;
  }
  BatchedCall batched{.sample = call, .size = size_, .draws_for_each = draws_for_each};
  for (int i = 0; i < call.inputs.size(); ++i) {
    batched.inputs.push_back(unwrap(call.in(i)));
    batched.is_batched.push_back(shadows(call.in(i)));
  }
  try {
    // Errors then speak of the shapes that the function sees.
    if (op.infer != nullptr) op.infer(call);
  } catch (Error& error) {
    error.blame(op.name);
    throw;
  }
  const Tensors results = run_batched(batched);
  call.outputs.clear();
  for (const Tensor& batch : results) {
    const char* refusal = &op == &kDetach ? kDetachedRefusal : nullptr;
    call.outputs.push_back(batch.defined() ? make_stand_in(batch, refusal) : batch);
  }
  if (op.vjp != nullptr && wants_grad(call.inputs)) record_without_hooks(call);
}

Tensors BatchMode::view(const OpCall& call, const Tensor& shadow) const {
  return apply_batching_rule({call, size_, {shadow}, {true}});
}

void BatchMode::write(OpCall& call) {
  const Tensor& destination = call.out();
  if (!shadows(destination)) {
    const Storage* storage = destination.impl().storage.get();
    if (storage->is_shared() || !made_inside_.contains(storage)) {
      fail(ErrorKind::kPreconditionNotMet, name_,
           "cannot write a batched value to a tensor that all samples share, such as a batch "
           "norm's statistics. Make the destination inside the function, by an op such as zeros or "
           "clone");
    }
    adopt_logical_layout(destination);
    adopted_.push_back(make_alias(destination));
  }
  const Tensor owner = destination.impl().base ? Tensor(destination.impl().base) : destination;
  const Tensor root = root_of(destination);
  const Tensor before = shadows(root) ? shadows_of(root)[0] : repeated(root, size_);
  // The history would have to stay as it is, while the values change.
  if (requires_grad(before) && !wants_grad({owner})) {
    fail(ErrorKind::kUnimplemented, name_,
         "cannot write to a batched tensor that has a history, except as part of the graph; "
         "clone it first");
  }
  Tensor value = unwrap(call.in(0)).astype(destination.dtype()).to(destination.place());
  if (shadows(call.in(0))) value = with_sample_rank(value, destination.ndim());
  Tensor batch;
  if (have_one_geometry(destination, root)) {
    // An ordinary tensor may be written to later.
    if (!shadows(call.in(0)) || value.is_same(unwrap(call.in(0)))) value = clone(value);
    batch = value.expand(with_leading(size_, root.shape()));
  } else {
    batch = overwritten(root, before, destination, value);
  }
  bump_version(destination);
  set_shadows(root, {batch});
}

ViewLayout BatchMode::among_shadows(const ViewLayout& layout, DType base) const {
  return layout.stacked(size_, base);
}

}  // namespace oarlock
