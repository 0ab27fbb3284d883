#pragma once

#include <memory>

#include "libraries.h"

namespace oarlock::plugins::cuda {

struct Device {
  CUcontext context = nullptr;
  int architecture = 0;  // As in sm_90.
  std::string model;
  std::string compiler;
  OarlockDeviceInfo info = {};
  // Each library's handle and plans, made on first use.
  std::shared_ptr<void> cublas;
  std::shared_ptr<void> cudnn;
};

// Makes the device's context this thread's.
Device& enter(void* device);

extern const OarlockHost* host;

inline void* address_of(const OarlockTensor& x) {
  return static_cast<char*>(x.memory) + x.byte_offset;
}
void* scratch_for(const OarlockCall& call, size_t bytes);

// compiler.cc
std::string describe_compiler(int architecture);
std::string compile_for(int architecture, const char* source);

// collectives.cc
void name_communicator(void* device, void* name);
void create_communicator(void* device, const void* name, int32_t rank, int32_t size,
                         void** communicator);
void run_collective(void* device, void* queue, void* communicator,
                    const OarlockCollective* collective);

// Null if the library is not installed, or has no such kernel.
const OarlockKernel* find_in_cublas(std::string_view op, int32_t dtype);
const OarlockKernel* find_convolution(std::string_view op, int32_t dtype);
const OarlockKernel* find_attention(std::string_view op, int32_t dtype);

}  // namespace oarlock::plugins::cuda
