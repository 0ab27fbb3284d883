#include "debug/json.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace oarlock::debug {

std::string valid_utf8(std::string_view text) {
  if (std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; })) return std::string(text);
  return nlohmann::json::parse(json_string(text));
}

std::string json_string(std::string_view text) {
  using Json = nlohmann::json;
  std::string result;
  for (const char c : Json(text).dump(-1, ' ', false, Json::error_handler_t::replace)) {
    if (c == '<') {
      result += "\\u003c";
    } else {
      result += c;
    }
  }
  return result;
}

}  // namespace oarlock::debug
