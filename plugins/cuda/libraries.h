// NVIDIA's libraries are opened on first use, so the plug-in loads where they are missing, and a
// program pays only for those that it needs.
#pragma once

#include <cuda.h>

#include "common.h"

namespace oarlock::plugins::cuda {

enum class Library : uint8_t { kDriver, kNvrtc, kCublas, kCudnn, kNccl };

bool is_installed(Library library);
void* symbol_of(Library library, const char* name);

// NVIDIA's headers rename many functions, so the name is expanded before it is quoted.
#define OARLOCK_QUOTED(name) #name
#define OARLOCK_FUNCTION(library, name)                                                         \
  ([] {                                                                                         \
    static auto* const kFunction =                                                              \
        reinterpret_cast<decltype(&(name))>(symbol_of(Library::library, OARLOCK_QUOTED(name))); \
    return kFunction;                                                                           \
  }())
// These call a function, and throw unless it succeeds.
#define DRIVER(name, ...) require(OARLOCK_FUNCTION(kDriver, name)(__VA_ARGS__), #name)
#define NVRTC(name, ...) require(OARLOCK_FUNCTION(kNvrtc, name)(__VA_ARGS__), #name)
#define CUBLAS(name, ...) require(OARLOCK_FUNCTION(kCublas, name)(__VA_ARGS__), #name)
#define CUDNN(name, ...) require(OARLOCK_FUNCTION(kCudnn, name)(__VA_ARGS__), #name)

void require(CUresult status, const char* call);

}  // namespace oarlock::plugins::cuda
