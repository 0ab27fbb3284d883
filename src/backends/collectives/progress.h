// A thread that moves exchanges on while the program computes, and ends the job if one is overdue.
#pragma once

#include <mutex>

#include "backends/collectives/exchange.h"

namespace oarlock::distributed {

// Guards the transport, and the exchanges. Its holder must not wait for the interpreter or a
// device's lock.
std::unique_lock<std::mutex> lock_transport();

void start_progress();
void stop_progress();

// It needs the lock. Returns exchanges that are done, for the caller to drop after it.
[[nodiscard]] std::vector<std::shared_ptr<Exchange>> watch(std::shared_ptr<Exchange> exchange);
// The caller is going to do something else than wait.
void advance_in_background();

bool poll(Exchange& exchange);
// Raises its error.
void wait_for(Exchange& exchange);
void wait_for_all_exchanges();

// What this rank is doing, as in "is in all_reduce #3 of group 0". It needs the lock.
std::string describe_activity();

}  // namespace oarlock::distributed
