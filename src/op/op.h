// What an op is. An OpDef is constant data: a name, a function that checks the operands and states
// the results' shapes and dtypes, the op's traits, and its gradient rule. An OpCall is one use of
// it.
//
// Read OpDef first, at the end of this file. Then registry.h, which finds ops by name; kernel.h,
// where backends register kernels under those names; and dispatch/apply.h, which runs every op.
#pragma once

#include <array>
#include <atomic>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>

#include "core/check.h"
#include "core/tensor_impl.h"

namespace oarlock {

struct KernelList;
struct OpDef;
class Vjp;

using OriginId = uint32_t;  // See origin.h.
using Tensors = SmallVector<Tensor, 4>;

// A borrowed operand. An undefined tensor stands for an absent optional one.
struct TensorRef {
  TensorRef(const Tensor& tensor) : tensor(&tensor) {}  // NOLINT(google-explicit-constructor)
  const Tensor* tensor;
};
using TensorRefs = SmallVector<TensorRef, 8>;

// Borrowed operands, usually written as a braced list in the call.
class Inputs {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Inputs(const std::initializer_list<TensorRef>& list)
      : first_(std::data(list)), size_(static_cast<int>(list.size())) {}
  Inputs(const TensorRefs& list) : first_(list.data()), size_(list.size()) {}
  // NOLINTEND(google-explicit-constructor)

  int size() const { return size_; }
  const Tensor& operator[](int i) const { return *first_[i].tensor; }

 private:
  const TensorRef* first_;
  int size_;
};

// Borrowed attributes: flat 64-bit cells, so that copying, hashing and saving need no code per op.
// Pass a Dims, or a struct whose members are all int64_t or double. Numbers that change from step
// to step (a learning rate, a generator's counter) are not attributes but small host tensors.
class Attrs {
 public:
  Attrs() = default;
  Attrs(const void* cells, int count) : cells_(cells), count_(count) {}
  // NOLINTBEGIN(google-explicit-constructor)
  Attrs(const Dims& cells) : cells_(cells.data()), count_(cells.size()) {}
  template <class T, std::enable_if_t<std::is_aggregate_v<T>, int> = 0>
  Attrs(const T& cells) : cells_(&cells), count_(sizeof(T) / 8) {
    static_assert(std::is_trivially_copyable_v<T> && alignof(T) == 8);
  }
  // NOLINTEND(google-explicit-constructor)

  template <class T>
  const T& as() const {
    return *static_cast<const T*>(cells_);
  }
  const void* data() const { return cells_; }
  int size() const { return count_; }
  int64_t operator[](int i) const { return static_cast<const int64_t*>(cells_)[i]; }
  Dims dims(int first, int count) const {
    const int64_t* cells = static_cast<const int64_t*>(cells_) + first;
    return {cells, cells + count};
  }
  Dims dims() const { return dims(0, count_); }

 private:
  const void* cells_ = nullptr;
  int count_ = 0;
};

// One use of an op. The infer function fills in `outputs`; the kernel then writes them.
struct OpCall {
  OpCall(const OpDef& op, Inputs inputs, Attrs attrs) : op(op), inputs(inputs), attrs(attrs) {}

  const Tensor& in(int i) const { return inputs[i]; }
  const Tensor& out(int i = 0) const { return outputs[i]; }

  // For infer functions. The first output's dtype selects the kernel, unless `dtype` is set later.
  void add_output(const Shape& shape, DType type) { add_output(make_meta(shape, type)); }
  void add_output(const Shape& shape, const Dims& strides, DType type) {
    add_output(make_meta(Geometry{shape, strides}, type));
  }
  // An undefined `meta` keeps the place of an output that was not asked for.
  void add_output(Tensor meta) {
    if (!has_dtype && meta.defined()) set_kernel_dtype(meta.dtype());
    outputs.push_back(std::move(meta));
  }
  // For view ops: a result in the memory of input 0.
  void add_view(const Geometry& geometry) { outputs.push_back(make_alias(in(0), geometry)); }
  void set_kernel_dtype(DType type) {
    dtype = type;
    has_dtype = true;
  }

  // For CPU kernels. Null for an absent operand.
  template <class T>
  const T* input(int i) const {
    return in(i).defined() ? host_data<T>(in(i)) : nullptr;
  }
  template <class T>
  T* output(int i = 0) const {
    return out(i).defined() ? host_data<T>(out(i)) : nullptr;
  }
  // An input that the op lists in `writes`.
  template <class T>
  T* written(int i) const {
    return in(i).defined() ? host_data<T>(in(i)) : nullptr;
  }

  const OpDef& op;
  Inputs inputs;
  Attrs attrs;
  Tensors outputs;
  DType dtype = kFloat32;  // The kernel key.
  bool has_dtype = false;
  Place place;  // The highest-ranking place among the inputs; an infer function may change it.
  OriginId origin = 0;
};

enum class OpKind : uint8_t {
  kGeneral,
  kElementwise,  // Result i depends on element i of each operand, so a result may replace one.
  kView,         // No kernel: the results alias input 0.
  kAllocation,   // No kernel: the result is fresh, uninitialised memory.
  // Other ranks wait for it, so compiled code never drops, shares or moves it. Its one kernel
  // serves every place.
  kCollective,
  // A function made of other ops, which autocast treats as one. It never reaches apply().
  kComposite,
};

// A set of an op's operands and results, as a bit mask.
using ValueSet = uint32_t;
inline constexpr int kFirstOutputBit = 24;
constexpr ValueSet input(int i) { return 1U << i; }
constexpr ValueSet output(int i = 0) { return 1U << (kFirstOutputBit + i); }
constexpr ValueSet inputs_from(int i) { return output(0) - input(i); }
inline constexpr ValueSet kAllInputs = inputs_from(0);
// Inputs past the last bit share it.
constexpr bool is_in(ValueSet set, int i) {
  return (set & input(i < kFirstOutputBit ? i : kFirstOutputBit - 1)) != 0;
}

// Sets of inputs. The op is linear over the reals in each set while its other inputs stay fixed. A
// sum has one set of two inputs, and a product has two sets of one.
using LinearSets = std::array<ValueSet, 3>;
inline constexpr LinearSets kBilinear = {input(0), input(1)};

// A set of attribute cells, as a bit mask.
using CellSet = uint32_t;
constexpr CellSet cell(int i) { return 1U << i; }
inline constexpr CellSet kAllCells = ~0U;

// The attributes that name axes. If the inputs in `of` gain a leading axis, and these cells move up
// by one axis, the op does the same along each index of the new axis.
struct AxisCells {
  CellSet indices = 0;  // Each holds one axis, counted from the front. kAllCells: a permutation.
  CellSet masks = 0;    // Each holds one bit per axis.
  ValueSet of = kAllInputs;
};

// The dtype that an op runs in under autocast, unless a custom list names the op.
enum class AmpClass : uint8_t {
  kFollows,      // That of its operands, or float32 if they differ.
  kHalf,         // 16 bits: Paddle's white list.
  kFloat32,      // Paddle's black list.
  kFloat32AtO1,  // It overflows or loses too much in 16 bits, but follows at level O2.
  kNever,        // Its operands are never cast.
};

struct AmpTraits {
  AmpClass precision = AmpClass::kFollows;
  // Paddle's names that also select this op in a custom list, with spaces between them.
  const char* aliases = "";
};

enum OpTag : uint16_t {
  kStepFunction = 1,      // Its derivative is zero wherever it has one.
  kTakesRowSparse = 2,    // A row-sparse operand may stand in an input in which it is linear.
  kTakesLiterals = 4,     // A 0-d operand is a number that the caller wrote, such as a mask's -Inf.
  kOnlyConverts = 8,      // The result is input 0, broadcast and converted.
  kMatrixProduct = 16,    // It runs matmul's kernels, and so can take an epilogue.
  kSummation = 32,        // It runs sum's kernel, and so can end a fused chain.
  kOptimizerUpdate = 64,  // Its operands are those of op/attrs/optimizer.h.
  kFusesParts = 128,      // A composite that is mostly element-wise ops. See ops/fused.h.
  kLeadingBatch = 256,    // If all operands gain a leading axis of one length, so do the results.
  kRandom = 512,          // Its last operand is a RandomStream.
};

// Why an op has no gradient rule.
enum class NoRule : uint8_t {
  // Its results are discrete, or do not depend on its operands' values.
  kNotDifferentiable,
  // A fused step of another op's rule. It has a derivative that nobody wrote, so a rule may use it
  // only when its result will not be differentiated, in either direction.
  kFirstOrderOnly,
  // Its callers keep it out of the graph, or account for its derivative in a rule of their own.
  kOutsideGraph,
  // A composite is differentiated through the ops that it is made of.
  kFromParts,
};

// A rule, or the reason for having none. There is no default, so an op must give one or the other.
class GradientRule {
 public:
  using Function = void (*)(Vjp&);

  // NOLINTBEGIN(google-explicit-constructor)
  template <std::invocable<Vjp&> Rule>
  constexpr GradientRule(Rule rule) : function_(rule) {}
  constexpr GradientRule(NoRule reason) : reason_(reason) {}
  constexpr operator Function() const { return function_; }
  // NOLINTEND(google-explicit-constructor)

  constexpr std::optional<NoRule> reason_for_none() const { return reason_; }

 private:
  Function function_ = nullptr;
  std::optional<NoRule> reason_;
};

// Enters an op into the registry. A second op of the same name is an error.
struct OpRegistration {
  explicit OpRegistration(const OpDef* op);
};

// Define each op once, with static storage. A trait that is left out promises nothing; one that is
// stated is checked numerically by test_op_traits.py.
struct OpDef {
  const char* name;
  OpKind kind = OpKind::kGeneral;
  // Checks every operand and attribute, and adds the outputs. It reads no tensor's values. Null if
  // apply() never runs the op, as when it only carries a rule for attach_rule().
  void (*infer)(OpCall&) = nullptr;
  // For apply_composed(): in place of `infer` and a kernel, it makes the results from other ops.
  Tensors (*compose)(Inputs, Attrs) = nullptr;
  LinearSets linear_in = {};
  AxisCells axes = {};
  // Axis 0 of these inputs, and of the results, counts samples that do not affect each other.
  ValueSet samples = 0;
  AmpTraits amp = {};
  uint32_t tags = 0;
  // Inputs that the kernel overwrites, as an optimizer does its parameter.
  ValueSet writes = 0;
  // Outputs from this one on (statistics, positions) serve only the rule, and carry no gradient.
  int first_auxiliary_output = INT32_MAX;
  // saves[i] is what the gradient of input i reads. It is kept only if that input needs a gradient.
  std::array<ValueSet, 5> saves = {};
  // The gradient rule, written with ops, so that it is differentiable in turn.
  GradientRule vjp;

  // Never given in a definition.
  mutable std::atomic<const KernelList*> kernels = nullptr;  // Found by name on first use.
  OpRegistration registration{this};

  bool has(OpTag tag) const { return (tags & tag) != 0; }
};

// The definition of a composite. See as_one_op().
inline OpDef composite(const char* name, AmpTraits amp = {}) {
  return {.name = name, .kind = OpKind::kComposite, .amp = amp, .vjp = NoRule::kFromParts};
}

inline OpDef fused_composite(const char* name, AmpTraits amp = {}) {
  return {.name = name,
          .kind = OpKind::kComposite,
          .amp = amp,
          .tags = kFusesParts,
          .vjp = NoRule::kFromParts};
}

}  // namespace oarlock
