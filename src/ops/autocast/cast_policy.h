// The dtype that each op runs in under autocast: by its AMP class (op/op.h), the level, and the
// custom lists.
#pragma once

#include <compare>
#include <map>
#include <optional>
#include <string_view>

#include "oarlock/amp.h"
#include "op/op.h"

namespace oarlock {

class CastPolicy {
 public:
  // The shared copy, or null at level O0.
  static const CastPolicy* of(const amp::AutoCastOptions& options);

  DType dtype() const { return dtype_; }
  // The dtype that `op` runs in, or nothing if it follows its operands.
  std::optional<DType> dtype_for(const OpDef& op) const;

  auto operator<=>(const CastPolicy&) const = default;  // NOLINT(modernize-use-nullptr)

 private:
  explicit CastPolicy(const amp::AutoCastOptions& options);
  std::optional<DType> dtype_by_class(const OpDef& op) const;
  void list(std::string_view name, DType dtype);

  DType dtype_;
  bool is_o1_;
  std::optional<DType> unlisted_;         // For ops that would follow their operands.
  std::map<const OpDef*, DType> custom_;  // Only where the lists overrule an op's class.
};

}  // namespace oarlock
