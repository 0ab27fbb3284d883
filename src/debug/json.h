// Text from users, which may hold any bytes.
#pragma once

#include <string>
#include <string_view>

namespace oarlock::debug {

// With U+FFFD for each byte that is not UTF-8.
std::string valid_utf8(std::string_view text);
// A JSON string, with its quotes. It is safe inside an HTML script element too.
std::string json_string(std::string_view text);

}  // namespace oarlock::debug
