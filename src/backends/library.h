// Loading and calling vendor libraries. They have locks and buffers of their own, which a forked
// child must not inherit half used, so a fork waits until no thread is inside one.
#pragma once

#include "core/function_ref.h"

namespace oarlock {

// Lives around each call into a library, and keeps that on the calling thread: OpenMP's barriers
// wait for threads that are not running. Kernels cut their work with parallel_for instead. While
// one lives, the thread makes no other, loads no library and takes none of Oarlock's locks.
class LibraryCall {
 public:
  LibraryCall();
  LibraryCall(const LibraryCall&) = delete;
  LibraryCall& operator=(const LibraryCall&) = delete;
  ~LibraryCall();

 private:
  int previous_threads_;
};

// Runs `load`, unless this process was forked in the middle of a load.
void run_library_load(FunctionRef<void()> load);

// Call it after loading a library that has fork handlers, so that the wait comes before those.
void wait_for_libraries_at_fork();

// The pointer that kOpen returned on its one call, or null if no library can be loaded.
template <auto kOpen>
auto load_once() {
  decltype(kOpen()) result = nullptr;
  run_library_load([&] {
    static const auto kLoaded = kOpen();
    result = kLoaded;
  });
  return result;
}

}  // namespace oarlock
