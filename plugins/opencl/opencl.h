#pragma once

#include <CL/cl.h>
#include <CL/cl_ext.h>

#include "common.h"

namespace oarlock::plugins::opencl {

void require(cl_int status, const char* call);

cl_command_queue queue_of(void* stream);

// CLBlast's "gemm".
const OarlockKernel* find_kernel(void* device, const char* op, int32_t schema_version,
                                 int32_t dtype);

}  // namespace oarlock::plugins::opencl
