// Choosing a device's kernel: the vendor's first, then the portable one.
#pragma once

#include <optional>
#include <unordered_map>

#include "oarlock/plugin.h"
#include "op/kernel.h"

namespace oarlock::plugin {

class PluginDevice;

// Adds kernels that every device runs if it can compile. None gets a call with a complex operand.
struct RegisterPortable {
  RegisterPortable(std::initializer_list<Kernel> kernels);
};
bool has_portable_kernel(std::string_view op);

class Kernels {
 public:
  explicit Kernels(PluginDevice& device) : device_(device) {}

  const Kernel* find(const OpCall& call);
  std::string explain(const OpCall& call);
  // Whether the portable kernel gets every call of this op and dtype that it can take.
  bool is_portable(const OpDef& op, DType dtype);

  // These two also serve ops that only portable kernels call, such as "gemm". For the first, the
  // operands need no memory yet.
  bool vendor_accepts(const OpCall& call);
  void run_vendor(const OpCall& call);

 private:
  struct Vendor {
    OarlockKernel own = {};  // With no `run`, there is none.
    Kernel wrapper = {};
  };
  struct Entry {
    bool is_unsupported = false;
    std::optional<Kernel> portable;
    std::array<std::optional<Vendor>, kDTypeCount> vendors;
  };

  // These need the device's lock.
  Entry& entry_of(const OpDef& op);
  const Vendor& vendor_of(const OpDef& op, DType dtype);

  PluginDevice& device_;
  std::unordered_map<const OpDef*, Entry> entries_;
};

}  // namespace oarlock::plugin
