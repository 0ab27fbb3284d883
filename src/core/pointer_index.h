#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace oarlock {

// A map from addresses to small numbers. It is filled and cleared in every static call, where
// std::unordered_map would allocate once per entry.
class PointerIndex {
 public:
  static constexpr int kMissing = -1;

  int find(const void* key) const { return used_.empty() ? kMissing : entries_[place(key)].value; }

  // A new entry holds kMissing.
  int& operator[](const void* key) {
    if (2 * used_.size() >= entries_.size()) grow();
    const size_t at = place(key);
    if (std::exchange(entries_[at].key, key) == nullptr) used_.push_back(at);
    return entries_[at].value;
  }

  void clear() {
    for (const size_t at : used_) entries_[at] = {};
    used_.clear();
  }

 private:
  struct Entry {
    const void* key = nullptr;
    int value = kMissing;
  };

  size_t place(const void* key) const {
    const size_t mask = entries_.size() - 1;
    size_t at = (reinterpret_cast<uintptr_t>(key) * 0x9e3779b97f4a7c15 >> 32) & mask;
    while (entries_[at].key != key && entries_[at].key != nullptr) at = (at + 1) & mask;
    return at;
  }

  void grow() {
    const std::vector<Entry> old =
        std::exchange(entries_, std::vector<Entry>(entries_.empty() ? 64 : 4 * entries_.size()));
    for (size_t& at : used_) {
      const Entry& entry = old[at];
      at = place(entry.key);
      entries_[at] = entry;
    }
  }

  std::vector<Entry> entries_;
  std::vector<size_t> used_;
};

}  // namespace oarlock
