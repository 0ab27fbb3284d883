// These raise the library's type_error if the value is of another kind.
#pragma once

#include <nlohmann/json.hpp>

namespace oarlock::program {

inline const nlohmann::json::array_t& list(const nlohmann::json& json) {
  return json.get_ref<const nlohmann::json::array_t&>();
}

inline const std::string& text(const nlohmann::json& json) {
  return json.get_ref<const std::string&>();
}

}  // namespace oarlock::program
