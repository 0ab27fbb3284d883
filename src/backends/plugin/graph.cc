#include "backends/plugin/device.h"
#include "core/upcalls.h"

namespace oarlock {
namespace {

using plugin::Capture;
using plugin::PluginDevice;

// It shares the capture, which another thread may reset meanwhile.
thread_local std::shared_ptr<Capture> thread_capture;
std::atomic<int> open_captures = 0;

void require_state(bool condition, std::string_view op, std::string_view otherwise) {
  if (!condition) fail(ErrorKind::kPreconditionNotMet, op, "{}", otherwise);
}

OarlockStatus finish_recording(Capture& capture) {
  PluginDevice& device = *capture.device;
  const OarlockStatus status =
      device.table.end_capture(device.native, capture.context->stream, &capture.graph);
  if (status != OARLOCK_OK) capture.graph = nullptr;
  capture.context = {};
  capture.spare = {};
  for (const int number : capture.pinned) device.blocks[number].born_in = nullptr;
  --open_captures;
  return status;
}

}  // namespace

Capture* plugin::current_capture() {
  if (open_captures.load(std::memory_order_relaxed) == 0) return nullptr;
  return thread_capture && thread_capture->context ? thread_capture.get() : nullptr;
}

bool is_capturing() { return plugin::current_capture() != nullptr; }

void refuse_in_capture(std::string_view op, std::string_view reason) {
  if (is_capturing()) {
    fail(ErrorKind::kPreconditionNotMet, op, "this cannot be captured in a graph: {}", reason);
  }
}

void refresh_in_replays(const Tensor& numbers, std::function<Tensor()> remake) {
  Capture& capture = *plugin::current_capture();
  PluginDevice& device = *capture.device;
  const Tensor mirror = make_meta(numbers.shape(), numbers.dtype());
  allocate_later(mirror, device.place);
  const PluginDevice::Lock guard = device.lock();
  Storage& storage = *mirror.impl().storage;
  storage.handle = device.allocate_outside_capture(storage.bytes);
  device.upload_at_once(storage.handle, host_data(numbers), storage.bytes);
  capture.numbers.push_back({numbers, mirror, std::move(remake)});
}

void note_write_in_capture(const Tensor& x) {
  Capture& capture = *plugin::current_capture();
  PluginDevice& device = *capture.device;
  const Ref<Storage>& storage = x.impl().storage;
  if (x.place() != device.place || storage->handle == nullptr) return;
  const PluginDevice::Lock guard = device.lock();
  // Holding what the capture made would keep it from reusing that.
  if (device.blocks[plugin::block_of(storage->handle)].born_in != &capture)
    capture.written.push_back(storage);
}

DeviceGraph::DeviceGraph(Place place) : place_(place) {
  if (!PluginDevice::at(place).can_capture()) {
    fail(ErrorKind::kUnimplemented, {}, "{} cannot capture graphs", place.name());
  }
}

DeviceGraph::~DeviceGraph() { reset(); }

void DeviceGraph::begin_capture() {
  require_state(!capture_, "capture_begin", "this graph has been captured; reset it first");
  require_state(!is_capturing(), "capture_begin", "this thread is capturing another graph");
  PluginDevice& device = PluginDevice::at(place_);
  auto capture = std::make_shared<Capture>();
  capture->device = &device;
  capture->context = device.take_context(/*only_records=*/true);
  const PluginDevice::Lock guard = device.lock();
  device.require(device.table.begin_capture(device.native, capture->context->stream),
                 "begin a capture");
  ++open_captures;
  thread_capture = capture_ = std::move(capture);
}

void DeviceGraph::end_capture() {
  require_state(capture_ && capture_.get() == plugin::current_capture(), "capture_end",
                "this thread is not capturing this graph");
  PluginDevice& device = *capture_->device;
  const PluginDevice::Lock guard = device.lock();
  device.require(finish_recording(*capture_), "end a capture");
  thread_capture = {};
  ++device.counts.captures;
}

void DeviceGraph::replay() const {
  refuse_in_capture("replay", "graphs do not nest");
  require_state(capture_ && capture_->graph != nullptr, "replay", "no graph has been captured");
  PluginDevice& device = *capture_->device;
  for (const Capture::Numbers& numbers : capture_->numbers) {
    transfer_into(numbers.mirror, numbers.remake());
  }
  for (const Ref<Storage>& storage : capture_->written) ++storage->version;
  const PluginDevice::Lock guard = device.lock();
  plugin::Context& context = device.context();
  for (const int number : capture_->pinned) device.use(plugin::handle_of(number), context);
  context.may_have_raised |= capture_->may_raise;
  ++device.counts.replays;
  device.require(device.table.replay(device.native, context.stream, capture_->graph),
                 "replay a graph");
}

void DeviceGraph::reset() {
  const std::shared_ptr<Capture> capture = std::move(capture_);
  if (!capture || PluginDevice::is_forked_child()) return;
  PluginDevice& device = *capture->device;
  const PluginDevice::Lock guard = device.lock();
  if (capture->context) finish_recording(*capture);
  if (capture->graph != nullptr) device.table.destroy_graph(device.native, capture->graph);
  for (const int number : capture->pinned) device.blocks.unpin(number);
  capture->numbers.clear();
  capture->written.clear();
}

std::string DeviceGraph::to_dot() const {
  require_state(capture_ && capture_->graph != nullptr, "print", "no graph has been captured");
  std::string text = "digraph {\n  node [shape=box];\n";
  for (int i = 0; const char* name : capture_->kernel_names) {
    text += fmt::format("  {} [label=\"{}\"];\n", i, name);
    if (i > 0) text += fmt::format("  {} -> {};\n", i - 1, i);
    ++i;
  }
  return text + "}\n";
}

}  // namespace oarlock
