#include "dispatch/timeline.h"

#include <pthread.h>
#include <unistd.h>

#include <chrono>

#include "core/locks.h"
#include "oarlock/runtime.h"

namespace oarlock {
namespace {

// mutex_of(&current) guards these, and the timeline.
Timeline* current = nullptr;
uint64_t recordings = 0;

// For spans to read without the lock.
std::atomic<uint64_t> current_recording = 0;
std::atomic<bool> records_shapes = false;
std::atomic<bool> records_memory = false;

constinit thread_local int thread_number = 0;

// A forked child stops recording, since nobody would read its copy of the timeline.
[[gnu::constructor]] void guard_forks() {
  pthread_atfork(nullptr, nullptr, [] {
    current_recording = 0;
    thread_number = 0;
  });
}

int64_t now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

const std::string* intern(Timeline& timeline, std::string_view text) {
  const auto found = timeline.texts.find(text);
  return &*(found != timeline.texts.end() ? found : timeline.texts.emplace(text).first);
}

bool allocates(Event::Kind kind) {
  return kind == Event::Kind::kOp || kind == Event::Kind::kNode ||
         kind == Event::Kind::kProgramKernel;
}

}  // namespace

void record_into(Timeline* timeline) {
  const std::lock_guard lock(mutex_of(&current));
  current = timeline;
  records_shapes = timeline != nullptr && timeline->records_shapes;
  records_memory = timeline != nullptr && timeline->records_memory;
  current_recording = timeline != nullptr ? ++recordings : 0;
}

bool timeline_records_shapes() { return records_shapes; }

Span::Span(Event::Kind kind, std::string_view name, OriginId origin)
    : event{.kind = kind, .origin = origin}, name(name), recording_(current_recording) {
  if (recording_ == 0) return;
  if (thread_number == 0) thread_number = gettid();
  event.thread = thread_number;
  event.start = now();
}

Span::~Span() {
  if (recording_ == 0) return;
  event.end = now();
  const bool notes_memory = records_memory && allocates(event.kind);
  const int64_t allocated = notes_memory ? memory_stats().allocated_bytes : 0;
  const std::lock_guard lock(mutex_of(&current));
  if (current_recording != recording_) return;
  Timeline& timeline = *current;
  if (timeline.events.size() >= Timeline::kMostEvents) {
    ++timeline.dropped;
    return;
  }
  try {
    event.name = intern(timeline, name);
    if (!detail.empty()) event.detail = intern(timeline, detail);
    timeline.events.push_back(event);
    if (!notes_memory) return;
    timeline.events.push_back(
        {Event::Kind::kMemory, 0, event.thread, event.end, event.end, allocated, event.name});
  } catch (const std::bad_alloc&) {
    ++timeline.dropped;
  }
}

}  // namespace oarlock
