// One C expression for each element-wise op.
#pragma once

#include <cstring>
#include <span>

#include "op/kernel.h"

namespace oarlock::portable {

// The operands are a, b and c, of the type T. U is its unsigned twin, and F(name) the helper for
// it.
struct Formula {
  const char* op;
  const char* of_reals;
  const char* of_integers = nullptr;
  const char* of_bools = nullptr;
  bool gives_bool = false;

  const char* of(DType dtype) const {
    return is_floating(dtype) ? of_reals : dtype == kBool ? of_bools : of_integers;
  }
  // "copy" and "fill" only convert.
  bool is_copy() const { return std::string_view(of_reals != nullptr ? of_reals : "") == "a"; }
  bool may_raise(DType dtype) const { return std::strstr(of(dtype), "_checked(") != nullptr; }
};

std::span<const Formula> formulas();
// Null if the op has none.
const Formula* formula_of(std::string_view op);
extern const char* const kFormulaHelpers;

}  // namespace oarlock::portable
