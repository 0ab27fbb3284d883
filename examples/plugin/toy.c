// A whole plug-in. Its "device" is memory from malloc, and its one kernel is relu; every other op
// falls back to the CPU. docs/plugins.md says how to build and use it.
#include <oarlock/plugin.h>
#include <stdlib.h>
#include <string.h>

static const char* last_error(void) { return "malloc refused"; }

static OarlockStatus count_devices(int32_t* count) {
  *count = 1;
  return OARLOCK_OK;
}

static OarlockStatus open_device(int32_t index, void** device, const OarlockDeviceInfo** info) {
  static const OarlockDeviceInfo kInfo = {.size = sizeof(kInfo), .model = "a toy"};
  *device = NULL;
  *info = &kInfo;
  return OARLOCK_OK;
}

static OarlockStatus allocate(void* device, int64_t bytes, void** memory) {
  *memory = aligned_alloc(64, (bytes + 63) / 64 * 64);
  return *memory != NULL ? OARLOCK_OK : OARLOCK_OUT_OF_MEMORY;
}

static void release(void* device, void* memory) { free(memory); }

static OarlockStatus upload(void* device, void* stream, void* memory, int64_t offset,
                            const void* source, int64_t bytes) {
  memcpy((char*)memory + offset, source, bytes);
  return OARLOCK_OK;
}

static OarlockStatus download(void* device, void* stream, void* destination, void* memory,
                              int64_t offset, int64_t bytes) {
  memcpy(destination, (char*)memory + offset, bytes);
  return OARLOCK_OK;
}

// Its kernel has finished when it returns, so there is nothing to wait for.
static OarlockStatus synchronize(void* device, void* stream) { return OARLOCK_OK; }

static float* floats_of(const OarlockTensor* x) {
  return (float*)((char*)x->memory + x->byte_offset);
}

// The call's dtype is that of the result. An operand may have another.
static int32_t takes_floats(const OarlockCall* call) {
  return call->inputs[0].dtype == OARLOCK_FLOAT32 && call->outputs[0].dtype == OARLOCK_FLOAT32;
}

static OarlockStatus relu(const OarlockCall* call) {
  int64_t count = 1;
  for (int32_t axis = 0; axis < call->inputs[0].rank; ++axis) count *= call->inputs[0].shape[axis];
  for (int64_t i = 0; i < count; ++i) {
    const float x = floats_of(&call->inputs[0])[i];
    floats_of(&call->outputs[0])[i] = x <= 0 ? 0 : x;
  }
  return OARLOCK_OK;
}

static const OarlockKernel* find_kernel(void* device, const char* op, int32_t schema_version,
                                        int32_t dtype) {
  static const OarlockKernel kRelu = {.size = sizeof(kRelu), .accepts = takes_floats, .run = relu};
  return strcmp(op, "relu") == 0 && schema_version == 1 && dtype == OARLOCK_FLOAT32 ? &kRelu : NULL;
}

OarlockStatus oarlock_plugin_init(const OarlockHost* host, const OarlockPlugin** plugin) {
  static const OarlockPlugin kPlugin = {
      .size = sizeof(kPlugin),
      .version = OARLOCK_PLUGIN_VERSION,
      .type = "toy",
      .last_error = last_error,
      .count_devices = count_devices,
      .open_device = open_device,
      .allocate = allocate,
      .free = release,
      .upload = upload,
      .download = download,
      .synchronize = synchronize,
      .find_kernel = find_kernel,
  };
  *plugin = &kPlugin;
  return OARLOCK_OK;
}
