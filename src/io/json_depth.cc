#include "io/json_depth.h"

#include "core/check.h"

namespace oarlock {

void check_json_depth(std::string_view text, std::string_view what) {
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

}  // namespace oarlock
