// Autocast casts the operands of each op in apply(). A composite that compares its operands'
// dtypes, or widens them for its own steps, must count as one op instead, and starts with
//
//   if (autocasts()) return autocast("glu", glu, x, axis);
//
// tests/python/test_autocast_ops.py finds one that does not.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "dispatch/autocast.h"

namespace oarlock {

// The casts for one op. Autocast is off for as long as it lives.
class OperandCasts {
 public:
  // `operands` decide the dtype, if the policy does not.
  OperandCasts(std::string_view op, Inputs operands);

  Tensor operator()(const Tensor& x) const;
  // For the weight or bias of a norm, which may stay in float32.
  Tensor unless_wide(const Tensor& x) const;

  // Whether the op only follows its operands to float32.
  bool promotes() const { return promotes_; }

 private:
  const CastPolicy* policy_ = current_cast_policy();
  AutoCastOff off_;
  std::optional<DType> dtype_;
  bool promotes_ = false;
};

namespace detail {

template <class T>
void list_tensors(TensorRefs& tensors, const T& argument) {
  if constexpr (std::is_same_v<T, Tensor>) {
    tensors.push_back(argument);
  } else if constexpr (std::is_same_v<T, std::vector<Tensor>>) {
    tensors.append(argument.begin(), argument.end());
  }
}

template <class T>
T cast_argument(const OperandCasts& cast, T argument) {
  if constexpr (std::is_same_v<T, Tensor>) {
    argument = cast(argument);
  } else if constexpr (std::is_same_v<T, std::vector<Tensor>>) {
    for (Tensor& x : argument) x = cast(x);
  }
  return argument;
}

}  // namespace detail

// Calls `function` as the op `op`: with its tensors and lists of tensors cast, and autocast off.
template <class Result, class... Parameters, class... Args>
[[gnu::cold, gnu::noinline]] Result autocast(std::string_view op, Result (*function)(Parameters...),
                                             const Args&... args) {
  TensorRefs tensors;
  (detail::list_tensors(tensors, args), ...);
  const OperandCasts cast(op, tensors);
  return function(detail::cast_argument(cast, args)...);
}

// The cast of `x`, given a tensor that holds its values already. It shares their memory.
Tensor cast_with_values(const Tensor& x, const Tensor& values);

}  // namespace oarlock
