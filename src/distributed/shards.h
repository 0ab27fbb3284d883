// Parameters of which each rank holds a part.
#pragma once

#include <map>

#include "oarlock/tensor.h"

namespace oarlock::distributed {

class Communicator;

// Null for a parameter that is whole.
const Communicator* shard_group_of(const Tensor& parameter);

// `gradient`, marked as split in the way that `parameter` is, for code that sees only gradients.
Tensor split_like(const Tensor& parameter, const Tensor& gradient);

// A sum over parameters, to which all parts of a split one add.
class ShardedSum {
 public:
  // The float64 number that the term of `parameter` is to be added to, in place.
  const Tensor& subtotal_for(const Tensor& parameter, Place place);
  // Every rank that holds a part calls it. Undefined if there was no term.
  Tensor total() const;

 private:
  std::map<std::pair<int, uint8_t>, Tensor> subtotals_;  // By communicator or -1, and place.
};

}  // namespace oarlock::distributed
