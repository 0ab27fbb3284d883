#include "io/json_tree.h"

#include <istream>

#include "core/check.h"

namespace oarlock {
namespace {

using Json = nlohmann::json;

void check_depth(std::string_view text, std::string_view what) {
  int64_t depth = 0;
  bool is_quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') {
      is_quoted = !is_quoted;
    } else if (is_quoted) {
      if (c == '\\') ++i;
    } else if (c == '[' || c == '{') {
      check(++depth <= kDeepestNest, {}, "{} is nested more than {} deep", what, kDeepestNest);
    } else if (c == ']' || c == '}') {
      --depth;
    }
  }
}

class TextBuffer : public std::streambuf {
 public:
  explicit TextBuffer(std::string_view text) {
    char* begin = const_cast<char*>(text.data());
    setg(begin, begin, begin + text.size());
  }
};

// From the leaves up, since destroying an empty list or object allocates nothing.
void dismantle(Json& json) {
  if (!json.is_structured()) return;
  for (Json& item : json) dismantle(item);
  json.clear();
}

}  // namespace

// It delegates so that the destructor runs if parsing fails.
JsonTree::JsonTree(std::string_view text, std::string_view what) : JsonTree() {
  check_depth(text, what);
  TextBuffer buffer(text);
  std::istream stream(&buffer);
  try {
    stream >> root;
  } catch (const Json::exception& error) {
    fail(ErrorKind::kInvalidArgument, {}, "{} is malformed, and not a JSON object: {:.200}", what,
         error.what());
  }
  const size_t rest = text.find_first_not_of(" \t\r\n", text.size() - buffer.in_avail());
  check(root.is_object() && (rest == std::string_view::npos || text[rest] == '\0'), {},
        "{} is not a JSON object", what);
}

JsonTree::~JsonTree() { dismantle(root); }  // NOLINT(bugprone-exception-escape)

}  // namespace oarlock
