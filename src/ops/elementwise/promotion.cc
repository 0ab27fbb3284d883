#include "ops/elementwise/promotion.h"

#include <algorithm>

namespace oarlock {
namespace {

DType wider(DType a, DType b) {
  const DType low = std::min(a, b);
  const DType high = std::max(a, b);
  if (low == kFloat64 && high == kComplex64) return kComplex128;
  if (low == kFloat16 && high == kBFloat16) return kFloat32;
  if (low == kUInt8 && high == kInt8) return kInt16;
  return high;
}

DType beside_number(DType tensor, DType number) {
  if (kind_of(number) <= kind_of(tensor)) return tensor;
  if (is_complex(number)) return wider(tensor, kComplex64);
  return is_floating(number) ? kFloat32 : kInt64;
}

Tensor make_number(const Scalar& value, DType other, bool round) {
  DType dtype = beside_number(other, value.dtype());
  if (is_integer(dtype) && dtype != kInt64) {  // Wide enough that comparisons are right.
    dtype = value.to_int() == static_cast<int32_t>(value.to_int()) ? kInt32 : kInt64;
  } else if (is_half(dtype) && !round) {
    dtype = kFloat32;
  }
  Tensor number = make_scalar(value, dtype);
  number.impl().weak = true;
  return number;
}

}  // namespace

DType promoted_dtype(const Tensor& a, const Tensor& b) {
  const DType x = a.dtype();
  const DType y = b.dtype();
  if (x == y) return x;
  if (a.impl().weak != b.impl().weak)
    return a.impl().weak ? beside_number(y, x) : beside_number(x, y);
  if (a.ndim() > 0 && b.ndim() > 0) {
    check_type((is_floating(x) && is_floating(y)) || is_complex(x) || is_complex(y), {},
               "{} and {} tensors do not mix; cast one of them", x, y);
  } else if (kind_of(x) == kind_of(y) && a.ndim() != b.ndim()) {
    return a.ndim() > 0 ? x : y;
  }
  return wider(x, y);
}

DType natural_dtype(const Scalar& value) {
  if (is_complex(value.dtype())) return wider(get_default_dtype(), kComplex64);
  return is_floating(value.dtype()) ? get_default_dtype() : value.dtype();
}

void OperandPair::make_numbers(const Operand& x, const Operand& y, bool round_numbers) {
  if (x.is_tensor()) {
    numbers_[1] = make_number(y.scalar(), x.tensor().dtype(), round_numbers);
  } else if (y.is_tensor()) {
    numbers_[0] = make_number(x.scalar(), y.tensor().dtype(), round_numbers);
  } else {
    const DType dtype = wider(natural_dtype(x.scalar()), natural_dtype(y.scalar()));
    numbers_ = {make_scalar(x.scalar(), dtype), make_scalar(y.scalar(), dtype)};
  }
}

}  // namespace oarlock
