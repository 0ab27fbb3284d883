// A profile in Chrome's trace event format.
#include <unistd.h>

#include <algorithm>
#include <map>

#include "debug/json.h"
#include "dispatch/timeline.h"
#include "io/atomic_file.h"
#include "oarlock/profiler.h"

namespace oarlock::profiler {
namespace {

using debug::json_string;

// Paddle's names and categories, in the order of Event::Kind.
struct Naming {
  const char* before;
  const char* after;
  const char* category;
};
constexpr std::array<Naming, static_cast<size_t>(Event::Kind::kMemory)> kNamings = {{
    {"", " dygraph", "Operator"},
    {"", " infer_meta", "OperatorInner"},
    {"", " kernel launch", "DygraphKernelLaunch"},
    {"", " node_creation", "OperatorInner"},
    {"", "", "Backward"},
    {"Global_", "", "Operator"},
    {"Local_", "", "OperatorInner"},
    {"", "", "Operator"},
    {"", " kernel launch", "StaticKernelLaunch"},
    {"", "", "Forward"},
    {"", "", "Optimization"},
    {"", "", "ProfileStep"},
    {"", "", "UserDefined"},
}};

// All but the times and bytes, which a loop repeats for every step.
std::string constant_part(const Event& event) {
  const Naming& naming = kNamings[static_cast<size_t>(event.kind)];
  std::string arguments;
  const auto add = [&](const char* name, std::string_view value) {
    if (!value.empty()) arguments += fmt::format(R"("{}":{},)", name, json_string(value));
  };
  const Origin& origin = origin_at(event.origin);
  add("layer", origin.layer);
  add("line", location_of(origin));
  add("gradient of", origin.gradient_of);
  const bool has_category = event.kind == Event::Kind::kUser && event.detail != nullptr;
  if (event.detail != nullptr && !has_category)
    add(event.kind == Event::Kind::kOp ? "inputs" : "ops", *event.detail);
  return fmt::format(R"("name":{},"cat":{},"ph":"X","args":{{{})",
                     json_string(naming.before + *event.name + naming.after),
                     json_string(has_category ? *event.detail : naming.category), arguments);
}

// Microseconds, exactly: rounding would let a span stick out of the one around it.
std::string microseconds(int64_t nanoseconds) {
  return fmt::format("{}.{:03}", nanoseconds / 1000, nanoseconds % 1000);
}

}  // namespace

void Profile::export_chrome_tracing(const std::string& path) const {
  std::vector<const Event*> events;
  events.reserve(timeline_->events.size());
  for (auto at = timeline_->events.rbegin(); at != timeline_->events.rend(); ++at)
    events.push_back(&*at);
  std::ranges::stable_sort(events, {}, &Event::start);

  AtomicFile file(path);
  const auto write = [&](const std::string& text) { file.write(text.data(), std::ssize(text)); };
  const int process = getpid();
  write(fmt::format(R"({{"displayTimeUnit":"ms","droppedEvents":{},"traceEvents":[)"
                    "\n"
                    R"({{"name":"process_name","ph":"M","pid":{},"args":{{"name":"oarlock"}}}})",
                    timeline_->dropped, process));
  std::map<std::tuple<Event::Kind, const void*, OriginId, const void*>, std::string> known;
  for (const Event* event : events) {
    write(fmt::format(",\n{{\"pid\":{},\"tid\":{},\"ts\":{},", process, event->thread,
                      microseconds(event->start - events[0]->start)));
    if (event->kind == Event::Kind::kMemory) {
      write(fmt::format(R"("name":"memory","ph":"C","args":{{"allocated bytes":{}}}}})",
                        event->bytes));
      continue;
    }
    std::string& part = known[{event->kind, event->name, event->origin, event->detail}];
    if (part.empty()) part = constant_part(*event);
    write(fmt::format(R"("dur":{},{}"bytes":{}}}}})", microseconds(event->end - event->start), part,
                      event->bytes));
  }
  write("\n]}\n");
  file.commit();
}

}  // namespace oarlock::profiler
