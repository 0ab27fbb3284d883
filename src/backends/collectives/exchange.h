// A communicator's state, and the work that is under way on it.
#pragma once

#include <chrono>
#include <exception>
#include <map>
#include <memory>

#include "core/flags.h"
#include "dispatch/collective.h"
#include "oarlock/plugin.h"

namespace oarlock::plugin {
struct Context;
}

namespace oarlock::distributed {

using Clock = std::chrono::steady_clock;

class Exchange {
 public:
  // `timeout` is in seconds; 0 stands for none.
  Exchange(std::string description, double timeout)
      : description(std::move(description)), timeout(timeout) {}
  virtual ~Exchange() = default;

  // Whether it is done. It runs under the transport's lock, on any thread, and must not wait.
  virtual bool advance() = 0;

  const std::string description;  // As in "all_reduce #3 of group 0 (...)".
  const double timeout;
  Clock::time_point began = Clock::now();
  std::atomic<bool> is_done = false;
  std::exception_ptr error;
  Tensors buffers;  // They must outlive work that nobody waits for.
};

// A collective that has been started.
struct Started {
  std::shared_ptr<Exchange> exchange;  // Null if the transport has nothing to do.
  Tensor input;
  Tensor result;
};

struct Channel : Communicator {
  struct OnDevice {
    void* native = nullptr;
    std::shared_ptr<plugin::Context> context;
  };

  double seconds_allowed() const {
    return timeout.value_or(static_cast<double>(flags::collective_timeout));
  }

  void* native = nullptr;  // The transport's. Null for a lone rank.
  int64_t collective_count = 0;
  std::map<uint8_t, OnDevice> devices;  // By place.
  // By ticket. A static function that is replayed may use one that its caller holds.
  std::map<int64_t, std::vector<Started>> tickets;
};

inline Channel& channel_of(const CollectiveCall& call) {
  return static_cast<Channel&>(communicator_at(call.communicator));
}

// The call as a plug-in sees it, with no memory yet.
OarlockCollective for_plugin(const CollectiveCall& call);

// on_host.cc. Tensors are contiguous, and undefined where this rank has none.
std::shared_ptr<Exchange> start_on_host(const CollectiveCall& call, const Tensor& input,
                                        const Tensor& result, std::string description);
// The same for the backend's own needs, to the end.
void run_on_host(const CollectiveCall& call, const Tensor& input, const Tensor& result,
                 std::string description);
// Raises on all ranks unless they give the same text.
void compare_calls(const Channel& channel, std::string_view text, std::string description);

// on_device.cc
bool device_runs(const CollectiveCall& call);
std::shared_ptr<Exchange> start_on_device(const CollectiveCall& call, const Tensor& input,
                                          const Tensor& result, std::string description);
// Makes this thread's stream wait for the last use of `x`.
void return_to_compute_stream(const Tensor& x);

}  // namespace oarlock::distributed
