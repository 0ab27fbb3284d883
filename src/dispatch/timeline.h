// What the profiler records: spans of time, on any thread.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_set>

#include "graph/origin.h"

namespace oarlock {

struct Event {
  enum class Kind : uint8_t {
    kOp,  // Contains the next three kinds.
    kInference,
    kKernel,
    kNodeCreation,
    kPass,
    kNode,  // Contains its rule, and the accumulation of the rule's results.
    kRule,
    kStaticCall,
    kProgramKernel,
    kLayer,
    kOptimizerStep,
    kStep,
    kUser,
    kMemory,  // An instant: `bytes` are allocated.
  };

  Kind kind = Kind::kOp;
  OriginId origin = 0;
  int thread = 0;
  int64_t start = 0;  // In nanoseconds.
  int64_t end = 0;
  int64_t bytes = 0;  // Of the results that were allocated.
  const std::string* name = nullptr;
  const std::string* detail = nullptr;
};

struct Timeline {
  static constexpr size_t kMostEvents = 1 << 22;

  struct TextHash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  bool records_shapes = false;
  bool records_memory = false;
  std::deque<Event> events;
  std::unordered_set<std::string, TextHash, std::equal_to<>> texts;
  int64_t dropped = 0;  // The events that came once it was full.
};

// Makes all threads add to `timeline`, or with null to none. A span that is open then is lost.
void record_into(Timeline* timeline);
bool timeline_records_shapes();

// An event, from now until it is destroyed. It borrows its texts.
class Span {
 public:
  Span(Event::Kind kind, std::string_view name, OriginId origin = 0);
  Span(const Span&) = delete;
  Span& operator=(const Span&) = delete;
  ~Span();

  Event event;
  std::string_view name;
  std::string_view detail;

 private:
  uint64_t recording_;  // Which call of record_into() it began under; 0 for none.
};

}  // namespace oarlock
