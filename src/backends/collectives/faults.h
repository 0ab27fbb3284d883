// Ending a job that cannot go on, and saying which rank and collective are the cause.
#pragma once

#include <future>
#include <string_view>
#include <thread>

#include "backends/collectives/exchange.h"

namespace oarlock::distributed {

// What this rank prints if the launcher stops it because another has died.
void set_last_words(std::string_view activity);
void print_last_words_on_termination();

// These three need the transport's lock.
// Asks all ranks what they are doing, prints that, and ends the job. Only the wait at the program's
// end may go on, for as long as they all answer.
void handle_overdue(Exchange& exchange);
void answer_roll_calls();
[[noreturn]] void end_job(std::string_view report, int exit_status);

inline constexpr std::string_view kFarewell = "the wait at its program's end";

// Ends the process if it lives too long. It serves calls that block inside the transport.
class Alarm {
 public:
  Alarm(double seconds, std::string purpose);
  Alarm(const Alarm&) = delete;
  Alarm& operator=(const Alarm&) = delete;
  ~Alarm();

 private:
  std::promise<void> ended_;
  std::thread thread_;
};

}  // namespace oarlock::distributed
