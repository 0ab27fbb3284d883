#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

namespace oarlock {

// Code that walks JSON recurses, and the parser spends some 70 bytes on each open bracket.
inline constexpr int kDeepestNest = 128;

// Owns JSON of any size. The library's own destructor allocates, and so ends the process if memory
// has run out.
class JsonTree {
 public:
  JsonTree() = default;
  // `what` names the text in errors. The text ends at a null, if it has one.
  JsonTree(std::string_view text, std::string_view what);
  JsonTree(const JsonTree&) = delete;
  JsonTree& operator=(const JsonTree&) = delete;
  ~JsonTree();

  nlohmann::json root = nlohmann::json::object();
};

}  // namespace oarlock
