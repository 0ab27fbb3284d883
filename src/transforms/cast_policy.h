// Which ops run in which dtype under autocast.
#pragma once

#include <compare>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "oarlock/amp.h"

namespace oarlock {

class CastPolicy {
 public:
  // The shared copy, or null at level O0.
  static const CastPolicy* of(const amp::AutoCastOptions& options);

  DType dtype() const { return dtype_; }
  // The dtype that `op` runs in, or nothing if it follows its operands.
  std::optional<DType> dtype_for(std::string_view op) const;

  auto operator<=>(const CastPolicy&) const = default;  // NOLINT(modernize-use-nullptr)

 private:
  explicit CastPolicy(const amp::AutoCastOptions& options);
  void list(std::string_view name, DType dtype);

  DType dtype_;
  std::optional<DType> unlisted_;
  std::map<std::string, DType, std::less<>> listed_;
};

}  // namespace oarlock
