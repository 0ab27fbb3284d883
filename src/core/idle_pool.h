// Working memory that is kept between runs. Runs on several threads each take their own.
#pragma once

#include <utility>
#include <vector>

#include "core/locks.h"

namespace oarlock {

template <class T>
class IdlePool {
 public:
  // An empty T if none is idle.
  T take() {
    const std::lock_guard lock(mutex_of(this));
    if (idle_.empty()) return {};
    T taken = std::move(idle_.back());
    idle_.pop_back();
    return taken;
  }

  void give_back(T item) {
    const std::lock_guard lock(mutex_of(this));
    idle_.push_back(std::move(item));
  }

 private:
  std::vector<T> idle_;
};

}  // namespace oarlock
