// Raising errors. Messages use fmt's syntax, and may hold a Dims or a DType.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

#include "oarlock/dtype.h"
#include "oarlock/error.h"
#include "oarlock/small_vector.h"

namespace oarlock {

// "[2, 3]"
std::string to_string(const Dims& dims);

[[noreturn, gnu::cold]] void throw_error(ErrorKind kind, std::string_view op,
                                         fmt::string_view format, fmt::format_args args);

// `op` may be empty inside infer functions and kernels: apply() fills it in.
template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorKind kind, std::string_view op,
                                                 fmt::format_string<const Args&...> format,
                                                 const Args&... args) {
  throw_error(kind, op, format, fmt::make_format_args(args...));
}

// Raises InvalidArgument unless `condition` holds.
template <class... Args>
[[gnu::always_inline]] inline void check(bool condition, std::string_view op,
                                         fmt::format_string<const Args&...> format,
                                         const Args&... args) {
  if (!condition) [[unlikely]] {
    fail<Args...>(ErrorKind::kInvalidArgument, op, format, args...);
  }
}

// Raises InvalidType unless `condition` holds.
template <class... Args>
[[gnu::always_inline]] inline void check_type(bool condition, std::string_view op,
                                              fmt::format_string<const Args&...> format,
                                              const Args&... args) {
  if (!condition) [[unlikely]] {
    fail<Args...>(ErrorKind::kInvalidType, op, format, args...);
  }
}

// The base of formatters that take no format specification.
struct PlainFormatter {
  static constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
};

}  // namespace oarlock

template <>
struct fmt::formatter<oarlock::Dims> : oarlock::PlainFormatter {
  static auto format(const oarlock::Dims& dims, fmt::format_context& context) {
    return fmt::format_to(context.out(), "{}", oarlock::to_string(dims));
  }
};

template <>
struct fmt::formatter<oarlock::DType> : oarlock::PlainFormatter {
  static auto format(oarlock::DType dtype, fmt::format_context& context) {
    return fmt::format_to(context.out(), "{}", oarlock::dtype_name(dtype));
  }
};
