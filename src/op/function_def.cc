#include "op/function_def.h"

namespace oarlock {

std::vector<double> ForeignCall::get(int i, std::type_identity<std::vector<double>> /*type*/) {
  std::vector<double> values;
  if (is_none(i)) return values;
  const Literal given = get(i, std::type_identity<Literal>{});
  for (const Literal& item : given.is_list() ? std::span(given.items) : std::span(&given, 1)) {
    if (!item.is_number() || is_complex(item.number.dtype())) {
      refuse(i, "a real number or a list of them");
    }
    values.push_back(item.number.to_double());
  }
  return values;
}

void ForeignCall::give(TensorOrTuple result) {
  if (result.tensor.defined()) return give(std::move(result.tensor));
  give(std::move(result.tuple));
}

}  // namespace oarlock
