#pragma once

#include "dispatch/timeline.h"

namespace oarlock::debug {

// One call of a Layer.
class ObservedLayer {
 public:
  explicit ObservedLayer(std::string_view path)
      : scope_(intern_path(path)), span_(Event::Kind::kLayer, *current_activity().layer) {}

 private:
  LayerScope scope_;
  Span span_;
};

}  // namespace oarlock::debug
