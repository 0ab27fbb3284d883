#include <nvrtc.h>

#include <array>

#include "device.h"

namespace oarlock::plugins::cuda {
namespace {

void require(nvrtcResult status, const char* call) {
  if (status == NVRTC_SUCCESS) return;
  throw Failure(std::string(call) + ": " + OARLOCK_FUNCTION(kNvrtc, nvrtcGetErrorString)(status));
}

// The same bits whether ops are fused or not.
constexpr const char* kNoContraction = "--fmad=false";

struct Program {
  Program() = default;
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() {
    if (handle != nullptr) destroy(&handle);
  }

  decltype(&nvrtcDestroyProgram) destroy = OARLOCK_FUNCTION(kNvrtc, nvrtcDestroyProgram);
  nvrtcProgram handle = nullptr;
};

void try_compile(int32_t architecture, const char* source) { compile_for(architecture, source); }

}  // namespace

std::string describe_compiler(int architecture) {
  int major = 0;
  int minor = 0;
  NVRTC(nvrtcVersion, &major, &minor);
  return "NVRTC " + std::to_string(major) + "." + std::to_string(minor) + ", sm_" +
         std::to_string(architecture) + ", " + kNoContraction;
}

std::string compile_for(int architecture, const char* source) {
  Program program;
  NVRTC(nvrtcCreateProgram, &program.handle, source, "kernel.cu", 0, nullptr, nullptr);
  const std::string target = "--gpu-architecture=sm_" + std::to_string(architecture);
  const std::array options = {target.c_str(), kNoContraction, "--disable-warnings"};
  size_t size = 0;
  if (OARLOCK_FUNCTION(kNvrtc, nvrtcCompileProgram)(program.handle, options.size(),
                                                    options.data()) != NVRTC_SUCCESS) {
    NVRTC(nvrtcGetProgramLogSize, program.handle, &size);
    std::string log(size, '\0');
    NVRTC(nvrtcGetProgramLog, program.handle, log.data());
    throw Failure(log);
  }
  NVRTC(nvrtcGetCUBINSize, program.handle, &size);
  std::string binary(size, '\0');
  NVRTC(nvrtcGetCUBIN, program.handle, binary.data());
  return binary;
}

}  // namespace oarlock::plugins::cuda

// For tests on a machine with no GPU: null if the source compiles, else the reason.
extern "C" __attribute__((visibility("default"))) const char* oarlock_cuda_try_compile(
    int32_t architecture, const char* source) {
  using namespace oarlock::plugins;
  return guarded<cuda::try_compile>(architecture, source) == OARLOCK_OK ? nullptr : last_error();
}
