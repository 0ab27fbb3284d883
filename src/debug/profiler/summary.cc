// A profile as tables of text.
#include <algorithm>
#include <map>
#include <set>

#include "debug/json.h"
#include "debug/profiler/rows.h"

namespace oarlock::profiler {
namespace {

constexpr size_t kMostLines = 20;

struct Column {
  const char* title;
  int64_t Row::*time;
};

struct Layout {
  Table table;
  const char* title;
  const char* calls;
  std::vector<Column> columns;
  bool are_parts = false;  // The columns are what op_detail adds.
};

std::vector<Layout> layouts() {
  const std::vector<Column> spread = {{"max", &Row::max}, {"min", &Row::min}};
  const std::vector<Column> directions = {{"forward", &Row::forward}, {"backward", &Row::backward}};
  return {
      {Table::kOverview, "Overview", "calls", spread},
      {Table::kOps,
       "Op",
       "calls",
       {{"inference", &Row::inference},
        {"kernel", &Row::kernel},
        {"node creation", &Row::node_creation}},
       true},
      {Table::kNodes,
       "Backward node",
       "calls",
       {{"own", &Row::own}, {"accumulation", &Row::accumulation}},
       true},
      {Table::kProgramKernels, "Kernel of a static function", "calls", spread},
      {Table::kLayers, "Layer, with its sublayers", "calls", directions},
      {Table::kLines, "Line", "ops and nodes", directions},
      {Table::kUserEvents, "User event", "calls", spread},
      {Table::kMemory, "Most memory in use after", "calls", {}},
  };
}

double nanoseconds_in(const std::string& unit) {
  const std::map<std::string, double> units = {{"s", 1e9}, {"ms", 1e6}, {"us", 1e3}, {"ns", 1}};
  check(units.contains(unit), "summary", "time_unit must be 's', 'ms', 'us' or 'ns', not '{}'",
        unit);
  return units.at(unit);
}

std::string format_bytes(int64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB"};
  double value = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; value >= 1024 && unit + 1 < kUnits.size(); ++unit) value /= 1024;
  return fmt::format("{:.1f} {}", value, kUnits[unit]);
}

std::string on_one_line(std::string_view name) {
  std::string text = debug::valid_utf8(name);
  std::ranges::replace_if(
      text, [](unsigned char c) { return c < ' '; }, ' ');
  return text;
}

using Cells = std::vector<std::vector<std::string>>;

// The name comes last, so that one of any width or script leaves the columns in line.
std::string align(const Cells& cells) {
  std::vector<size_t> widths(cells[0].size());
  for (const std::vector<std::string>& line : cells) {
    for (size_t i = 0; i < line.size(); ++i) widths[i] = std::max(widths[i], line[i].size());
  }
  std::string text;
  for (const std::vector<std::string>& line : cells) {
    for (size_t i = 0; i + 1 < line.size(); ++i)
      text += fmt::format("{:>{}}  ", line[i], widths[i]);
    text += line.back() + '\n';
  }
  return text + '\n';
}

std::string format_table(const Layout& layout, std::vector<Row> rows,
                         const SummaryOptions& options) {
  const double unit = nanoseconds_in(options.time_unit);
  const auto time = [&](double nanoseconds) {
    return fmt::format("{:.{}f}", nanoseconds / unit, unit > 1e6 ? 6 : unit > 1 ? 3 : 0);
  };
  const bool has_times = layout.table != Table::kMemory;
  const bool has_bytes = layout.table != Table::kOverview && layout.table != Table::kUserEvents;
  const bool has_average =
      has_times && layout.table != Table::kLayers && layout.table != Table::kLines;
  const std::vector<Column> columns =
      layout.are_parts && !options.op_detail ? std::vector<Column>() : layout.columns;
  std::string title = layout.title;
  if (layout.table == Table::kLines && rows.size() > kMostLines) {
    title += fmt::format(", the first {} of {}", kMostLines, rows.size());
    rows.resize(kMostLines);
  }
  Cells cells(rows.size() + 1);
  const auto add_column = [&](std::string heading, const auto& cell_of) {
    cells[0].push_back(std::move(heading));
    for (size_t i = 0; i < rows.size(); ++i) cells[i + 1].push_back(cell_of(rows[i]));
  };
  add_column(layout.calls, [](const Row& row) { return std::to_string(row.calls); });
  if (has_times)
    add_column("total " + options.time_unit, [&](const Row& row) { return time(row.total); });
  if (has_average)
    add_column("average",
               [&](const Row& row) { return time(static_cast<double>(row.total) / row.calls); });
  for (const Column& column : columns)
    add_column(column.title, [&](const Row& row) { return time(row.*column.time); });
  if (has_bytes) add_column("bytes", [](const Row& row) { return format_bytes(row.bytes); });
  add_column(title, [](const Row& row) { return on_one_line(row.name); });
  return align(cells);
}

}  // namespace

std::string Profile::summary(const SummaryOptions& options) const {
  nanoseconds_in(options.time_unit);
  std::set<std::optional<int>> threads = {std::nullopt};
  if (options.thread_sep) {
    threads.clear();
    for (const Event& event : timeline_->events) threads.insert(event.thread);
  }
  std::string text;
  if (timeline_->dropped > 0) {
    text += fmt::format(
        "The profile is cut short: it was full at {} events, and {} more were dropped. Record "
        "fewer steps.\n\n",
        timeline_->events.size(), timeline_->dropped);
  }
  for (const std::optional<int>& thread : threads) {
    if (thread) text += fmt::format("== Thread {} ==\n\n", *thread);
    for (const Layout& layout : layouts()) {
      if (!options.tables.empty() && std::ranges::count(options.tables, layout.table) == 0)
        continue;
      std::vector<Row> rows = rows_of(*timeline_, layout.table, options.sorted_by, thread);
      if (!rows.empty()) text += format_table(layout, std::move(rows), options);
    }
  }
  return text.empty() ? "Nothing of that kind was recorded.\n" : text;
}

}  // namespace oarlock::profiler
