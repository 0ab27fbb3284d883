#pragma once

#include <optional>

#include "dispatch/timeline.h"
#include "oarlock/profiler.h"

namespace oarlock::profiler {

// Of one thread, or of all.
std::vector<Row> rows_of(const Timeline& timeline, Table table, SortKey sorted_by,
                         std::optional<int> thread);

}  // namespace oarlock::profiler
