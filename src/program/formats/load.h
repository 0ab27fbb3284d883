// The one way in for programs of any format, from C++ and from Python.
//
// A format has a folder here. Its reader translates the file to the JSON that docs/programs.md
// specifies, and hands that to oarlock/parse.h. So one parser checks all programs, and each has the
// text that Python reads and that saving writes back.
#pragma once

#include <set>
#include <string>

#include "core/check.h"
#include "program/definition.h"

namespace oarlock::program {

enum class Purpose : uint8_t { kAny, kInference };

// `path` is a file, its name without the extension, or a folder with one model; see locate.h. The
// tensors are on the CPU.
Contents load(const std::string& path, Purpose purpose = Purpose::kAny);

// What a file says of itself, even if it cannot be run.
struct Summary {
  struct Port {
    std::string name;
    std::optional<DType> dtype;  // If absent, the shape is unknown too.
    Shape shape;
  };

  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::map<std::string, int64_t> op_counts;
  std::set<std::string> unsupported;
};
Summary summarize(const std::string& path);

// Its message without the kind in front.
inline std::string_view cause_of(const Error& error) {
  const std::string_view message = error.what();
  return message.substr(message.find(' ') + 1);
}

// Runs `body`, whose errors then name the file.
template <class Body>
auto naming_file(std::string_view file, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kExternal) throw;  // The system's errors name the path.
    const bool keeps_kind =
        error.kind() == ErrorKind::kResourceExhausted || error.kind() == ErrorKind::kUnimplemented;
    fail(keeps_kind ? error.kind() : ErrorKind::kInvalidArgument, {}, "cannot load '{}': {}", file,
         cause_of(error));
  }
}

}  // namespace oarlock::program
