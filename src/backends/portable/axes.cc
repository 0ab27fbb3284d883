#include "backends/portable/axes.h"

#include <cstdlib>

namespace oarlock::portable {

Axes::Axes(const Shape& shape, std::span<const Dims> operands, Order order, uint64_t taken)
    : operand_count(static_cast<int>(operands.size())) {
  // A broadcast axis counts as outermost.
  const auto distance = [&](int64_t axis) {
    return static_cast<uint64_t>(std::abs(operands[0][axis]) - 1);
  };
  Dims chosen;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    if (!has_axis(taken, axis) || shape[axis] == 1) continue;
    int at = chosen.size();
    while (order == Order::kOfFirstOperand && at > 0 && distance(chosen[at - 1]) > distance(axis)) {
      --at;
    }
    chosen.insert_at(at, axis);
  }
  for (const int64_t axis : chosen) {
    count *= shape[axis];
    bool continues = !sizes.empty();
    for (int k = 0; k < operand_count && continues; ++k) {
      continues = operands[k][axis] == stride(rank() - 1, k) * sizes.back();
    }
    if (continues) {
      sizes.back() *= shape[axis];
      continue;
    }
    sizes.push_back(shape[axis]);
    for (const Dims& operand : operands) strides.push_back(operand[axis]);
  }
}

Dims broadcast_strides(const Shape& shape, const Dims& strides, int rank) {
  Dims result(rank, 0);
  for (int axis = std::max(shape.size() - rank, 0); axis < shape.size(); ++axis) {
    if (shape[axis] != 1) result[axis + rank - shape.size()] = strides[axis];
  }
  return result;
}

}  // namespace oarlock::portable
