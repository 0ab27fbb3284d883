#include "core/log.h"

#include <cstdio>
#include <string>

#include "core/flags.h"
#include "core/tools.h"

namespace oarlock {

OpenGuards<LogLevels>& open_log_guards() {
  thread_local OpenGuards<LogLevels> guards;
  return guards;
}

bool is_logged(Topic topic, int level) {
  if (!is_on(kLog)) return false;
  int64_t current = flags::log_level;
  for (const std::shared_ptr<const LogLevels>& levels : open_log_guards().list()) {
    current = (*levels)[static_cast<int>(topic)].value_or(current);
  }
  return current >= level;
}

// In one write, so that the lines of threads do not mix. A closed stream is no reason to fail.
void write_log(std::string_view text) {
  const std::string line = "oarlock: " + std::string(text) + '\n';
  std::fwrite(line.data(), 1, line.size(), stderr);
}

}  // namespace oarlock
