// The kernels of the collective ops. They choose between the device's communicator and the host's.
#include "backends/collectives/progress.h"
#include "core/device.h"
#include "core/upcalls.h"
#include "dispatch/execute.h"
#include "op/kernel.h"

namespace oarlock::distributed {
namespace {

static_assert(static_cast<int>(Collective::kBarrier) == OARLOCK_BARRIER &&
              static_cast<int>(Reduction::kProduct) == OARLOCK_PRODUCT);

std::string_view short_name(const CollectiveCall& call) {
  const std::string_view op = form_of(call.kind).op;
  return op.substr(op.find('.') + 1);
}

// All in which the ranks must agree.
std::string describe_arguments(const CollectiveCall& call, const Channel& channel) {
  if (call.kind == Collective::kBarrier) return {};
  constexpr std::array kReductions = {"sum", "max", "min", "product"};
  const CollectiveForm& form = form_of(call.kind);
  std::string text = fmt::format(" ({} {}", call.element_type(), call.block);
  if (form.reduces) text += fmt::format(", {}", kReductions[static_cast<size_t>(call.reduction)]);
  if (form.has_peer) {
    const bool is_target = call.kind == Collective::kReduce || call.kind == Collective::kSend;
    text += fmt::format(", {} rank {}", is_target ? "to" : "from", channel.ranks[call.peer]);
  }
  return text + (device_runs(call) ? ", on a device)" : ")");
}

// Counts the call, and checks it under the flag. Returns its description.
std::string announce(const CollectiveCall& call, Channel& channel) {
  const std::string_view name = short_name(call);
  const std::string arguments = describe_arguments(call, channel);
  if (call.is_between_two()) return fmt::format("{} of {}{}", name, channel.name, arguments);
  std::string description =
      fmt::format("{} #{} of {}{}", name, ++channel.collective_count, channel.name, arguments);
  if (flags::check_collectives != 0 && channel.may_be_checked) {
    compare_calls(channel, fmt::format("{}{}", name, arguments), description);
  }
  return description;
}

void finish(const Started& started, const OpCall& call) {
  const Tensor& own = started.result.defined() ? started.result : started.input;
  if (own.defined() && !own.place().is_cpu()) {
    // The device's cache keeps memory by the stream that used it last.
    return_to_compute_stream(started.input);
    return_to_compute_stream(started.result);
  } else if (started.exchange) {
    wait_for(*started.exchange);
    started.exchange->buffers.clear();
  }
  if (!call.outputs.empty() && !call.out().is_same(started.result)) {
    copy_into(call.out(), started.result);
  }
}

void run_collective(const OpCall& op_call) {
  refuse_in_capture({}, "a graph cannot capture communication between ranks");
  const CollectiveCall call = CollectiveCall::read(op_call.attrs);
  Channel& channel = channel_of(call);
  std::string description = announce(call, channel);
  const bool waits = call.ticket == CollectiveAttrs::kNoTicket;
  const Place place = device_runs(call) ? call.where() : Place{};

  // Work that outlasts this call has memory of its own, since compiled code reuses operands.
  Started started;
  if (op_call.inputs.size() > 0) {
    const Tensor& x = op_call.in(0);
    started.input = x.place() != place ? transfer(x, place)
                    : waits            ? x
                                       : contiguous_copy(x, x.dtype());
  }
  if (const std::optional<Shape> shape = call.result_shape()) {
    if (waits && place == op_call.place) {
      started.result = op_call.out();
    } else {
      started.result = make_meta(*shape, call.element_type());
      allocate(started.result, place);
    }
  }
  started.exchange = (place.is_cpu() ? start_on_host : start_on_device)(
      call, started.input, started.result, std::move(description));
  if (waits) return finish(started, op_call);
  if (started.exchange && place.is_cpu()) {
    started.exchange->buffers = {started.input, started.result};
    advance_in_background();
  }
  channel.tickets[call.ticket].push_back(std::move(started));
}

std::vector<Started>& started_with(const CollectiveCall& call) {
  std::vector<Started>& started = channel_of(call).tickets[call.ticket];
  if (started.empty()) {
    fail(ErrorKind::kPreconditionNotMet, {}, "this task's {} failed, or never began",
         short_name(call));
  }
  return started;
}

Started take_started(const OpCall& op_call) {
  std::vector<Started>& all = started_with(CollectiveCall::read(op_call.attrs));
  Started latest = std::move(all.back());
  all.pop_back();
  return latest;
}

[[gnu::constructor]] void register_collectives() {
  for (const CollectiveForm& form : kCollectiveForms) {
    register_kernel({form.op, kAllDTypes, run_collective});
  }
  register_kernel({kWaitOp, kAllDTypes, [](const OpCall& call) {
                     refuse_in_capture({}, "a graph cannot capture communication between ranks");
                     finish(take_started(call), call);
                   }});
  register_kernel({kAbandonOp, kAllDTypes, [](const OpCall& call) { take_started(call); }});
}

}  // namespace

OarlockCollective for_plugin(const CollectiveCall& call) {
  // A sum of complex numbers is one of their parts.
  const bool has_parts = form_of(call.kind).reduces && is_complex(call.element_type());
  const DType dtype = !has_parts                          ? call.element_type()
                      : call.element_type() == kComplex64 ? kFloat32
                                                          : kFloat64;
  return {.size = sizeof(OarlockCollective),
          .kind = static_cast<int32_t>(call.kind),
          .reduction = static_cast<int32_t>(call.reduction),
          .peer = static_cast<int32_t>(call.peer),
          .dtype = static_cast<int32_t>(dtype),
          .item_bytes = item_size(dtype),
          .count = call.block_elements() * (has_parts ? 2 : 1)};
}

bool has_finished(const CollectiveCall& call) {
  Exchange* exchange = started_with(call).back().exchange.get();
  return exchange == nullptr || channel_of(call).native == nullptr || poll(*exchange);
}

}  // namespace oarlock::distributed
