#include "backends/plugin/kernels.h"

#include <algorithm>
#include <cstring>

#include "backends/plugin/device.h"
#include "op/registry.h"

namespace oarlock::plugin {
namespace {

static_assert(OARLOCK_INT64 == static_cast<int>(kInt64) &&
              OARLOCK_BFLOAT16 == static_cast<int>(kBFloat16) &&
              OARLOCK_COMPLEX128 + 1 == kDTypeCount);

// Filled before main. Never destroyed: ops may run while the process exits.
std::map<std::string_view, Kernel>& portable_kernels() {
  static auto* instance = new std::map<std::string_view, Kernel>;
  return *instance;
}

bool has_complex_operand(const OpCall& call) {
  const auto is_it = [](const Tensor& x) { return x.defined() && is_complex(x.dtype()); };
  for (int i = 0; i < call.inputs.size(); ++i) {
    if (is_it(call.in(i))) return true;
  }
  return std::ranges::any_of(call.outputs, is_it);
}

bool takes(const Kernel& kernel, DType dtype) {
  return contains(kernel.dtypes, dtype) || (kernel.widens_halves && is_half(dtype));
}

// A call as a plug-in sees it, with no memory yet. It needs the device's lock.
class VendorCall {
 public:
  VendorCall(PluginDevice& device, const OpCall& call) : device_(device) {
    for (int i = 0; i < call.inputs.size(); ++i) describe(call.in(i));
    for (const Tensor& result : call.outputs) describe(result);
    view = {.size = sizeof(OarlockCall),
            .device = device.native,
            .stream = device.context().stream,
            .dtype = static_cast<int32_t>(call.dtype),
            .input_count = call.inputs.size(),
            .output_count = call.outputs.size(),
            .attr_count = call.attrs.size(),
            .inputs = tensors_.data(),
            .outputs = tensors_.data() + call.inputs.size(),
            .attrs = static_cast<const int64_t*>(call.attrs.data()),
            .is_captured = device.capture() != nullptr ? 1 : 0,
            .scratch = give_scratch,
            .host_state = this};
  }

  // `position` counts the inputs, then the outputs.
  void bind(int position, const Tensor& x) {
    if (!x.defined() || x.numel() == 0) return;
    void* first = host_data(x);
    tensors_[position].memory = device_.use(first, device_.context());
    tensors_[position].byte_offset = offset_of(first);
  }

  OarlockCall view;

 private:
  void describe(const Tensor& x) {
    if (!x.defined()) return tensors_.push_back({.rank = -1});
    tensors_.push_back({nullptr, 0, static_cast<int32_t>(x.dtype()), x.ndim(), x.shape().data(),
                        x.strides().data()});
  }

  static void* give_scratch(const OarlockCall* call, int64_t bytes) {
    VendorCall& self = *static_cast<VendorCall*>(call->host_state);
    PluginDevice& device = self.device_;
    try {
      self.scratch_.push_back(allocate_storage(std::max<int64_t>(bytes, 1), device.place));
      return device.use(self.scratch_.back()->handle, device.context());
    } catch (const std::exception&) {
      return nullptr;
    }
  }

  PluginDevice& device_;
  SmallVector<OarlockTensor, 10> tensors_;
  SmallVector<Ref<Storage>, 2> scratch_;
};

}  // namespace

RegisterPortable::RegisterPortable(std::initializer_list<Kernel> kernels) {
  for (const Kernel& kernel : kernels) {
    require_op(kernel.op, "a portable kernel");
    check(portable_kernels().emplace(kernel.op, kernel).second, "registry",
          "the op '{}' has two portable kernels", kernel.op);
  }
}

bool has_portable_kernel(std::string_view op) { return portable_kernels().contains(op); }

Kernels::Entry& Kernels::entry_of(const OpDef& op) {
  const auto [found, is_new] = entries_.try_emplace(&op);
  Entry& entry = found->second;
  if (!is_new) return entry;
  for (auto name = device_.table.unsupported_ops; name != nullptr && *name != nullptr; ++name) {
    entry.is_unsupported |= std::strcmp(*name, op.name) == 0;
  }
  const auto portable = portable_kernels().find(op.name);
  if (portable != portable_kernels().end() && device_.can_compile() && !entry.is_unsupported) {
    entry.portable.emplace(portable->second).place = device_.place;
  }
  return entry;
}

const Kernels::Vendor& Kernels::vendor_of(const OpDef& op, DType dtype) {
  Entry& entry = entry_of(op);
  std::optional<Vendor>& known = entry.vendors[static_cast<int>(dtype)];
  if (known) return *known;
  Vendor& vendor = known.emplace(Vendor{});
  if (entry.is_unsupported || device_.table.find_kernel == nullptr) return vendor;
  const OarlockKernel* own = device_.table.find_kernel(
      device_.native, op.name, OARLOCK_SCHEMA_VERSION, static_cast<int32_t>(dtype));
  if (own == nullptr) return vendor;
  std::memcpy(&vendor.own, own, std::min(own->size, sizeof(OarlockKernel)));
  vendor.wrapper = {
      .op = op.name,
      .dtypes = dtypes(dtype),
      .run = [](const OpCall& call) { PluginDevice::at(call.place).kernels.run_vendor(call); },
      .strided = vendor.own.takes_strides != 0 ? kAllInputs : 0,
      .place = device_.place};
  return vendor;
}

bool Kernels::vendor_accepts(const OpCall& call) {
  const PluginDevice::Lock guard = device_.lock();
  const OarlockKernel& own = vendor_of(call.op, call.dtype).own;
  if (own.run == nullptr || (own.can_be_captured == 0 && device_.capture() != nullptr))
    return false;
  if (own.accepts == nullptr) return true;
  const VendorCall described(device_, call);
  return own.accepts(&described.view) != 0;
}

void Kernels::run_vendor(const OpCall& call) {
  Tensors inputs;
  for (int i = 0; i < call.inputs.size(); ++i) {
    const Tensor& x = call.in(i);
    inputs.push_back(x.defined() && x.place() != call.place ? transfer(x, call.place) : x);
  }
  const PluginDevice::Lock guard = device_.lock();
  VendorCall described(device_, call);
  int position = 0;
  for (const Tensor& x : inputs) described.bind(position++, x);
  for (const Tensor& x : call.outputs) described.bind(position++, x);
  ++device_.counts.vendor_launches;
  if (Capture* capture = device_.capture()) capture->kernel_names.push_back(call.op.name);
  device_.require(vendor_of(call.op, call.dtype).own.run(&described.view), "run its kernel");
}

const Kernel* Kernels::find(const OpCall& call) {
  const PluginDevice::Lock guard = device_.lock();
  if (vendor_accepts(call)) return &vendor_of(call.op, call.dtype).wrapper;
  const std::optional<Kernel>& portable = entry_of(call.op).portable;
  const bool fits = portable && takes(*portable, call.dtype) && !has_complex_operand(call) &&
                    (portable->accepts == nullptr || portable->accepts(call));
  return fits ? &*portable : nullptr;
}

bool Kernels::is_portable(const OpDef& op, DType dtype) {
  const PluginDevice::Lock guard = device_.lock();
  const std::optional<Kernel>& portable = entry_of(op).portable;
  return portable && takes(*portable, dtype) && vendor_of(op, dtype).own.run == nullptr;
}

std::string Kernels::explain(const OpCall& call) {
  const PluginDevice::Lock guard = device_.lock();
  const std::string key = fmt::format("on {} for {}", device_.name(), call.dtype);
  if (vendor_accepts(call)) return fmt::format("the plug-in's own {}", key);
  const bool declines = vendor_of(call.op, call.dtype).own.run != nullptr;
  return fmt::format("portable {}; the plug-in {}", key, declines ? "declines it" : "has none");
}

}  // namespace oarlock::plugin
