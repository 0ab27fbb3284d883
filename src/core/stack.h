// Call stacks, of C++ or of an interpreter.
#pragma once

#include <string>
#include <typeinfo>
#include <vector>

namespace oarlock {

// There is one for each line that was seen, and it is never freed.
struct SourceLine {
  std::string file;  // For code without debug information: its module, and an offset.
  int line = 0;      // Zero for such code.
  std::string function;
  std::string text;
};
using Stack = std::vector<const SourceLine*>;  // The innermost call is first.
inline constexpr size_t kDeepestStack = 64;

// The C++ frames of this thread, with or without those of this library.
Stack native_stack(size_t depth, bool with_own_frames);

// "file:line"
std::string location_of(const SourceLine& line);
// As Python prints a traceback: the innermost call is last.
std::string format_stack(const Stack& stack);

std::string type_name(const std::type_info& type);

}  // namespace oarlock
