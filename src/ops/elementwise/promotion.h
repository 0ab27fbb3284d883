// Which dtype an op on two operands computes in.
#pragma once

#include "op/op.h"

namespace oarlock {

// bool, integer, floating or complex, as 0 to 3.
constexpr int kind_of(DType dtype) {
  return is_complex(dtype) ? 3 : is_floating(dtype) ? 2 : is_integer(dtype) ? 1 : 0;
}

constexpr DType real_dtype(DType dtype) {
  return dtype == kComplex64 ? kFloat32 : dtype == kComplex128 ? kFloat64 : dtype;
}

// Paddle's rules. Tensors with axes mix only among floats, or with complex; anything else is an
// InvalidType error. A 0-d tensor or a number mixes with anything, and yields unless it is of a
// higher kind.
DType promoted_dtype(const Tensor& a, const Tensor& b);

// The dtype that a number has by itself.
DType natural_dtype(const Scalar& value);

// Two operands as tensors. A number becomes a 0-d host tensor that is marked to yield in promotion.
class OperandPair {
 public:
  // A number beside 16-bit floats keeps float32 precision, as arithmetic on them does, unless
  // `round_numbers` asks for the value that a comparison should see.
  OperandPair(const Operand& x, const Operand& y, bool round_numbers = false)
      : x_(x.is_tensor() ? &x.tensor() : &numbers_[0]),
        y_(y.is_tensor() ? &y.tensor() : &numbers_[1]) {
    if (!x.is_tensor() || !y.is_tensor()) make_numbers(x, y, round_numbers);
  }
  OperandPair(const OperandPair&) = delete;
  OperandPair& operator=(const OperandPair&) = delete;

  const Tensor& x() const { return *x_; }
  const Tensor& y() const { return *y_; }

 private:
  void make_numbers(const Operand& x, const Operand& y, bool round_numbers);

  std::array<Tensor, 2> numbers_;
  const Tensor* x_;
  const Tensor* y_;
};

}  // namespace oarlock
