#include "backends/collectives/faults.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "backends/collectives/progress.h"
#include "backends/collectives/transport.h"
#include "core/launcher.h"

namespace oarlock::distributed {
namespace {

using namespace std::chrono_literals;
using Note = std::array<char, OARLOCK_NOTE_BYTES>;

constexpr std::string_view kQuestion = "?";
constexpr const char* kSilence = "no answer; stopped, dead or out of reach";

// The signal handler reads it with no lock. Its last byte stays zero.
std::array<char, 512> last_words;
pid_t speaker = 0;

void print_last_words(int signal) {
  if (getpid() == speaker) {
    std::ignore = write(STDERR_FILENO, last_words.data(), std::strlen(last_words.data()));
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

// A job whose transport is broken must still be able to end, so failures are ignored.
void send_note(int rank, std::string_view text) {
  Note note = {};
  text.copy(note.data(), note.size() - 1);
  transport().send_note(rank, note.data());
}

// Answers questions, and puts answers in `answers`.
void read_notes(std::map<int, std::string>& answers) {
  Note note;
  for (int32_t rank = 0; transport().receive_note(&rank, note.data()) == OARLOCK_OK && rank >= 0;) {
    if (note.data() == kQuestion) {
      send_note(rank, describe_activity());
    } else {
      answers[rank] = note.data();
    }
  }
}

// The other ranks, by what they are doing.
std::map<std::string, std::vector<int>> call_the_roll() {
  const Communicator& job = communicator_at(0);
  for (const int rank : job.ranks) {
    if (rank != job.rank) send_note(rank, kQuestion);
  }
  std::map<int, std::string> answers;
  for (const Clock::time_point end = Clock::now() + 3s;
       std::ssize(answers) < job.size() - 1 && Clock::now() < end;) {
    std::this_thread::sleep_for(1ms);
    read_notes(answers);
  }
  std::map<std::string, std::vector<int>> ranks;
  for (const int rank : job.ranks) {
    if (rank != job.rank) ranks[answers.contains(rank) ? answers[rank] : kSilence].push_back(rank);
  }
  return ranks;
}

}  // namespace

void set_last_words(std::string_view activity) {
  const auto end = fmt::format_to_n(last_words.begin(), last_words.size() - 1,
                                    "oarlock: rank {} was told to stop. It {}\n",
                                    communicator_at(0).rank, activity);
  *end.out = '\0';
}

void print_last_words_on_termination() {
  speaker = getpid();
  set_last_words(describe_activity());
  struct sigaction current = {};
  sigaction(SIGTERM, nullptr, &current);
  if (current.sa_handler == SIG_DFL) std::signal(SIGTERM, print_last_words);
}

void answer_roll_calls() {
  std::map<int, std::string> late_answers;
  read_notes(late_answers);
}

void handle_overdue(Exchange& exchange) {
  const std::map<std::string, std::vector<int>> roll = call_the_roll();
  if (exchange.description == kFarewell && !roll.contains(kSilence)) {
    exchange.began = Clock::now();
    return;
  }
  std::string report = fmt::format("has waited {} s in {}", exchange.timeout, exchange.description);
  for (const auto& [activity, ranks] : roll) {
    report += fmt::format("\n  rank {}: {}", fmt::join(ranks, ", "), activity);
  }
  end_job(report + "\n  FLAGS_collective_timeout, or the group's timeout, sets the limit.", 1);
}

void end_job(std::string_view report, int exit_status) {
  fmt::print(stderr, "oarlock: rank {} ends the job. It {}\n", communicator_at(0).rank, report);
  speaker = 0;
  const Alarm alarm(10, "end the job");
  transport().abort(exit_status);
  _exit(exit_status);
}

Alarm::Alarm(double seconds, std::string purpose) {
  if (seconds <= 0) return;
  thread_ = std::thread([seconds, purpose = std::move(purpose), rank = launched_as().rank,
                         ended = ended_.get_future()] {
    if (ended.wait_for(std::chrono::duration<double>(seconds)) == std::future_status::ready) return;
    fmt::print(stderr, "oarlock: rank {} gives up. It has waited {} s for the others to {}\n", rank,
               seconds, purpose);
    _exit(1);
  });
}

Alarm::~Alarm() {
  ended_.set_value();
  if (thread_.joinable()) thread_.join();
}

}  // namespace oarlock::distributed
