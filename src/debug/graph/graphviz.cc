#include "debug/graph/graphviz.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <system_error>
#include <thread>

#include "dispatch/execute.h"

namespace oarlock::debug {
namespace {

constexpr std::chrono::seconds kLongestRun{10};

// Unlike a pipe, it never fills up, so neither process waits for the other.
class MemoryFile {
 public:
  MemoryFile() = default;
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile() {
    if (descriptor >= 0) close(descriptor);
  }

  bool write(const std::string& text) const {
    return pwrite(descriptor, text.data(), text.size(), 0) == std::ssize(text);
  }
  std::string read() const {
    std::string text(std::max<off_t>(lseek(descriptor, 0, SEEK_END), 0), '\0');
    text.resize(std::max<ssize_t>(pread(descriptor, text.data(), text.size(), 0), 0));
    return text;
  }

  const int descriptor = memfd_create("oarlock", MFD_CLOEXEC);
};

// Returns an error number.
int start_dot(pid_t& child, const std::array<MemoryFile, 3>& streams) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  int error = 0;
  for (int i = 0; i < 3 && error == 0; ++i) {
    error = posix_spawn_file_actions_adddup2(&actions, streams[i].descriptor, i);
  }
  std::string name = "dot";
  std::string format = "-Tsvg";
  const std::array<char*, 3> arguments = {name.data(), format.data(), nullptr};
  if (error == 0) error = posix_spawnp(&child, "dot", &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

// False if it had to be ended.
bool wait_for(pid_t child) {
  const auto deadline = std::chrono::steady_clock::now() + kLongestRun;
  while (waitpid(child, nullptr, WNOHANG) == 0) {
    if (std::chrono::steady_clock::now() > deadline) {
      kill(child, SIGKILL);
      waitpid(child, nullptr, 0);
      return false;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return true;
}

}  // namespace

Picture lay_out(const std::string& dot) {
  const LongKernelScope unlocked;
  const std::array<MemoryFile, 3> streams;
  pid_t child = 0;
  const int error = streams[0].write(dot) ? start_dot(child, streams) : errno;
  if (error == ENOENT) {
    return {.why_not =
                "There is no picture, because Graphviz's dot was not found on the PATH. Install it "
                "(sudo apt-get install graphviz) and dump again. The lists here work without it."};
  }
  if (error != 0) {
    return {.why_not =
                "Graphviz's dot could not be started: " + std::generic_category().message(error)};
  }
  if (!wait_for(child)) {
    return {
        .why_not =
            "Graphviz's dot took too long. Narrow the dump with capture_backward_subgraph_guard."};
  }
  // Its status is lost where the program ignores SIGCHLD, so the output decides.
  const std::string output = streams[1].read();
  const size_t begin = output.find("<svg");
  if (begin == output.npos || output.rfind("</svg>") == output.npos) {
    return {.why_not = "Graphviz's dot failed: " + streams[2].read().substr(0, 1000)};
  }
  return {.svg = output.substr(begin)};
}

}  // namespace oarlock::debug
