#pragma once

namespace oarlock {

// While it lives, this thread's kernels use at most `count` threads. 0 is no limit.
class ThreadLimit {
 public:
  explicit ThreadLimit(int count);
  ThreadLimit(const ThreadLimit&) = delete;
  ThreadLimit& operator=(const ThreadLimit&) = delete;
  ~ThreadLimit();

 private:
  int outer_;
};

}  // namespace oarlock
