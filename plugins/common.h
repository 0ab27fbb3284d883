// What the plug-ins here share. Failures are exceptions inside, and statuses at the border.
#pragma once

#include <stdexcept>
#include <string>

#include "oarlock/plugin.h"

namespace oarlock::plugins {

struct Failure : std::runtime_error {
  explicit Failure(const std::string& reason, bool is_out_of_memory = false)
      : std::runtime_error(reason), is_out_of_memory(is_out_of_memory) {}
  bool is_out_of_memory;
};

inline thread_local std::string latest_error;
inline const char* last_error() { return latest_error.c_str(); }

// Turns a function that returns nothing, and may throw, into one that returns a status.
template <auto kFunction>
struct Guarded;
template <class... Args, void (*kFunction)(Args...)>
struct Guarded<kFunction> {
  static OarlockStatus call(Args... args) noexcept {
    try {
      kFunction(args...);
      return OARLOCK_OK;
    } catch (const Failure& failure) {
      latest_error = failure.what();
      return failure.is_out_of_memory ? OARLOCK_OUT_OF_MEMORY : OARLOCK_FAILED;
    } catch (const std::exception& error) {
      latest_error = error.what();
      return OARLOCK_FAILED;
    }
  }
};
template <auto kFunction>
inline constexpr auto guarded = &Guarded<kFunction>::call;

// A matrix of "gemm", as a row-major BLAS takes it.
struct Matrices {
  explicit Matrices(const OarlockTensor& x)
      : is_transposed(x.strides[2] != 1),
        lead(x.strides[is_transposed ? 2 : 1]),
        pitch(x.strides[0]) {}
  bool is_transposed;
  int64_t lead;
  int64_t pitch;  // From one of the batch to the next.
};

}  // namespace oarlock::plugins
