#pragma once

#include <memory>
#include <vector>

namespace oarlock {

// The guards that one thread has open. Each ends when its owner lets go of it, in any order and on
// any thread: a Python generator may leave a `with` block open.
template <class Setting>
class OpenGuards {
 public:
  std::shared_ptr<const Setting> open(Setting setting) {
    std::erase_if(guards_, [](const auto& guard) { return guard.expired(); });
    auto owner = std::make_shared<const Setting>(std::move(setting));
    guards_.push_back(owner);
    return owner;
  }

  // The innermost is last.
  std::vector<std::shared_ptr<const Setting>> list() const {
    std::vector<std::shared_ptr<const Setting>> settings;
    for (const std::weak_ptr<const Setting>& guard : guards_) {
      if (auto setting = guard.lock()) settings.push_back(std::move(setting));
    }
    return settings;
  }

 private:
  std::vector<std::weak_ptr<const Setting>> guards_;
};

}  // namespace oarlock
