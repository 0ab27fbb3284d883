// The static function that all large composites share. See ops/fused.h.
#include "core/upcalls.h"
#include "dispatch/mode.h"
#include "jit/call.h"

namespace oarlock {
namespace {

// Never destroyed: ops may run while the process exits.
auto* const caches = new jit::Caches{};

}  // namespace

// It never backs off, so that a result does not depend on the calls before it.
Tensor run_fused(FunctionRef<Tensor()> body) {
  if (!ModeStack::is_empty()) return body();
  const std::vector<Tensor> no_arguments;
  jit::Call call(*caches, no_arguments, nullptr, false);
  return call.run([&] { return jit::Results{{body()}}; }).tensors[0];
}

}  // namespace oarlock
