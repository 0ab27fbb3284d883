#include "program/passes/scaling.h"

#include <cmath>

namespace oarlock::program {

std::optional<Scaling> scaling_of(const Step* step) {
  if (step == nullptr || step->arguments.size() < 2) return std::nullopt;
  const std::string_view name = name_of(*step);
  const std::vector<Argument>& given = step->arguments;
  const bool is_first = given[0].kind == Argument::Kind::kValue;
  const Argument& x = given[is_first ? 0 : 1];
  const std::optional<double> value = number_in(given[is_first ? 1 : 0]);
  if (!value || !std::isfinite(*value) || x.kind != Argument::Kind::kValue) return std::nullopt;
  if (name == "add") return Scaling{x, 1, *value};
  if (name == "subtract") return is_first ? Scaling{x, 1, -*value} : Scaling{x, -1, *value};
  if (name == "multiply") return Scaling{x, *value};
  if (name == "divide" && is_first && *value != 0) return Scaling{x, 1 / *value};
  if (name != "scale" || !is_first || given[4].kind != Argument::Kind::kNone) return std::nullopt;
  const std::optional<double> bias = number_in(given[2]);
  const std::optional<double> is_after = number_in(given[3]);
  if (!bias || !std::isfinite(*bias) || !is_after) return std::nullopt;
  return Scaling{x, *value, *is_after != 0 ? *bias : *bias * *value};
}

}  // namespace oarlock::program
