#include "backends/plugin/device.h"

#include <pthread.h>

#include <algorithm>

#include "core/flags.h"
#include "core/upcalls.h"
#include "dispatch/execute.h"

namespace oarlock::plugin {
namespace {

std::array<std::atomic<PluginDevice*>, 256> devices;  // By place.
std::atomic<bool> was_forked = false;
thread_local std::vector<std::shared_ptr<Context>> chosen_contexts;  // By place.

// The prelude of the portable kernels writes this.
struct FaultRecord {
  int64_t is_taken;
  int64_t fault;
  int64_t op;
  std::array<int64_t, 3> numbers;
};

std::string in_units(int64_t bytes) { return fmt::format("{:.1f} MiB", bytes / 0x1p20); }

[[noreturn]] void raise(const FaultRecord& record, std::string_view op, std::string_view place) {
  const auto [a, b, c] = record.numbers;
  const auto fault = static_cast<Fault>(record.fault);
  std::string text = "integer division by zero";
  if (fault == Fault::kIndex) {
    text = fmt::format("index {} is outside [{}, {}), for an axis of length {}", a, b, c, c);
  } else if (fault == Fault::kLabel || fault == Fault::kClass) {
    text = fmt::format("label {} is outside [0, {}), and is not the ignore_index {}", a, b, c);
  } else if (fault == Fault::kNegativePower) {
    text = fmt::format("an integer cannot be raised to the negative power {}", a);
  } else if (fault == Fault::kProbability) {
    text = fmt::format("the input must hold probabilities in [0, 1], but has {}",
                       std::bit_cast<double>(a));
  }
  fail(fault <= Fault::kLabel ? ErrorKind::kOutOfRange : ErrorKind::kInvalidArgument, op,
       "{}. {} found this in an earlier call, whose result is wrong; FLAGS_benchmark=1 raises it "
       "at that call",
       text, place);
}

}  // namespace

void PluginDevice::note_driver_use() {
  static const int kGuardsForks = pthread_atfork(nullptr, nullptr, [] { was_forked = true; });
  static_cast<void>(kGuardsForks);
}

Place PluginDevice::open(const OarlockPlugin& table, int index) {
  auto owned = std::make_unique<PluginDevice>(table, index);
  PluginDevice& device = *owned;
  device.place = register_device(std::move(owned));
  devices[device.place.id] = &device;
  return device.place;
}

bool PluginDevice::is_forked_child() { return was_forked; }

PluginDevice* PluginDevice::find(Place place) { return devices[place.id]; }

PluginDevice& PluginDevice::at(Place place) {
  PluginDevice* device = find(place);
  if (device == nullptr) {
    fail(ErrorKind::kInvalidArgument, {}, "this needs an accelerator, and the place is {}",
         place.name());
  }
  return *device;
}

std::vector<PluginDevice*> PluginDevice::all() {
  std::vector<PluginDevice*> opened;
  for (PluginDevice* device : devices) {
    if (device != nullptr && !was_forked) opened.push_back(device);
  }
  return opened;
}

PluginDevice::PluginDevice(const OarlockPlugin& table, int index)
    : table(table), name_(fmt::format("{}:{}", table.type, index)) {
  const Lock guard = lock();
  require(table.open_device(index, &native, &info), "open");
  if (info == nullptr || info->size < offsetof(OarlockDeviceInfo, can_capture) + sizeof(int32_t)) {
    fail(ErrorKind::kExternal, {}, "the plug-in of {} gave no OarlockDeviceInfo", name_);
  }
  default_context_ = table.create_stream != nullptr
                         ? take_context()
                         : std::shared_ptr<Context>(&contexts_.emplace_back(), [](Context*) {});
  if (!can_compile()) return;
  const FaultRecord none{};
  require(table.allocate(native, sizeof(none), &fault_memory_), "allocate");
  require(table.upload(native, default_context_->stream, fault_memory_, 0, &none, sizeof(none)),
          "upload");
  require(table.synchronize(native, default_context_->stream), "finish its work");
}

PluginDevice::Lock PluginDevice::lock() {
  if (was_forked) {
    fail(ErrorKind::kUnavailable, {},
         "{} cannot be used in a process that was forked after a driver had started; keep this "
         "tensor on the CPU, or start the process with 'spawn'",
         name_);
  }
  return Lock(mutex_);
}

void PluginDevice::require(OarlockStatus status, std::string_view what) const {
  if (status == OARLOCK_OK) [[likely]] {
    return;
  }
  const char* reason = table.last_error();
  fail(status == OARLOCK_OUT_OF_MEMORY ? ErrorKind::kResourceExhausted : ErrorKind::kExternal, {},
       "{} could not {}: {}", name_, what, reason != nullptr ? reason : "it gives no reason");
}

Capture* PluginDevice::capture() const {
  Capture* capture = current_capture();
  return capture != nullptr && capture->device == this ? capture : nullptr;
}

const std::shared_ptr<Context>& PluginDevice::chosen_context() const {
  const bool is_chosen = place.id < chosen_contexts.size() && chosen_contexts[place.id];
  return is_chosen ? chosen_contexts[place.id] : default_context_;
}

Context& PluginDevice::context() const {
  return capture() != nullptr ? *capture()->context : *chosen_context();
}

void PluginDevice::choose_context(std::shared_ptr<Context> context) {
  chosen_contexts.resize(std::max<size_t>(chosen_contexts.size(), place.id + 1));
  chosen_contexts[place.id] = std::move(context);
}

std::shared_ptr<Context> PluginDevice::take_context(bool only_records) {
  if (table.create_stream == nullptr) {
    fail(ErrorKind::kUnimplemented, {}, "the plug-in of {} has no streams", name_);
  }
  const Lock guard = lock();
  auto idle = std::ranges::find_if(contexts_, [&](const Context& context) {
    return !context.is_taken && context.only_records == only_records;
  });
  if (idle == contexts_.end()) {
    void* stream = nullptr;
    require(table.create_stream(native, &stream), "make a stream");
    idle = contexts_.insert(contexts_.end(), {.stream = stream, .only_records = only_records});
  }
  idle->is_taken = true;
  return {&*idle, [this](Context* context) {
            if (was_forked) return;
            const Lock held = lock();
            context->is_taken = false;
          }};
}

void PluginDevice::order_after(Context& later, const Context& earlier) {
  void* event = nullptr;
  require(table.record_event(native, earlier.stream, &event), "record an event");
  const OarlockStatus status = table.wait_event(native, later.stream, event);
  table.destroy_event(native, event);
  require(status, "wait for an event");
}

void* PluginDevice::use(void* handle, Context& context) {
  const int number = block_of(handle);
  if (number == 0) return nullptr;
  Block& block = blocks[number];
  if (Capture* recording = capture(); recording && recording->context.get() == &context) {
    if (recording->pinned.insert(number).second) ++block.pins;
  } else if (block.context != &context) {
    order_after(context, *block.context);
    block.context = &context;
  }
  return block.memory;
}

int PluginDevice::new_block(int64_t size, Context& context) {
  // Sizes that keep changing must not fill a device that never refuses memory.
  const MemoryStats& stats = blocks.stats;
  if (stats.cached_bytes >
      std::max(flags::allocator_cache_mb << 20, stats.peak_allocated_bytes * 2)) {
    empty_cache();
  }
  void* memory = nullptr;
  OarlockStatus status = table.allocate(native, size, &memory);
  if (status == OARLOCK_OUT_OF_MEMORY && stats.cached_bytes > 0) {
    empty_cache();
    status = table.allocate(native, size, &memory);
  }
  if (status != OARLOCK_OK) {
    require(status, fmt::format("allocate {}, beside the {} in use of its {}", in_units(size),
                                in_units(stats.allocated_bytes), in_units(info->memory_bytes)));
  }
  return blocks.add(memory, size, &context);
}

void* PluginDevice::allocate_outside_capture(int64_t bytes) {
  if (bytes >= int64_t{1} << (kOffsetBits - 1)) {
    fail(ErrorKind::kResourceExhausted, {}, "{} could not allocate {}: it has {}", name_,
         in_units(bytes), in_units(info->memory_bytes));
  }
  const int64_t size = Blocks::size_for(bytes);
  Context& context = *chosen_context();
  int number = blocks.take_cached(size, &context);
  if (number == 0) number = new_block(size, context);
  blocks.hold(number);
  blocks[number].born_in = nullptr;
  return handle_of(number);
}

void* PluginDevice::allocate(int64_t bytes) {
  const Lock guard = lock();
  Capture* recording = capture();
  if (recording == nullptr) return allocate_outside_capture(bytes);
  if (std::vector<int>& spare = recording->spare[Blocks::size_for(bytes)]; !spare.empty()) {
    const int number = spare.back();
    spare.pop_back();
    blocks.hold(number);
    return handle_of(number);
  }
  void* handle = allocate_outside_capture(bytes);
  blocks[block_of(handle)].born_in = recording;
  use(handle, *recording->context);
  return handle;
}

void PluginDevice::free(void* handle) noexcept {
  if (was_forked) return;
  const Lock guard(mutex_);
  const int number = block_of(handle);
  blocks.let_go(number);
  if (Capture* recording = capture(); recording && blocks[number].born_in == recording) {
    recording->spare[blocks[number].bytes].push_back(number);
  }
}

void PluginDevice::empty_cache() {
  std::set<Context*> users;
  const std::vector<Block> evicted = blocks.evict_all();
  for (const Block& block : evicted) users.insert(block.context);
  for (const Context* user : users)
    require(table.synchronize(native, user->stream), "finish its work");
  for (const Block& block : evicted) table.free(native, block.memory);
}

void PluginDevice::upload_at_once(void* handle, const void* source, int64_t bytes) {
  Context& context = *chosen_context();
  ++counts.uploads;
  require(
      table.upload(native, context.stream, use(handle, context), offset_of(handle), source, bytes),
      "upload");
}

void PluginDevice::upload(void* handle, int64_t offset, const void* source, int64_t bytes) {
  void* destination = static_cast<char*>(handle) + offset;
  if (capture() == nullptr) {
    const LongKernelScope unlocked;
    const Lock guard = lock();
    return upload_at_once(destination, source, bytes);
  }
  // The graph keeps the values, and copies them in its turn.
  const auto release = [this](void* held) { free(held); };
  std::unique_ptr<void, decltype(release)> constant(nullptr, release);
  {
    const Lock guard = lock();
    constant.reset(allocate_outside_capture(bytes));
    upload_at_once(constant.get(), source, bytes);
  }
  copy_on_device(place, std::array{DeviceCopy{destination, constant.get(), bytes}});
}

void PluginDevice::download(void* destination, void* handle, int64_t offset, int64_t bytes) {
  if (capture() != nullptr) {
    fail(ErrorKind::kPreconditionNotMet, {},
         "the host cannot read a tensor on {} while a graph is being captured", name_);
  }
  const LongKernelScope unlocked;
  Context& context = *chosen_context();
  Lock guard = lock();
  void* memory = use(handle, context);
  ++counts.downloads;
  guard.unlock();
  require(table.download(native, context.stream, destination, memory, offset_of(handle) + offset,
                         bytes),
          "download");
  raise_faults();
}

void PluginDevice::synchronize(Context& context) {
  refuse_in_capture("synchronize", "recorded work does not run");
  const LongKernelScope unlocked;
  lock().unlock();  // Refuses a forked child.
  require(table.synchronize(native, context.stream), "finish its work");
  raise_faults();
}

void PluginDevice::synchronize() {
  std::vector<Context*> running;
  {
    const Lock guard = lock();
    settled_work_ = work_count();
    for (Context& context : contexts_) {
      if (!context.only_records) running.push_back(&context);
    }
  }
  for (Context* context : running) synchronize(*context);
}

bool PluginDevice::is_settled() {
  const Lock guard = lock();
  return settled_work_ == work_count();
}

int64_t PluginDevice::expect_faults(const char* op) {
  if (Capture* recording = capture()) {
    recording->may_raise = true;
  } else {
    context().may_have_raised = true;
  }
  auto known = std::ranges::find(fault_ops_, op);
  if (known == fault_ops_.end()) known = fault_ops_.insert(known, op);
  return known - fault_ops_.begin();
}

void PluginDevice::raise_faults() {
  const Lock guard = lock();
  bool may_have_raised = false;
  for (Context& context : contexts_) {
    if (!std::exchange(context.may_have_raised, false)) continue;
    require(table.synchronize(native, context.stream), "finish its work");
    may_have_raised = true;
  }
  if (!may_have_raised) return;
  void* stream = chosen_context()->stream;
  FaultRecord record{};
  require(table.download(native, stream, &record, fault_memory_, 0, sizeof(record)), "download");
  if (record.is_taken == 0) return;
  const FaultRecord none{};
  require(table.upload(native, stream, fault_memory_, 0, &none, sizeof(none)), "upload");
  require(table.synchronize(native, stream), "finish its work");
  raise(record, fault_ops_[record.op], name_);
}

}  // namespace oarlock::plugin
