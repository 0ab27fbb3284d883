// Transports reduce only 32- and 64-bit numbers, and promise nothing about NaN in a maximum. So
// other values travel in disguise.
#pragma once

#include <string_view>

#include "dispatch/collective.h"
#include "oarlock/distributed/collectives.h"

namespace oarlock::distributed {

class Encoding {
 public:
  // For values that are only moved.
  explicit Encoding(DType dtype) : own_(dtype), wide_(dtype) {}
  Encoding(DType dtype, ReduceOp op, int rank_count, std::string_view name);

  // What travels.
  DType dtype() const;
  Reduction reduction() const;

  Tensor encode(const Tensor& x) const;
  Tensor decode(const Tensor& result) const;

 private:
  bool compares_floats() const;

  DType own_;
  DType wide_;
  ReduceOp op_ = ReduceOp::kSum;
  int rank_count_ = 1;
};

}  // namespace oarlock::distributed
