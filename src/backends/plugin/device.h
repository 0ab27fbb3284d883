// A device that a plug-in drives. The host's part is here: memory, the order between streams, and
// errors that kernels find.
#pragma once

#include <mutex>
#include <span>

#include "backends/plugin/blocks.h"
#include "backends/plugin/capture.h"
#include "backends/plugin/kernels.h"
#include "core/device.h"
#include "oarlock/device.h"
#include "oarlock/plugin.h"

namespace oarlock::plugin {

// A stream of the device's pool.
struct Context {
  void* stream = nullptr;
  bool is_taken = false;
  bool only_records = false;  // It serves captures, so no block names it and nobody waits for it.
  bool may_have_raised = false;  // A kernel that checks values ran since the last look.
};

// What a portable kernel can find wrong, as its prelude numbers them. The first two are
// OutOfRange.
enum class Fault : uint8_t {
  kIndex = 1,
  kLabel,
  kClass,
  kDivisionByZero,
  kNegativePower,
  kProbability
};

// All that the source of a portable kernel depends on.
using KernelKey = SmallVector<int64_t, 48>;
struct HashKernelKey {
  size_t operator()(const KernelKey& key) const {
    return std::hash<std::string_view>()(
        {reinterpret_cast<const char*>(key.data()), key.size() * 8U});
  }
};

class PluginDevice final : public Device {
 public:
  using Lock = std::unique_lock<std::recursive_mutex>;

  static Place open(const OarlockPlugin& table, int index);
  // Null for the CPU, and for a device that is no plug-in's.
  static PluginDevice* find(Place place);
  static PluginDevice& at(Place place);
  static std::vector<PluginDevice*> all();
  // No driver survives a fork, so such a process can only forget what it has.
  static bool is_forked_child();
  static void note_driver_use();

  PluginDevice(const OarlockPlugin& table, int index);

  std::string name() const override { return name_; }
  void* allocate(int64_t bytes) override;
  void free(void* handle) noexcept override;
  void upload(void* handle, int64_t offset, const void* source, int64_t bytes) override;
  void download(void* destination, void* handle, int64_t offset, int64_t bytes) override;
  void synchronize() override;
  const Kernel* find_kernel(const OpCall& call) override { return kernels.find(call); }
  std::string explain_kernel(const OpCall& call) override { return kernels.explain(call); }
  bool takes_host_numbers() const override { return true; }

  // Whoever holds it must not wait for the interpreter.
  Lock lock();
  // Raises the plug-in's error unless the status is good.
  void require(OarlockStatus status, std::string_view what) const;
  bool can_compile() const { return table.compile != nullptr && info->can_compile != 0; }
  bool can_capture() const {
    return table.replay != nullptr && info->can_capture != 0 && can_compile();
  }

  // The graph that this thread is recording on this device, or null.
  Capture* capture() const;
  // This thread's stream, and the one that its work goes to, which is the graph's in a capture.
  const std::shared_ptr<Context>& chosen_context() const;
  Context& context() const;
  void choose_context(std::shared_ptr<Context> context);
  std::shared_ptr<Context> take_context(bool only_records = false);
  void synchronize(Context& context);
  // Whether nothing was queued since the last wait for all streams began.
  bool is_settled();

  // The rest needs the lock.

  // The plug-in's memory, for work that goes to `context` next. That work then comes after the
  // block's last use on any other stream.
  void* use(void* handle, Context& context);
  void order_after(Context& later, const Context& earlier);
  // Memory that no recorded work has used, so that it can be filled at once.
  void* allocate_outside_capture(int64_t bytes);
  void upload_at_once(void* handle, const void* source, int64_t bytes);
  void empty_cache();

  // Where kernels note a fault, and the number by which they name their op.
  void* fault_memory() const { return fault_memory_; }
  int64_t expect_faults(const char* op);

  const OarlockPlugin& table;
  void* native = nullptr;
  const OarlockDeviceInfo* info = nullptr;
  Place place;
  Blocks blocks;
  DeviceCounts counts;
  Kernels kernels{*this};
  std::unordered_map<KernelKey, void*, HashKernelKey> compiled;

 private:
  int new_block(int64_t size, Context& context);
  void raise_faults();
  int64_t work_count() const {
    return counts.launches + counts.vendor_launches + counts.replays + counts.uploads;
  }

  std::string name_;
  std::recursive_mutex mutex_;
  std::deque<Context> contexts_;
  std::shared_ptr<Context> default_context_;
  int64_t settled_work_ = 0;
  void* fault_memory_ = nullptr;
  std::vector<const char*> fault_ops_;
};

}  // namespace oarlock::plugin
