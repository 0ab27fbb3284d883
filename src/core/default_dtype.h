#pragma once

#include <optional>

#include "oarlock/dtype.h"

namespace oarlock {

// Gives this thread a default dtype of its own, for as long as it lives.
class DefaultDTypeScope {
 public:
  explicit DefaultDTypeScope(DType dtype);
  DefaultDTypeScope(const DefaultDTypeScope&) = delete;
  DefaultDTypeScope& operator=(const DefaultDTypeScope&) = delete;
  ~DefaultDTypeScope();

 private:
  std::optional<DType> outer_;
};

}  // namespace oarlock
