#include "distributed/encoding.h"

#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/shape/reinterpret.h"
#include "ops/common.h"

namespace oarlock::distributed {
namespace {

static_assert(static_cast<int>(ReduceOp::kProd) == static_cast<int>(Reduction::kProduct));

int64_t largest_of(DType integer) { return integer == kInt32 ? INT32_MAX : INT64_MAX; }

// Makes the bits of floats compare as integers, and undoes that.
Tensor flip_negatives(const Tensor& bits) {
  return where(bits < 0, bits ^ largest_of(bits.dtype()), bits);
}

}  // namespace

Encoding::Encoding(DType dtype, ReduceOp op, int rank_count, std::string_view name)
    : own_(dtype),
      wide_(is_half(dtype)         ? kFloat32
            : item_size(dtype) < 4 ? kInt32
                                   : dtype),
      op_(op),
      rank_count_(rank_count) {
  check(op <= ReduceOp::kAvg, name, "{} is no ReduceOp", static_cast<int>(op));
  check_type(op != ReduceOp::kAvg || is_inexact(dtype), name,
             "the average of {} values would be rounded; cast them first", dtype);
  check_type(!is_complex(dtype) || reduction() == Reduction::kSum, name,
             "{} values can only be summed or averaged", dtype);
}

bool Encoding::compares_floats() const {
  return is_floating(wide_) && (op_ == ReduceOp::kMax || op_ == ReduceOp::kMin);
}

DType Encoding::dtype() const {
  if (!compares_floats()) return wide_;
  return wide_ == kFloat32 ? kInt32 : kInt64;
}

Reduction Encoding::reduction() const {
  return op_ == ReduceOp::kAvg ? Reduction::kSum : static_cast<Reduction>(op_);
}

Tensor Encoding::encode(const Tensor& x) const {
  Tensor wide = cast(x, wide_);
  if (!compares_floats()) return wide;
  // Both ends of the integers decode as NaN.
  const int64_t winner = op_ == ReduceOp::kMax ? largest_of(dtype()) : -largest_of(dtype()) - 1;
  return where(isnan(wide), winner, flip_negatives(bit_cast(wide, dtype())));
}

Tensor Encoding::decode(const Tensor& result) const {
  if (compares_floats()) return cast(bit_cast(flip_negatives(result), wide_), own_);
  return cast(op_ == ReduceOp::kAvg ? result.divide_(rank_count_) : result, own_);
}

}  // namespace oarlock::distributed
