// Where the time goes: by op, by backward node, by Layer and by line.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace oarlock {
struct Timeline;
}

namespace oarlock::profiler {

// In kReady the profiler warms up, and keeps nothing. After a step in kRecordAndReturn, what was
// recorded is handed over.
enum class State { kClosed, kReady, kRecord, kRecordAndReturn };
using Scheduler = std::function<State(int64_t step)>;

struct Cycle {
  int64_t closed = 0;
  int64_t ready = 0;
  int64_t record = 1;
  int64_t repeat = 0;  // Zero is for ever.
  int64_t skip_first = 0;
};
Scheduler make_scheduler(const Cycle& cycle);

enum class Table {
  kOverview,  // Steps, passes, optimizer steps and static calls.
  kOps,       // Outside backward passes.
  kNodes,
  kProgramKernels,
  kLayers,  // Each with its sublayers.
  kLines,
  kUserEvents,
  kMemory,
};
enum class SortKey { kTotal, kAverage, kMax, kMin };

// Times are in nanoseconds. A part that a table does not have is zero.
struct Row {
  std::string name;
  int64_t calls = 0;
  int64_t total = 0;
  int64_t max = 0;
  int64_t min = 0;
  int64_t bytes = 0;  // Allocated for results; in kMemory, the most that was in use.

  int64_t inference = 0;  // Of an op.
  int64_t kernel = 0;
  int64_t node_creation = 0;
  int64_t own = 0;  // Of a node: its rule, and then its hooks and passing its results on.
  int64_t accumulation = 0;
  int64_t forward = 0;  // Of a Layer or line.
  int64_t backward = 0;
};

struct SummaryOptions {
  SortKey sorted_by = SortKey::kTotal;
  bool op_detail = true;  // Splits the time of ops and nodes into their parts.
  bool thread_sep = false;
  std::string time_unit = "ms";    // "s", "ms", "us" or "ns"
  std::vector<Table> tables = {};  // None stands for all.
};

// What one window recorded.
class Profile {
 public:
  explicit Profile(std::shared_ptr<const Timeline> timeline) : timeline_(std::move(timeline)) {}

  std::vector<Row> rows(Table table, SortKey sorted_by = SortKey::kTotal) const;
  std::string summary(const SummaryOptions& options = {}) const;
  // Writes JSON that Perfetto and chrome://tracing open.
  void export_chrome_tracing(const std::string& path) const;

 private:
  std::shared_ptr<const Timeline> timeline_;
};

struct Options {
  Scheduler scheduler = {};  // Without one, all is recorded until stop().
  std::function<void(const Profile&)> on_trace_ready = {};
  bool record_shapes = false;
  bool profile_memory = false;
  bool with_native_lines = false;  // Finds the C++ line of each op, which takes microseconds.
};

// It records all threads, and only one may be started at a time.
class Profiler {
 public:
  explicit Profiler(Options options = {});
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;
  // Drops what it was recording.
  ~Profiler();

  void start();
  // Ends a step and begins the next.
  void step();
  void stop();

  int64_t step_number() const;
  State state() const;
  // The latest window that has ended.
  const Profile& profile() const;

 private:
  struct Session;
  std::unique_ptr<Session> session_;
};

// A named span of the user's own, until end() or its destruction.
class RecordEvent {
 public:
  explicit RecordEvent(std::string name, std::string category = "UserDefined");
  RecordEvent(const RecordEvent&) = delete;
  RecordEvent& operator=(const RecordEvent&) = delete;
  ~RecordEvent();

  void end();

 private:
  struct Open;
  std::unique_ptr<Open> open_;
};

}  // namespace oarlock::profiler
