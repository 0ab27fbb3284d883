#include "oarlock/dtype.h"

#include <array>
#include <atomic>
#include <utility>

#include "core/check.h"
#include "core/default_dtype.h"

namespace oarlock {
namespace {

constexpr std::array<std::string_view, kDTypeCount> kNames = {
    "bool",    "uint8",    "int8",    "int16",   "int32",     "int64",
    "float16", "bfloat16", "float32", "float64", "complex64", "complex128"};

std::atomic<DType> default_dtype = kFloat32;
constinit thread_local std::optional<DType> scoped_dtype;

}  // namespace

std::string_view dtype_name(DType dtype) { return kNames.at(static_cast<size_t>(dtype)); }

DType dtype_from_name(std::string_view name) {
  for (int i = 0; i < kDTypeCount; ++i) {
    if (kNames[i] == name) return static_cast<DType>(i);
  }
  fail(ErrorKind::kInvalidType, {}, "there is no dtype '{}'", name);
}

DType get_default_dtype() {
  return scoped_dtype.value_or(default_dtype.load(std::memory_order_relaxed));
}

DefaultDTypeScope::DefaultDTypeScope(DType dtype) : outer_(std::exchange(scoped_dtype, dtype)) {}
DefaultDTypeScope::~DefaultDTypeScope() { scoped_dtype = outer_; }

void set_default_dtype(DType dtype) {
  check_type(is_floating(dtype), "set_default_dtype", "{} is not a floating dtype", dtype);
  default_dtype = dtype;
}

int64_t Scalar::to_int() const {
  if (!is_inexact(dtype_)) return integer_;
  const double value = number_.real();
  check(value >= -0x1p63 && value < 0x1p63, {}, "{} does not fit an integer", value);
  return static_cast<int64_t>(value);
}

}  // namespace oarlock
