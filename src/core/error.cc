#include "oarlock/error.h"

#include <array>
#include <utility>

#include "core/check.h"
#include "core/flags.h"
#include "core/stack.h"

namespace oarlock {

Error::Error(ErrorKind kind, std::string_view op, std::string detail)
    : kind_(kind), op_(op), detail_(std::move(detail)) {
  compose();
}

void Error::blame(std::string_view op) {
  if (op_.empty()) called_from(op);
}

void Error::called_from(std::string_view function) {
  if (op_ == function) return;
  op_ = op_.empty() ? std::string(function) : fmt::format("{} (in {})", function, op_);
  compose();
}

void Error::add_note(std::string_view note) {
  detail_ += fmt::format("\n{}", note);
  compose();
}

void Error::compose() {
  static constexpr std::array kNames = {
      "InvalidArgument",  "InvalidType", "OutOfRange",       "Unimplemented", "ResourceExhausted",
      "External",         "Fatal",       "NotFound",         "AlreadyExists", "PreconditionNotMet",
      "PermissionDenied", "Unavailable", "ExecutionTimeout", "Assertion"};
  message_ = fmt::format("({}) {}{}{}", kNames.at(static_cast<size_t>(kind_)), op_,
                         op_.empty() ? "" : ": ", detail_);
}

void throw_error(ErrorKind kind, std::string_view op, fmt::string_view format,
                 fmt::format_args args) {
  std::string detail = fmt::vformat(format, args);
  if (flags::call_stack_level == 2) {
    detail += "\nC++ stack (most recent call last):" +
              format_stack(native_stack(kDeepestStack, /*with_own_frames=*/true));
  }
  throw Error(kind, op, std::move(detail));
}

std::string to_string(const Dims& dims) {
  std::string text = "[";
  for (int i = 0; i < dims.size(); ++i) text += fmt::format("{}{}", i > 0 ? ", " : "", dims[i]);
  return text + "]";
}

}  // namespace oarlock
