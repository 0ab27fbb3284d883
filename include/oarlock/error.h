#pragma once

#include <exception>
#include <string>
#include <string_view>

namespace oarlock {

enum class ErrorKind {
  kInvalidArgument,
  kInvalidType,
  kOutOfRange,
  kUnimplemented,
  kResourceExhausted,
  kExternal,
  kFatal,
  kNotFound,
  kAlreadyExists,
  kPreconditionNotMet,
  kPermissionDenied,
  kUnavailable,
  kExecutionTimeout,
  kAssertion,  // A bad argument for which Paddle raises AssertionError.
};

// Every failure that Oarlock reports. what() reads "(InvalidArgument) matmul: ...".
class Error : public std::exception {
 public:
  Error(ErrorKind kind, std::string_view op, std::string detail);

  ErrorKind kind() const { return kind_; }
  const char* what() const noexcept override { return message_.c_str(); }

  // Names `op` as the culprit, unless an inner op is named already.
  void blame(std::string_view op);
  // Names the function that the user called, keeping an inner op's name beside it.
  void called_from(std::string_view function);
  // Appends lines to the message.
  void add_note(std::string_view note);

 private:
  void compose();

  ErrorKind kind_;
  std::string op_;
  std::string detail_;
  std::string message_;
};

}  // namespace oarlock
