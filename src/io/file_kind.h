#pragma once

#include <string_view>

namespace oarlock {

inline constexpr size_t kTellingBytes = 512;

// What a file that failed to load seems to be, from its first bytes: "a Git LFS pointer; ...".
// Empty if there is no telling.
std::string_view guess_file_kind(std::string_view head);

}  // namespace oarlock
