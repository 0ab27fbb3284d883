// Composites that autocast treats as one op.
//
// Autocast casts the operands of each op that reaches apply(). That would break a composite which
// compares its operands' dtypes, and would round the steps of one which widens them. Such a
// composite has an entry in the registry, with its AMP class, and runs its body in as_one_op():
//
//   const OpDef kGlu = composite("glu");
//   Tensor glu(const Tensor& x, int64_t axis) {
//     return as_one_op(kGlu, x, [&](const Tensor& x) { ... });
//   }
//
// test_autocast_ops.py fails for a function that converts between floating dtypes outside one.
#pragma once

#include <optional>
#include <tuple>
#include <vector>

#include "ops/autocast/state.h"
#include "ops/fused.h"

namespace oarlock {

// The casts for one call of an op. Autocast is off for as long as this lives. If it was off
// already, nothing is cast.
class OperandCasts {
 public:
  // `operands` decide the dtype, if the policy does not.
  OperandCasts(const OpDef& op, Inputs operands) {
    if (is_active()) [[unlikely]] {
      choose_dtype(op, operands);
    }
  }

  bool is_active() const { return policy_ != nullptr; }
  Tensor operator()(const Tensor& x) const;
  // For the weight or bias of a norm, which may stay in float32.
  Tensor unless_wide(const Tensor& x) const;

  // Whether the op only follows its operands to float32.
  bool promotes() const { return promotes_; }

 private:
  void choose_dtype(const OpDef& op, Inputs operands);

  const CastPolicy* policy_ = autocasts() ? current_cast_policy() : nullptr;
  AutoCastOff off_;
  std::optional<DType> dtype_;
  bool promotes_ = false;
};

// The cast of `x`, given a tensor that holds its values already. It shares their memory.
Tensor cast_with_values(const Tensor& x, const Tensor& values);

// How as_one_op() treats an operand of type T: which of its tensors decide the dtype, and how it is
// cast. Specialise it for a struct of tensors.
template <class T>
struct OperandTraits;

template <>
struct OperandTraits<Tensor> {
  static void list(const Tensor& x, TensorRefs& deciding) { deciding.push_back(x); }
  static Tensor cast(const Tensor& x, const OperandCasts& casts) { return casts(x); }
};

template <class T>
struct OperandTraits<std::vector<T>> {
  static void list(const std::vector<T>& items, TensorRefs& deciding) {
    for (const T& item : items) OperandTraits<T>::list(item, deciding);
  }
  static std::vector<T> cast(std::vector<T> items, const OperandCasts& casts) {
    for (T& item : items) item = OperandTraits<T>::cast(item, casts);
    return items;
  }
};

// The weight or bias of a norm. It has no say in the dtype, and may stay in float32.
struct NormParameter {
  operator const Tensor&() const { return tensor; }  // NOLINT(google-explicit-constructor)
  const Tensor& tensor;
};

template <>
struct OperandTraits<NormParameter> {
  static void list(NormParameter /*parameter*/, TensorRefs& /*deciding*/) {}
  static Tensor cast(NormParameter parameter, const OperandCasts& casts) {
    return casts.unless_wide(parameter.tensor);
  }
};

namespace detail {

template <class Body, class... Operands>
[[gnu::cold, gnu::noinline]] auto run_on_casts(const OpDef& op, const Body& body,
                                               const Operands&... operands) {
  TensorRefs deciding;
  (OperandTraits<Operands>::list(operands, deciding), ...);
  const OperandCasts casts(op, deciding);
  return body(OperandTraits<Operands>::cast(operands, casts)...);
}

}  // namespace detail

// as_one_op(op, operands..., body) returns body(operands...). Under autocast, the operands are
// first cast as the AMP class of `op` says, and the body runs with autocast off.
template <class... Args>
[[gnu::always_inline]] inline auto as_one_op(const OpDef& op, const Args&... args) {
  const auto all = std::tie(args...);
  const auto& body = std::get<sizeof...(Args) - 1>(all);
  return [&]<size_t... I>(std::index_sequence<I...>) __attribute__((always_inline)) {
    if (autocasts()) return detail::run_on_casts(op, body, std::get<I>(all)...);
    const auto run = [&] { return body(std::get<I>(all)...); };
    if constexpr (std::is_same_v<decltype(run()), Tensor> &&
                  std::is_same_v<decltype(std::get<0>(all)), const Tensor&>) {
      if (op.has(kFusesParts)) return fused_if_large(std::get<0>(all), run);
    }
    return run();
  }
  (std::make_index_sequence<sizeof...(Args) - 1>{});
}

}  // namespace oarlock
