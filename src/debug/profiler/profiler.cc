// When the profiler records.
#include "oarlock/profiler.h"

#include <pthread.h>

#include <optional>

#include "core/tools.h"
#include "dispatch/timeline.h"

namespace oarlock::profiler {
namespace {

std::atomic<bool> is_any_started = false;

[[gnu::constructor]] void guard_forks() {
  pthread_atfork(nullptr, nullptr, [] { is_any_started = false; });
}

bool records(State state) { return state >= State::kRecord; }

}  // namespace

Scheduler make_scheduler(const Cycle& cycle) {
  check(
      std::min({cycle.closed, cycle.ready, cycle.record - 1, cycle.repeat, cycle.skip_first}) >= 0,
      "make_scheduler", "record must be positive, and no other count negative");
  int64_t period = 0;
  check(!__builtin_add_overflow(cycle.closed, cycle.ready, &period) &&
            !__builtin_add_overflow(period, cycle.record, &period),
        "make_scheduler", "the cycle is too long");
  return [cycle, period](int64_t step) {
    if (step < cycle.skip_first) return State::kClosed;
    step -= cycle.skip_first;
    const int64_t phase = step % period;
    if ((cycle.repeat > 0 && step / period >= cycle.repeat) || phase < cycle.closed)
      return State::kClosed;
    if (phase < cycle.closed + cycle.ready) return State::kReady;
    return phase + 1 < period ? State::kRecord : State::kRecordAndReturn;
  };
}

struct Profiler::Session {
  State scheduled(int64_t number) const {
    return options.scheduler ? options.scheduler(number) : State::kRecord;
  }

  void begin_step(State next) {
    state = next;
    if (state == State::kClosed) {
      use.reset();
    } else if (!use) {
      use.emplace(kProfiler);
    }
    if (!records(state)) return;
    if (!timeline) {
      timeline =
          std::make_shared<Timeline>(Timeline{options.record_shapes, options.profile_memory});
      record_into(timeline.get());
    }
    step_name = fmt::format("ProfileStep#{}", step);
    step_span.emplace(Event::Kind::kStep, step_name);
  }

  // Returns whether a window ended with it.
  bool end_step(State next) {
    step_span.reset();
    if (!timeline || (state == State::kRecord && records(next))) return false;
    record_into(nullptr);
    profile.emplace(std::exchange(timeline, nullptr));
    return true;
  }

  // The callback's time and ops belong to no window.
  void hand_over() const {
    if (options.on_trace_ready && profile) options.on_trace_ready(*profile);
  }

  bool close() {
    const bool has_ended = end_step(State::kClosed);
    begin_step(State::kClosed);
    is_started = false;
    is_any_started = false;
    return has_ended;
  }

  Options options;
  bool is_started = false;
  int64_t step = 0;
  State state = State::kClosed;
  std::optional<ToolUse> use;
  std::shared_ptr<Timeline> timeline;
  std::string step_name;
  std::optional<Span> step_span;
  std::optional<Profile> profile;
};

Profiler::Profiler(Options options) : session_(new Session{std::move(options)}) {}

Profiler::~Profiler() {
  if (session_->is_started) session_->close();
}

void Profiler::start() {
  Session& session = *session_;
  const State first = session.scheduled(session.step);
  if (is_any_started.exchange(true)) {
    fail(ErrorKind::kPreconditionNotMet, "Profiler",
         "a profiler is started already; stop it first");
  }
  session.is_started = true;
  set_profiler_reads_native_stacks(session.options.with_native_lines);
  session.begin_step(first);
}

void Profiler::step() {
  Session& session = *session_;
  const State next = session.scheduled(session.step + 1);
  if (!session.is_started)
    fail(ErrorKind::kPreconditionNotMet, "Profiler", "step() comes after start()");
  const bool has_ended = session.end_step(next);
  ++session.step;
  const auto go_on = [&] {
    if (session.is_started) session.begin_step(next);  // The callback may have stopped it.
  };
  try {
    if (has_ended) session.hand_over();
  } catch (...) {
    go_on();
    throw;
  }
  go_on();
}

void Profiler::stop() {
  if (session_->is_started && session_->close()) session_->hand_over();
}

int64_t Profiler::step_number() const { return session_->step; }

State Profiler::state() const { return session_->state; }

const Profile& Profiler::profile() const {
  const std::optional<Profile>& profile = session_->profile;
  if (!profile) {
    fail(ErrorKind::kPreconditionNotMet, "Profiler",
         "nothing is recorded yet: a window ends at stop(), or where the scheduler says");
  }
  return *profile;
}

struct RecordEvent::Open {
  Open(std::string name, std::string category)
      : name(std::move(name)), category(std::move(category)) {
    span.detail = this->category;
  }

  std::string name;
  std::string category;
  Span span{Event::Kind::kUser, name};
};

RecordEvent::RecordEvent(std::string name, std::string category)
    : open_(is_on(kProfiler) ? std::make_unique<Open>(std::move(name), std::move(category))
                             : nullptr) {}

RecordEvent::~RecordEvent() = default;

void RecordEvent::end() { open_.reset(); }

}  // namespace oarlock::profiler
