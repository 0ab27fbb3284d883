// Lines on the standard error stream, by topic and level.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "core/open_guards.h"

namespace oarlock {

enum class Topic { kOps, kKernels, kBackward };
inline constexpr int kTopicCount = 3;

// The levels from which there is a line for each pass; for each op, kernel and node; and from which
// those lines describe values.
inline constexpr int kLogPasses = 1;
inline constexpr int kLogSteps = 3;
inline constexpr int kLogValues = 4;

// A topic without a level keeps the one that it had.
using LogLevels = std::array<std::optional<int>, kTopicCount>;
OpenGuards<LogLevels>& open_log_guards();

bool is_logged(Topic topic, int level);
void write_log(std::string_view text);

}  // namespace oarlock
