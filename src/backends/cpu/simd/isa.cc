// Which instruction set the kernels use: the best that the processor has, or with the environment
// variable OARLOCK_ISA, the best up to that one.
#include <hwy/targets.h>

#include <cstdio>
#include <cstdlib>

#include "core/check.h"
#include "oarlock/runtime.h"

namespace oarlock {
namespace {

// Highway gives better targets lower bits.
constexpr int64_t kFallbacks = HWY_SCALAR | HWY_EMU128;

std::string name_of(int64_t target) {
  if (target == HWY_AVX3) return "AVX512";
  return (target & kFallbacks) != 0 ? "SCALAR" : hwy::TargetName(target);
}

// Before the static objects that register kernels.
[[gnu::constructor(101)]] void limit_instruction_set() {
  const char* wanted = std::getenv("OARLOCK_ISA");
  if (wanted == nullptr || *wanted == '\0') return;
  for (int64_t rest = HWY_TARGETS; rest != 0; rest &= rest - 1) {
    const int64_t target = rest & -rest;
    if (name_of(target) == wanted) return hwy::DisableTargets(target - 1);
  }
  fmt::print(stderr, "oarlock: OARLOCK_ISA={} is not built in; using {}\n", wanted,
             instruction_set());
}

}  // namespace

std::string instruction_set() {
  const int64_t supported = hwy::SupportedTargets();
  // Asking makes Highway dispatch to the best that the processor has, whatever was disabled.
  hwy::GetChosenTarget().Update(supported);
  const int64_t usable = supported & HWY_TARGETS;
  return name_of(usable & -usable);
}

}  // namespace oarlock
