#pragma once

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace oarlock::cpu {

// While an enabled one lives, this thread's subnormal results become zero. It does nothing off
// x86-64, where they are not slow.
class FlushSubnormals {
 public:
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;
#ifdef __x86_64__
  explicit FlushSubnormals(bool enabled) : previous_(_mm_getcsr()) {
    if (enabled) _mm_setcsr(previous_ | _MM_FLUSH_ZERO_ON);
  }
  ~FlushSubnormals() { _mm_setcsr(previous_); }

 private:
  unsigned previous_;
#else
  explicit FlushSubnormals(bool /*enabled*/) {}
  ~FlushSubnormals() {}  // NOLINT(modernize-use-equals-default): keeps a guard from seeming unused.
#endif
};

}  // namespace oarlock::cpu
