#include "op/kernel.h"

#include <algorithm>
#include <map>

#include "core/device.h"
#include "core/flags.h"
#include "core/locks.h"
#include "op/registry.h"

namespace oarlock {
namespace {

using KernelTable = std::map<std::string_view, KernelList>;

// mutex_of() guards it. Never destroyed: ops may run while the process exits.
KernelTable& table() {
  static auto* instance = new KernelTable;
  return *instance;
}

std::atomic<bool> is_registry_checked = false;

// Why the kernel cannot be used, or null if it can.
const char* obstacle_to(const Kernel& kernel, Place place, DType dtype) {
  if (kernel.place != place || kernel.layout != Layout::kDense) return "it is for another place";
  if (!contains(kernel.dtypes, dtype) && !(kernel.widens_halves && is_half(dtype))) {
    return "it does not take this dtype";
  }
  if (kernel.library == Library::kPlain) return nullptr;
  // The libraries cut their sums by the number of threads.
  if (place.is_cpu() && flags::cpu_deterministic != 0) return "FLAGS_cpu_deterministic is on";
  if (kernel.library == Library::kOneDnn && flags::use_onednn == 0)
    return "FLAGS_use_onednn is off";
  return nullptr;
}

bool is_usable(const Kernel& kernel, Place place, DType dtype) {
  return obstacle_to(kernel, place, dtype) == nullptr;
}

bool passes(bool (*test)(const OpCall&), const OpCall& call) {
  return test == nullptr || test(call);
}

const Kernel* find_on(Place place, const OpCall& call) {
  for (const Kernel& kernel : kernels_of(call.op).kernels) {
    if (is_usable(kernel, place, call.dtype) && passes(kernel.expects_to_win, call) &&
        passes(kernel.accepts, call)) {
      return &kernel;
    }
  }
  return nullptr;
}

void list_unconditional(KernelList& list) {
  list.unconditional = {};
  if (list.has_several_libraries()) return;
  for (auto at = list.kernels.rbegin(); at != list.kernels.rend(); ++at) {
    const Kernel& kernel = *at;
    if (!kernel.place.is_cpu() || kernel.layout != Layout::kDense) continue;
    const bool is_simple = kernel.library == Library::kPlain && kernel.accepts == nullptr &&
                           kernel.expects_to_win == nullptr;
    for (int dtype = 0; dtype < kDTypeCount; ++dtype) {
      if (contains(kernel.dtypes, static_cast<DType>(dtype)))
        list.unconditional[dtype] = is_simple ? kernel.run : nullptr;
    }
  }
}

}  // namespace

const char* library_name(Library library) {
  constexpr std::array<const char*, kLibraries.size()> kNames = {"onednn", "openblas", "plain"};
  return kNames[static_cast<size_t>(library)];
}

const KernelList& look_up_kernels(const OpDef& op) {
  if (!is_registry_checked.load()) {
    check_registry();
    is_registry_checked = true;
  }
  const std::lock_guard lock(mutex_of(&table()));
  const KernelList& list = table()[op.name];
  op.kernels.store(&list, std::memory_order_release);
  return list;
}

void register_kernel(const Kernel& kernel) {
  require_op(kernel.op, "a kernel");
  const std::lock_guard lock(mutex_of(&table()));
  KernelList& list = table()[kernel.op];
  list.checks_values |= kernel.check_values != nullptr;
  std::vector<Kernel>& kernels = list.kernels;
  const auto is_preferred = [](const Kernel& a, const Kernel& b) { return a.library < b.library; };
  kernels.insert(std::upper_bound(kernels.begin(), kernels.end(), kernel, is_preferred), kernel);
  list_unconditional(list);
}

const Kernel& find_kernel(const OpCall& call) {
  const Kernel* kernel = find_on(call.op.kind == OpKind::kCollective ? Place{} : call.place, call);
  if (kernel == nullptr && !call.place.is_cpu()) kernel = device_at(call.place).find_kernel(call);
  if (kernel != nullptr) return *kernel;
  const bool may_fall_back = !call.place.is_cpu() && flags::enable_api_kernel_fallback != 0;
  if (may_fall_back) kernel = find_on(Place{}, call);
  if (kernel == nullptr) {
    const bool is_barred = !call.place.is_cpu() && find_on(Place{}, call) != nullptr;
    fail(ErrorKind::kNotFound, call.op.name, "no kernel has the key ({}, dense, {}){}",
         call.place.name(), call.dtype,
         is_barred ? "; the CPU has one, but FLAGS_enable_api_kernel_fallback is off" : "");
  }
  return *kernel;
}

const Kernel* find_kernel_of(Library library, const OpCall& call) {
  for (const Kernel& kernel : kernels_of(call.op).kernels) {
    if (kernel.library == library && is_usable(kernel, call.place, call.dtype) &&
        passes(kernel.accepts, call)) {
      return &kernel;
    }
  }
  return nullptr;
}

std::string explain_choice(const OpCall& call, const Kernel& chosen, bool was_timed) {
  if (call.op.kind == OpKind::kCollective) return "the communicator's, for " + call.place.name();
  if (!chosen.place.is_cpu()) {
    std::string own = device_at(chosen.place).explain_kernel(call);
    if (!own.empty()) return own;
  }
  std::string text =
      fmt::format("{} on {} for {}", library_name(chosen.library), chosen.place.name(), call.dtype);
  if (!contains(chosen.dtypes, call.dtype)) text += ", widened to float32";
  if (was_timed) return text + "; autotuning found it the fastest";
  const size_t length = text.size();
  if (chosen.place != call.place) {
    text += fmt::format("; falls back, as no kernel on {} takes the call", call.place.name());
  }
  for (const Kernel& rival : kernels_of(call.op).kernels) {
    if (rival.place != chosen.place || rival.library >= chosen.library) continue;
    const char* reason = obstacle_to(rival, chosen.place, call.dtype);
    if (reason == nullptr) {
      reason = passes(rival.expects_to_win, call)
                   ? "it is not installed, or declines these operands"
                   : "it is expected to be slower on these shapes";
    }
    text += fmt::format("; not {}, as {}", library_name(rival.library), reason);
  }
  if (chosen.library != Library::kPlain) return text + "; it is expected to be the fastest";
  return text.size() > length ? text : text + "; there is no other";
}

bool has_cpu_kernel(std::string_view op) {
  const std::lock_guard lock(mutex_of(&table()));
  const auto found = table().find(op);
  return found != table().end() && std::ranges::any_of(found->second.kernels, [](const Kernel& k) {
           return k.place.is_cpu();
         });
}

}  // namespace oarlock
