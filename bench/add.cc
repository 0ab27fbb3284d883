// The cost of one small op in C++.
#include <oarlock/oarlock.h>

#include <algorithm>
#include <chrono>
#include <cstdio>

int main() {
  constexpr int kCalls = 100'000;
  const oarlock::Tensor a = oarlock::ones({16});
  const oarlock::Tensor b = oarlock::ones({16});
  std::array<double, 51> times{};
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < kCalls; ++i) const oarlock::Tensor sum = a + b;
    time = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(times);
  std::printf("\na + b on 16 elements in C++: %.1f ns\n", times[times.size() / 2] / kCalls * 1e9);
}
