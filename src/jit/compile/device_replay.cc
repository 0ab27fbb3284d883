#include "jit/compile/device_replay.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "core/device.h"
#include "core/flags.h"
#include "core/tools.h"
#include "core/upcalls.h"
#include "jit/compile/compiled_segment.h"

namespace oarlock::jit {
namespace {

using Kind = Buffer::Kind;

char* address_of(const Binding& binding) {
  return static_cast<char*>(binding.storage->handle) + binding.byte_offset;
}

int64_t size_of(Extent extent) { return extent.end - extent.begin; }

// The bytes of each buffer that the device's instructions touch. It refuses what no graph can do.
std::vector<std::optional<Extent>> reach_of_device(const KernelGraph& graph, Place place) {
  std::vector<std::optional<Extent>> reach(graph.buffers.size());
  for (const Instruction& instruction : graph.instructions) {
    const auto require = [&](bool condition, const char* otherwise) {
      if (condition) return;
      fail(ErrorKind::kPreconditionNotMet, instruction.op->name,
           "with device_graph=True, the work on {} is captured as one graph, but this op {}",
           place.name(), otherwise);
    };
    require(instruction.op->kind != OpKind::kCollective, "communicates with other ranks");
    const bool is_on_host = instruction.place.is_cpu();
    instruction.for_each_write([&](const Value& value) {
      require(graph.buffers[value.buffer].place == instruction.place, "writes to another place");
      require(!is_on_host || !reach[value.buffer], "changes on the host what the device has read");
    });
    instruction.for_each_use([&](const Value& value, bool /*is_output*/) {
      const Place own = graph.buffers[value.buffer].place;
      require(own.is_cpu() || own == place, "uses another device");
      require(own.is_cpu() || !is_on_host, "reads the device's values on the host");
      if (is_on_host) return;
      const Extent elements = extent_of(value.geometry.shape, value.geometry.strides);
      const int64_t item = item_size(value.dtype);
      const Extent bytes{(value.geometry.offset + elements.begin) * item,
                         (value.geometry.offset + elements.end) * item};
      std::optional<Extent>& known = reach[value.buffer];
      if (!known || size_of(*known) == 0) {
        known = bytes;
      } else if (size_of(bytes) > 0) {
        known = {std::min(known->begin, bytes.begin), std::max(known->end, bytes.end)};
      }
    });
  }
  return reach;
}

}  // namespace

std::unique_ptr<DeviceReplay> DeviceReplay::of(const KernelGraph& graph, int warm_ups) {
  for (const Instruction& instruction : graph.instructions) {
    if (!instruction.place.is_cpu()) {
      return std::make_unique<DeviceReplay>(graph, instruction.place, warm_ups);
    }
  }
  return nullptr;
}

DeviceReplay::DeviceReplay(const KernelGraph& graph, Place place, int warm_ups)
    : place_(place), warm_ups_left_(warm_ups), graph_(place) {
  const std::vector<std::optional<Extent>> reach = reach_of_device(graph, place);
  const std::vector<int> writes = graph.write_counts();
  KernelGraph host = graph;
  KernelGraph device = graph;
  std::erase_if(host.instructions, [](const Instruction& x) { return !x.place.is_cpu(); });
  std::erase_if(device.instructions, [](const Instruction& x) { return x.place.is_cpu(); });
  auto result_count =
      static_cast<int>(std::ranges::count(graph.buffers, Kind::kResult, &Buffer::kind));
  std::vector<size_t> mirrored;
  for (size_t i = 0; i < reach.size(); ++i) {
    const Buffer& buffer = graph.buffers[i];
    const std::optional<Extent>& bytes = reach[i];
    if (buffer.kind == Kind::kConstant) continue;
    if (buffer.place.is_cpu()) {
      device.buffers[i] = {};
      if (!bytes) continue;
      if (buffer.kind == Kind::kTemporary) {
        host.buffers[i].kind = Kind::kResult;
        host.buffers[i].port = result_count++;
        handed_over_bytes_.push_back(buffer.bytes);
      }
      host_values_.push_back(
          {buffer.kind == Kind::kInput, host.buffers[i].port, *bytes, std::ssize(packed_)});
      packed_.resize(packed_.size() + ceil_div(size_of(*bytes), 16) * 16);
      mirrored.push_back(i);
    } else if (buffer.kind == Kind::kResult) {
      if (bytes) device_results_.emplace_back(buffer.port, buffer.bytes);
    } else if (buffer.kind == Kind::kInput && bytes) {
      device.buffers[i].port = static_cast<int>(device_inputs_.size());
      device_inputs_.push_back({buffer.port, *bytes, writes[i] > 0});
    }
  }
  for (auto port = static_cast<int>(device_inputs_.size()); const size_t i : mirrored) {
    device.buffers[i] = {Kind::kInput, place, port++};
  }
  mirror_ = allocate_storage(std::ssize(packed_), place);
  if (!host.instructions.empty()) host_part_ = std::make_unique<CompiledSegment>(std::move(host));
  device_part_ = std::make_unique<CompiledSegment>(std::move(device));
}

DeviceReplay::~DeviceReplay() = default;

void DeviceReplay::note_addresses(std::span<const Binding> inputs) {
  for (DeviceInput& input : device_inputs_) {
    void* now = address_of(inputs[input.port]);
    if (std::exchange(input.address, now) == now || !has_run_ || input.copy) continue;
    is_captured_ = false;
    input.copy = allocate_storage(size_of(input.bytes), place_);
  }
  has_run_ = true;
}

void DeviceReplay::run_host_part(std::span<const Binding> inputs,
                                 std::span<const Ref<Storage>> results) {
  std::vector<Ref<Storage>> made;
  if (host_part_) {
    made.assign(results.begin(), results.end());
    for (const int64_t bytes : handed_over_bytes_) made.push_back(storage_for_later(bytes, {}));
    std::vector<Binding> kept(inputs.begin(), inputs.end());
    host_part_->run(kept, made);
  }
  if (packed_.empty()) return;
  for (const HostValues& values : host_values_) {
    // Without a host part, only an allocation can have made them, so they have no values.
    if (size_of(values.bytes) == 0 || (!values.is_input && !host_part_)) continue;
    const char* byte_offset =
        address_of(values.is_input ? inputs[values.port] : Binding{made[values.port]});
    std::memcpy(&packed_[values.position], byte_offset + values.bytes.begin, size_of(values.bytes));
  }
  device_at(place_).upload(mirror_->handle, 0, packed_.data(), std::ssize(packed_));
}

void DeviceReplay::capture(std::span<const Binding> inputs, size_t result_count) {
  graph_.reset();
  own_results_.assign(result_count, storage_for_later(0, place_));
  for (const auto& [port, bytes] : device_results_)
    own_results_[port] = storage_for_later(bytes, place_);
  std::vector<Binding> bindings;
  bindings.reserve(device_inputs_.size() + host_values_.size());
  for (const DeviceInput& input : device_inputs_) {
    bindings.push_back(input.copy ? Binding{input.copy, -input.bytes.begin} : inputs[input.port]);
  }
  for (const HostValues& values : host_values_) {
    bindings.push_back({mirror_, values.position - values.bytes.begin});
  }
  graph_.begin_capture();
  try {
    device_part_->run(bindings, own_results_);
    graph_.end_capture();
  } catch (...) {
    graph_.reset();
    throw;
  }
  is_captured_ = true;
}

bool DeviceReplay::run(std::span<const Binding> inputs, std::span<const Ref<Storage>> results) {
  // The tools that time kernels need them one by one.
  if (is_capturing() || is_on(kProfiler) || flags::benchmark != 0) return false;
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock.owns_lock()) return false;
  note_addresses(inputs);
  if (warm_ups_left_ > 0) {
    --warm_ups_left_;
    return false;
  }
  if (!is_captured_) capture(inputs, results.size());
  for (const Ref<Storage>& result : results) give_memory(*result);
  run_host_part(inputs, results);
  std::vector<DeviceCopy> before;
  std::vector<DeviceCopy> after;
  for (const DeviceInput& input : device_inputs_) {
    if (!input.copy) continue;
    void* first = static_cast<char*>(input.address) + input.bytes.begin;
    before.push_back({input.copy->handle, first, size_of(input.bytes)});
    if (input.is_written) after.push_back({first, input.copy->handle, size_of(input.bytes)});
  }
  for (const auto& [port, bytes] : device_results_) {
    after.push_back({results[port]->handle, own_results_[port]->handle, bytes});
  }
  copy_on_device(place_, before);
  graph_.replay();
  copy_on_device(place_, after);
  return true;
}

}  // namespace oarlock::jit
