#pragma once

#include <algorithm>
#include <memory>
#include <unordered_map>

#include "core/locks.h"
#include "lazy/cells.h"

namespace oarlock::jit {

// A thread-safe LRU cache.
template <class T>
class BoundedCache {
 public:
  explicit BoundedCache(size_t bound) : bound_(bound) {}

  std::shared_ptr<const T> find(const Cells& key) {
    const std::lock_guard lock(mutex_of(this));
    const auto found = entries_.find(key);
    if (found == entries_.end()) return nullptr;
    found->second.last_used = ++clock_;
    return found->second.value;
  }

  void insert(Cells key, std::shared_ptr<const T> value) {
    typename Map::node_type evicted;  // Freed after the lock.
    const std::lock_guard lock(mutex_of(this));
    if (entries_.size() == bound_) {
      const auto age = [](const auto& entry) { return entry.second.last_used; };
      evicted = entries_.extract(std::ranges::min_element(entries_, {}, age));
    }
    Entry& entry = entries_[std::move(key)];
    entry.value.swap(value);
    entry.last_used = ++clock_;
  }

 private:
  struct Entry {
    std::shared_ptr<const T> value;
    uint64_t last_used = 0;
  };
  using Map = std::unordered_map<Cells, Entry, HashCells>;

  size_t bound_;
  Map entries_;
  uint64_t clock_ = 0;
};

}  // namespace oarlock::jit
