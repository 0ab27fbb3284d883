#include "dispatch/kernel.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "core/flags.h"

namespace oarlock {
namespace {

struct KernelTable {
  std::mutex mutex;
  std::map<std::string_view, KernelList> by_op;
};

// Never destroyed: ops may run while the process exits.
KernelTable& table() {
  static auto* instance = new KernelTable;
  return *instance;
}

const KernelList& kernels_of(const OpDef& op) {
  const KernelList* list = op.kernels.load(std::memory_order_acquire);
  if (list == nullptr) [[unlikely]] {
    const std::lock_guard lock(table().mutex);
    list = &table().by_op[op.name];
    op.kernels.store(list, std::memory_order_release);
  }
  return *list;
}

const Kernel* find_on(Place place, const OpCall& call) {
  for (const Kernel& kernel : kernels_of(call.op).kernels) {
    const bool takes_dtype =
        contains(kernel.dtypes, call.dtype) || (kernel.widens_halves && is_half(call.dtype));
    if (!takes_dtype || kernel.place != place || kernel.layout != Layout::kDense) continue;
    if (kernel.library == Library::kOneDnn && flags::use_onednn == 0) continue;
    if (kernel.accepts == nullptr || kernel.accepts(call)) return &kernel;
  }
  return nullptr;
}

}  // namespace

void register_kernel(const Kernel& kernel) {
  const std::lock_guard lock(table().mutex);
  std::vector<Kernel>& kernels = table().by_op[kernel.op].kernels;
  const auto is_preferred = [](const Kernel& a, const Kernel& b) { return a.library < b.library; };
  kernels.insert(std::upper_bound(kernels.begin(), kernels.end(), kernel, is_preferred), kernel);
}

const Kernel& find_kernel(const OpCall& call) {
  const Kernel* kernel = find_on(call.place, call);
  if (kernel != nullptr) return *kernel;
  const bool may_fall_back = !call.place.is_cpu() && flags::enable_api_kernel_fallback != 0;
  if (may_fall_back) kernel = find_on(Place{}, call);
  if (kernel == nullptr) {
    fail(ErrorKind::kNotFound, call.op.name, "no kernel has the key ({}, dense, {})",
         call.place.name(), call.dtype);
  }
  return *kernel;
}

}  // namespace oarlock
