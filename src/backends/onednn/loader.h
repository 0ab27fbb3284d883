// oneDNN is optional, and is loaded by the first call of any function here.
#pragma once

#include <string>

#include "backends/onednn/module.h"

namespace oarlock::onednn {

// Null if oneDNN is unavailable.
const Module* load();

// Such as "2.6.3"; empty if oneDNN is unavailable.
std::string version();

// Null if oneDNN is unavailable. The function uses at most available_threads() threads.
Sgemm sgemm_function();

// While one lives, oneDNN calls from this thread use at most available_threads() threads.
class ThreadLimit {
 public:
  ThreadLimit();
  ThreadLimit(const ThreadLimit&) = delete;
  ThreadLimit& operator=(const ThreadLimit&) = delete;
  ~ThreadLimit();

 private:
  int previous_;
};

}  // namespace oarlock::onednn
