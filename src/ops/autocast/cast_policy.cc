#include "ops/autocast/cast_policy.h"

#include <algorithm>
#include <set>

#include "core/check.h"
#include "core/locks.h"
#include "op/registry.h"

namespace oarlock {
namespace {

using amp::Level;

// mutex_of() guards it.
std::set<CastPolicy>& policies = *new std::set<CastPolicy>;

}  // namespace

CastPolicy::CastPolicy(const amp::AutoCastOptions& options)
    : dtype_(options.dtype), is_o1_(options.level == Level::kO1) {
  if (options.level == Level::kOD) unlisted_ = kFloat32;
  if (options.level == Level::kO2 && !options.use_promote) unlisted_ = dtype_;
  for (const std::string& name : options.white_list) list(name, dtype_);
  // Last, so that it wins where two of Paddle's ops are one here.
  for (const std::string& name : options.black_list) list(name, kFloat32);
}

void CastPolicy::list(std::string_view name, DType dtype) {
  for (const OpDef* op : ops_selected_by(name)) {
    custom_[op] = dtype;
    if (dtype_by_class(*op) == dtype) custom_.erase(op);
  }
}

std::optional<DType> CastPolicy::dtype_by_class(const OpDef& op) const {
  const AmpClass precision = op.amp.precision;
  if (precision == AmpClass::kHalf) return dtype_;
  if (precision == AmpClass::kFloat32 || (precision == AmpClass::kFloat32AtO1 && is_o1_))
    return kFloat32;
  return unlisted_;
}

const CastPolicy* CastPolicy::of(const amp::AutoCastOptions& options) {
  for (const std::string& name : options.white_list) {
    check(std::ranges::count(options.black_list, name) == 0, "auto_cast",
          "'{}' is on both the white and the black list", name);
  }
  if (options.level == Level::kO0) return nullptr;
  check(is_half(options.dtype), "auto_cast", "dtype must be float16 or bfloat16, got {}",
        options.dtype);
  CastPolicy policy(options);
  const std::lock_guard lock(mutex_of(&policies));
  return &*policies.insert(std::move(policy)).first;
}

std::optional<DType> CastPolicy::dtype_for(const OpDef& op) const {
  const auto found = custom_.find(&op);
  return found != custom_.end() ? found->second : dtype_by_class(op);
}

}  // namespace oarlock
