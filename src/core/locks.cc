#include "core/locks.h"

#include <pthread.h>

#include <array>
#include <cstdint>

namespace oarlock {
namespace {

struct alignas(64) Stripe {
  std::mutex mutex;
};
constexpr int kStripeBits = 5;
constinit std::array<Stripe, 1 << kStripeBits> stripes;

// A fork copies only its own thread, so it waits until no other holds a lock.
[[gnu::constructor]] void guard_forks() {
  const auto lock = [] {
    for (Stripe& stripe : stripes) stripe.mutex.lock();
  };
  const auto unlock = [] {
    for (Stripe& stripe : stripes) stripe.mutex.unlock();
  };
  pthread_atfork(lock, unlock, unlock);
}

}  // namespace

std::mutex& mutex_of(const void* object) {
  constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  return stripes[reinterpret_cast<uintptr_t>(object) * kGoldenRatio >> (64 - kStripeBits)].mutex;
}

}  // namespace oarlock
