// What an op is. An op is constant data: a name, a function that checks the operands and states
// the results' shapes and dtypes, a list of what its gradient reads, and the gradient rule.
// Kernels are registered apart, by the op's name (kernel.h), and apply() (apply.h) runs all ops.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <initializer_list>
#include <span>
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
  // Other ranks wait for it, so a program never drops, shares or moves it. Its one kernel serves
  // every place.
  kCollective,
};

// A set of an op's operands and results.
using ValueSet = uint32_t;
inline constexpr int kFirstOutputBit = 24;
constexpr ValueSet input(int i) { return 1U << i; }
constexpr ValueSet output(int i = 0) { return 1U << (kFirstOutputBit + i); }
constexpr ValueSet inputs_from(int i) { return output(0) - input(i); }

struct OpDef {
  const char* name;
  OpKind kind = OpKind::kGeneral;
  // Checks every operand and attribute, and adds the outputs. It reads no tensor's values.
  void (*infer)(OpCall&) = nullptr;
  // saves[i] is what the gradient of input i reads. Only that of inputs which need one is kept.
  std::array<ValueSet, 5> saves = {};
  // The gradient rule, written with ops, so that it is differentiable in turn. Null: no gradient.
  void (*vjp)(Vjp&) = nullptr;
  // Outputs from this one on (statistics, positions) serve only the rule, and carry no gradient.
  int first_auxiliary_output = INT32_MAX;
  // Inputs that the kernel overwrites, as an optimizer does its parameter.
  ValueSet writes = 0;

  mutable std::atomic<const KernelList*> kernels = nullptr;  // Found by name on first use.
};

}  // namespace oarlock
