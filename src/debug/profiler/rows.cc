// Adds up a timeline's events.
#include "debug/profiler/rows.h"

#include <algorithm>
#include <map>

namespace oarlock::profiler {
namespace {

using Kind = Event::Kind;

int64_t duration(const Event& event) { return event.end - event.start; }

// These take the time that Layers and lines are charged with.
bool is_work(Kind kind) {
  return kind == Kind::kOp || kind == Kind::kNode || kind == Kind::kProgramKernel;
}

// A piece of work, with what the events inside it came to.
struct Work {
  const Event* event;
  bool is_in_node = false;
  int64_t nested = 0;  // The time of other work.
  int64_t nested_bytes = 0;
  Row parts;
};

bool is_part(Kind kind) {
  return kind == Kind::kInference || kind == Kind::kKernel || kind == Kind::kNodeCreation ||
         kind == Kind::kRule;
}

void add_part(Row& parts, const Event& event) {
  (event.kind == Kind::kInference ? parts.inference
   : event.kind == Kind::kKernel  ? parts.kernel
   : event.kind == Kind::kRule    ? parts.own
                                  : parts.node_creation) += duration(event);
}

// Events are listed as they end, so from the last on, each comes before those inside it.
template <class Visit>
void for_each_work(const Timeline& timeline, std::optional<int> thread, const Visit& visit) {
  std::map<int, std::vector<Work>> open_by_thread;
  const auto close_last = [&](std::vector<Work>& open) {
    const Work& work = open.back();
    visit(work);
    if (open.size() > 1)
      open[open.size() - 2].nested_bytes += work.event->bytes + work.nested_bytes;
    open.pop_back();
  };
  for (auto at = timeline.events.rbegin(); at != timeline.events.rend(); ++at) {
    const Event& event = *at;
    if (!(is_work(event.kind) || is_part(event.kind)) ||
        event.thread != thread.value_or(event.thread))
      continue;
    std::vector<Work>& open = open_by_thread[event.thread];
    while (!open.empty() && event.start < open.back().event->start) close_last(open);
    Work* outer = open.empty() ? nullptr : &open.back();
    if (is_part(event.kind)) {
      if (outer != nullptr) add_part(outer->parts, event);
      continue;
    }
    if (outer != nullptr) outer->nested += duration(event);
    const bool is_in_node =
        outer != nullptr && (outer->is_in_node || outer->event->kind == Kind::kNode);
    open.push_back({&event, is_in_node});
  }
  for (auto& [number, open] : open_by_thread) {
    while (!open.empty()) close_last(open);
  }
}

using Rows = std::map<std::string, Row, std::less<>>;

Row& row_named(Rows& rows, std::string_view name) {
  const auto found = rows.find(name);
  return found != rows.end() ? found->second : rows[std::string(name)];
}

void add_call(Row& row, int64_t time, int64_t bytes) {
  row.min = row.calls == 0 ? time : std::min(row.min, time);
  row.max = std::max(row.max, time);
  ++row.calls;
  row.total += time;
  row.bytes += bytes;
}

void merge(Row& row, const Row& more) {
  row.min = row.calls == 0 ? more.min : std::min(row.min, more.min);
  row.max = std::max(row.max, more.max);
  for (int64_t Row::*member :
       {&Row::calls, &Row::total, &Row::bytes, &Row::forward, &Row::backward}) {
    row.*member += more.*member;
  }
}

Rows by_work(const Timeline& timeline, Kind kind, std::optional<int> thread) {
  Rows rows;
  for_each_work(timeline, thread, [&](const Work& work) {
    const Event& event = *work.event;
    if (event.kind != kind || (kind == Kind::kOp && work.is_in_node)) return;
    Row& row = row_named(rows, *event.name);
    add_call(row, duration(event), event.bytes + work.nested_bytes);
    row.inference += work.parts.inference;
    row.kernel += kind == Kind::kProgramKernel ? duration(event) : work.parts.kernel;
    row.node_creation += work.parts.node_creation;
    row.own += work.parts.own;
    if (kind == Kind::kNode) row.accumulation += duration(event) - work.parts.own;
  });
  return rows;
}

// Each piece of work is charged with the time that no other inside it took.
Rows by_origin(const Timeline& timeline, Table table, std::optional<int> thread) {
  std::map<OriginId, Row> totals;
  std::map<OriginId, bool> are_gradients;
  for_each_work(timeline, thread, [&](const Work& work) {
    const Event& event = *work.event;
    const auto [gradient, is_new] = are_gradients.try_emplace(event.origin);
    if (is_new) gradient->second = !origin_at(event.origin).gradient_of.empty();
    const bool is_backward = event.kind == Kind::kNode || work.is_in_node || gradient->second;
    const int64_t time = duration(event) - work.nested;
    Row& row = totals[event.origin];
    add_call(row, time, event.bytes);
    (is_backward ? row.backward : row.forward) += time;
  });
  Rows rows;
  for (const auto& [id, total] : totals) {
    const Origin& origin = origin_at(id);
    if (table == Table::kLines) {
      if (!origin.stack.empty()) merge(row_named(rows, location_of(origin)), total);
    } else if (origin.layer.empty()) {
      merge(row_named(rows, "(outside any Layer)"), total);
    } else {
      for (size_t end = 0; end != std::string_view::npos;) {
        end = origin.layer.find('.', end + 1);
        merge(row_named(rows, origin.layer.substr(0, end)), total);
      }
    }
  }
  return rows;
}

Rows by_name(const Timeline& timeline, std::initializer_list<Kind> kinds,
             std::optional<int> thread) {
  Rows rows;
  for (const Event& event : timeline.events) {
    if (std::ranges::find(kinds, event.kind) == kinds.end() ||
        event.thread != thread.value_or(event.thread))
      continue;
    Row& row =
        row_named(rows, event.kind == Kind::kStep ? std::string_view("ProfileStep") : *event.name);
    add_call(row, duration(event), 0);
    row.bytes = std::max(row.bytes, event.bytes);
  }
  return rows;
}

// A container, or a Layer of a skipped static function, has time but no calls.
Rows by_layer(const Timeline& timeline, std::optional<int> thread) {
  Rows rows = by_origin(timeline, Table::kLayers, thread);
  for (auto& [name, row] : rows) row.calls = row.max = row.min = 0;
  for (const auto& [name, called] : by_name(timeline, {Kind::kLayer}, thread)) {
    Row& row = rows[name];
    row.calls = called.calls;
    row.max = called.max;
    row.min = called.min;
  }
  return rows;
}

Rows unsorted(const Timeline& timeline, Table table, std::optional<int> thread) {
  switch (table) {
    case Table::kOverview:
      return by_name(timeline, {Kind::kStep, Kind::kPass, Kind::kOptimizerStep, Kind::kStaticCall},
                     thread);
    case Table::kOps:
      return by_work(timeline, Kind::kOp, thread);
    case Table::kNodes:
      return by_work(timeline, Kind::kNode, thread);
    case Table::kProgramKernels:
      return by_work(timeline, Kind::kProgramKernel, thread);
    case Table::kUserEvents:
      return by_name(timeline, {Kind::kUser}, thread);
    case Table::kMemory:
      return by_name(timeline, {Kind::kMemory}, thread);
    case Table::kLines:
      return by_origin(timeline, table, thread);
    default:
      return by_layer(timeline, thread);
  }
}

}  // namespace

std::vector<Row> rows_of(const Timeline& timeline, Table table, SortKey sorted_by,
                         std::optional<int> thread) {
  std::vector<Row> rows;
  for (auto& [name, row] : unsorted(timeline, table, thread)) {
    row.name = name;
    rows.push_back(std::move(row));
  }
  // As in Paddle, the least minimum comes first.
  std::ranges::stable_sort(rows, {}, [&](const Row& row) {
    if (table == Table::kMemory) return -row.bytes;
    if (sorted_by == SortKey::kMin) return row.min;
    return -(sorted_by == SortKey::kMax       ? row.max
             : sorted_by == SortKey::kAverage ? row.total / std::max<int64_t>(row.calls, 1)
                                              : row.total);
  });
  return rows;
}

std::vector<Row> Profile::rows(Table table, SortKey sorted_by) const {
  return rows_of(*timeline_, table, sorted_by, std::nullopt);
}

}  // namespace oarlock::profiler
