// Recomputation builds the ordinary graph, but packs each saved tensor into an empty cell. The
// first rule that reads one calls the function again, which fills them all. So there is no nested
// backward pass, and grad(), hooks and higher orders work as they do without it, and
// the gradients are right if the second call saves the values that the first did. That is checked.
#include <algorithm>

#include "autograd/fingerprint.h"
#include "autograd/hooks.h"
#include "autograd/saved_tensor.h"
#include "oarlock/autograd/saved_tensors.h"
#include "ops/common.h"
#include "ops/random/generator.h"
#include "transforms/autocast.h"

namespace oarlock {
namespace {

class Checkpoint : public ReferenceOwner, public std::enable_shared_from_this<Checkpoint> {
 public:
  Checkpoint(RecomputedFunction function, const std::vector<Tensor>& inputs,
             bool preserve_rng_state)
      : function_(std::move(function)), preserve_rng_state_(preserve_rng_state) {
    for (const Tensor& x : inputs) {
      inputs_.push_back(is_trained_leaf(x) ? SavedTensor::whole(x) : SavedTensor::of(x));
    }
    if (user_packs_saved_values()) {
      Fingerprinter fingerprinter;
      for (const Tensor& x : inputs) packed_inputs_.push_back(fingerprinter.take(x));
    }
  }

  void visit_references(ReferenceVisitor& visitor) const override {
    visitor.visit_callback(function_);
    for (const SavedTensor& input : inputs_) input.visit_references(visitor);
  }

  std::vector<Tensor> run_first(const std::vector<Tensor>& inputs) {
    std::vector<Tensor> outputs;
    {
      const RecordDraws recording(draws_);
      Fingerprinter fingerprinter;
      const SavedTensorHooks packing(
          HiddenPacker{[&](const Tensor& x) { return add_cell(x, fingerprinter.take(x)); }});
      outputs = function_(inputs);
    }
    // The cells are emptied only now, since the function may differentiate what it has computed.
    is_complete_ = true;
    for (const Expected& expected : expected_) {
      if (const std::shared_ptr<Cell> cell = expected.cell.lock()) exchange(*cell, {});
    }
    return outputs;
  }

 private:
  using Cell = std::optional<SavedValue>;
  struct Expected {
    std::weak_ptr<Cell> cell;  // Gone once its node has run.
    Shape shape;
    DType dtype;
    int64_t version;
    Fingerprint values;
  };

  static Cell exchange(Cell& cell, Cell value) {
    const std::lock_guard lock(mutex_of(&cell));
    cell.swap(value);
    return value;
  }

  UnpackTensor add_cell(const Tensor& x, Fingerprint values) {
    auto cell = std::make_shared<Cell>(SavedValue::unpacked(x));
    const size_t index = expected_.size();
    expected_.push_back({cell, x.shape(), x.dtype(), x.inplace_version(), std::move(values)});
    return with_state<UnpackTensor>(shared_from_this(), [cell, index](Checkpoint& self) {
      if (!self.is_complete_) return (*cell)->read({});
      const Cell value = exchange(*cell, {});
      return (value ? *value : self.refill_all_but(index)).read({});
    });
  }

  // Returns value `index` instead of storing it, so that another thread cannot take it first.
  SavedValue refill_all_but(size_t index) {
    std::vector<SavedValue> values = run_again();
    for (size_t i = 0; i < values.size(); ++i) {
      const std::shared_ptr<Cell> cell = expected_[i].cell.lock();
      if (cell && i != index) exchange(*cell, std::move(values[i]));
    }
    return values[index];
  }

  std::vector<SavedValue> run_again() {
    std::vector<Tensor> inputs;
    inputs.reserve(inputs_.size());
    for (const SavedTensor& input : inputs_) inputs.push_back(input.read("recompute"));
    Fingerprinter fingerprinter;
    const bool must_repeat = can_repeat(inputs, fingerprinter);
    std::vector<Fingerprint> fingerprints;
    std::vector<SavedValue> values;
    const GradMode recording(true);
    const CastPolicyScope casts(cast_policy_);
    const TemporaryHooks hooks;  // The hooks of the first call are still registered.
    std::optional<ReplayDraws> replay;
    if (preserve_rng_state_) replay.emplace(draws_);
    const SavedTensorHooks packing(HiddenPacker{[&](const Tensor& x) -> UnpackTensor {
      check_same_as_first(x, values.size(), inputs);
      if (must_repeat)
        fingerprints.push_back(fingerprinter.take_like(x, expected_[values.size()].values));
      return [value = values.emplace_back(SavedValue::unpacked(x))] { return value.read({}); };
    }});
    function_(inputs);
    if (values.size() != expected_.size()) fail_differs("it saved fewer tensors");
    if (replay && !replay->is_exact()) fail_differs("it drew other random numbers");
    // Compared only at the end, so as to wait for a device once.
    for (size_t i = 0; i < fingerprints.size(); ++i) {
      if (expected_[i].values.matches(fingerprints[i])) continue;
      fail_differs(fmt::format("a {} tensor of shape {} has other values", expected_[i].dtype,
                               expected_[i].shape));
    }
    return values;
  }

  // False if the user asked for other values: by fresh draws, or by a pack hook that loses some.
  bool can_repeat(const std::vector<Tensor>& inputs, Fingerprinter& fingerprinter) const {
    for (size_t i = 0; i < packed_inputs_.size(); ++i) {
      const Fingerprint& first = packed_inputs_[i];
      if (!first.matches(fingerprinter.take_like(inputs[i], first))) return false;
    }
    return preserve_rng_state_ || draws_.empty();
  }

  void check_same_as_first(const Tensor& x, size_t index, const std::vector<Tensor>& inputs) const {
    if (index >= expected_.size()) fail_differs("it saved more tensors");
    const Expected& first = expected_[index];
    if (!(x.shape() == first.shape) || x.dtype() != first.dtype) {
      fail_differs(fmt::format("a {} tensor of shape {} is now a {} one of shape {}", first.dtype,
                               first.shape, x.dtype(), x.shape()));
    }
    // The inputs were checked when read. An input that came through a pack hook has a new version.
    const auto holds_x = [&](const Tensor& input) {
      return input.defined() && input.impl().storage.get() == x.impl().storage.get();
    };
    if (x.inplace_version() != first.version &&
        std::none_of(inputs.begin(), inputs.end(), holds_x)) {
      fail_differs(fmt::format("a tensor of shape {} was changed in place, from version {} to {}",
                               x.shape(), first.version, x.inplace_version()));
    }
  }

  [[noreturn]] static void fail_differs(const std::string& how) {
    fail(ErrorKind::kPreconditionNotMet, "recompute",
         "the function did not repeat its first call: {}. Change nothing that it reads before "
         "backward",
         how);
  }

  RecomputedFunction function_;
  bool preserve_rng_state_;
  const CastPolicy* cast_policy_ = current_cast_policy();
  std::vector<SavedTensor> inputs_;
  std::vector<Fingerprint> packed_inputs_;  // Only under a pack hook of the user's.
  std::vector<RandomStream> draws_;
  std::vector<Expected> expected_;
  bool is_complete_ = false;
};

}  // namespace

std::vector<Tensor> recompute(RecomputedFunction function, const std::vector<Tensor>& inputs,
                              bool preserve_rng_state) {
  check(static_cast<bool>(function), "recompute", "the function is empty");
  // A second call would come after the transform has ended.
  if (!is_grad_enabled() || is_transformed()) return function(inputs);
  return std::make_shared<Checkpoint>(std::move(function), inputs, preserve_rng_state)
      ->run_first(inputs);
}

}  // namespace oarlock
