// Collectives that a device's plug-in runs itself, on a stream.
#include "backends/collectives/progress.h"
#include "backends/plugin/device.h"
#include "dispatch/execute.h"

namespace oarlock::distributed {
namespace {

using plugin::PluginDevice;

// It is watched from before the plug-in is called, since that may wait for other ranks.
class DeviceExchange final : public Exchange {
 public:
  DeviceExchange(const Channel& channel, PluginDevice& device, std::string description)
      : Exchange(std::move(description), channel.seconds_allowed()), device_(device) {}
  DeviceExchange(const DeviceExchange&) = delete;
  DeviceExchange& operator=(const DeviceExchange&) = delete;

  ~DeviceExchange() override {
    if (event_ == nullptr || PluginDevice::is_forked_child()) return;
    const PluginDevice::Lock guard = device_.lock();
    device_.table.destroy_event(device_.native, event_);
  }

  // `enqueue` returns the event after its work.
  template <class Enqueue>
  void start(const Enqueue& enqueue) {
    try {
      event_ = enqueue();
    } catch (...) {
      is_done = true;
      throw;
    }
  }

  bool advance() override {
    if (event_ == nullptr) return false;
    int32_t has_happened = 0;
    device_.require(device_.table.query_event(device_.native, event_, 0, &has_happened),
                    "finish " + description);
    return has_happened != 0;
  }

 private:
  PluginDevice& device_;
  std::atomic<void*> event_ = nullptr;
};

Tensor agree_on_name(const Channel& channel, PluginDevice& device, const std::string& description) {
  const Shape shape = {OARLOCK_COMMUNICATOR_NAME_BYTES};
  const Tensor own = make_host_tensor(shape, kUInt8);
  Tensor name = make_host_tensor(shape, kUInt8);
  if (channel.rank == 0) {
    const PluginDevice::Lock guard = device.lock();
    device.require(device.table.name_communicator(device.native, host_data(own)),
                   "name a communicator (FLAGS_stage_collectives=1 needs none)");
  }
  run_on_host(
      {{.kind = Collective::kBroadcast, .communicator = channel.number, .dtype = OARLOCK_UINT8},
       shape},
      channel.rank == 0 ? own : Tensor(), name, description);
  return name;
}

Channel::OnDevice& communicator_on(PluginDevice& device, Channel& channel,
                                   const std::string& description) {
  Channel::OnDevice& own = channel.devices[device.place.id];
  if (own.context) return own;
  const Tensor name = agree_on_name(channel, device, description);
  device.require(device.table.create_communicator(device.native, host_data(name), channel.rank,
                                                  channel.size(), &own.native),
                 "make a communicator (FLAGS_stage_collectives=1 needs none)");
  own.context = device.take_context();
  return own;
}

}  // namespace

// A message would hold up its stream until it is matched, and with it all that follows.
bool device_runs(const CollectiveCall& call) {
  const PluginDevice* device = PluginDevice::find(call.where());
  return device != nullptr && device->table.run_collective != nullptr &&
         flags::stage_collectives == 0 && !call.is_between_two() && call.block_elements() > 0;
}

std::shared_ptr<Exchange> start_on_device(const CollectiveCall& call, const Tensor& input,
                                          const Tensor& result, std::string description) {
  Channel& channel = channel_of(call);
  PluginDevice& device = PluginDevice::at(call.where());
  const LongKernelScope unlocked;
  auto exchange = std::make_shared<DeviceExchange>(channel, device, std::move(description));
  std::vector<std::shared_ptr<Exchange>> done;
  if (channel.native != nullptr) {
    const auto lock = lock_transport();
    done = watch(exchange);
  }
  exchange->start([&] {
    const Channel::OnDevice& own = communicator_on(device, channel, exchange->description);
    const PluginDevice::Lock guard = device.lock();
    plugin::Context& context = call.uses_compute_stream != 0 ? device.context() : *own.context;
    OarlockCollective collective = for_plugin(call);
    const auto bind = [&](const Tensor& x, void*& memory, int64_t& offset) {
      if (!x.defined()) return;
      memory = device.use(host_data(x), context);
      offset = plugin::offset_of(host_data(x));
    };
    bind(input, collective.input, collective.input_offset);
    bind(result, collective.output, collective.output_offset);
    ++device.counts.vendor_launches;
    device.require(
        device.table.run_collective(device.native, context.stream, own.native, &collective),
        "run " + exchange->description);
    void* event = nullptr;
    device.require(device.table.record_event(device.native, context.stream, &event),
                   "record an event");
    return event;
  });
  return exchange;
}

void return_to_compute_stream(const Tensor& x) {
  if (!x.defined()) return;
  PluginDevice& device = PluginDevice::at(x.place());
  const PluginDevice::Lock guard = device.lock();
  device.use(host_data(x), device.context());
}

}  // namespace oarlock::distributed
