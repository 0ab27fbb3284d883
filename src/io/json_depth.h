#pragma once

#include <string_view>

namespace oarlock {

// Code that walks JSON recurses, and the parser spends some 70 bytes on each open bracket.
inline constexpr int kDeepestNest = 128;

// Call it before parsing. `what` names the text in the error.
void check_json_depth(std::string_view text, std::string_view what);

}  // namespace oarlock
