// The plug-in for NVIDIA's GPUs, on the driver API.
#include "device.h"

#include <array>
#include <bit>

namespace oarlock::plugins::cuda {
namespace {

CUstream stream_of(void* stream) { return static_cast<CUstream>(stream); }
CUevent event_of(void* event) { return static_cast<CUevent>(event); }
CUdeviceptr pointer_to(void* memory, int64_t offset) {
  return std::bit_cast<CUdeviceptr>(memory) + offset;
}

void count_devices(int32_t* count) {
  DRIVER(cuInit, 0);
  DRIVER(cuDeviceGetCount, count);
}

void open_device(int32_t index, void** opened, const OarlockDeviceInfo** info) {
  auto device = std::make_unique<Device>();
  CUdevice id = 0;
  DRIVER(cuDeviceGet, &id, index);
  int major = 0;
  int minor = 0;
  DRIVER(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, id);
  DRIVER(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, id);
  std::array<char, 256> name = {};
  DRIVER(cuDeviceGetName, name.data(), name.size() - 1, id);
  size_t bytes = 0;
  DRIVER(cuDeviceTotalMem, &bytes, id);
  device->architecture = 10 * major + minor;
  device->model = name.data();
  device->compiler = describe_compiler(device->architecture);
  // The primary context is the one that cuBLAS, cuDNN and other frameworks use.
  DRIVER(cuDevicePrimaryCtxRetain, &device->context, id);
  device->info = {.size = sizeof(OarlockDeviceInfo),
                  .model = device->model.c_str(),
                  .compiler = device->compiler.c_str(),
                  .memory_bytes = static_cast<int64_t>(bytes),
                  .can_compile = 1,
                  .can_capture = 1,
                  .capability = device->architecture};
  *info = &device->info;
  *opened = device.release();
}

void allocate(void* device, int64_t bytes, void** memory) {
  enter(device);
  CUdeviceptr pointer = 0;
  DRIVER(cuMemAlloc, &pointer, bytes);
  *memory = std::bit_cast<void*>(pointer);
}

void release(void* device, void* memory) {
  enter(device);
  DRIVER(cuMemFree, pointer_to(memory, 0));
}

// The source is pageable memory, which the driver has copied aside when it returns.
void upload(void* device, void* stream, void* memory, int64_t offset, const void* source,
            int64_t bytes) {
  enter(device);
  DRIVER(cuMemcpyHtoDAsync, pointer_to(memory, offset), source, bytes, stream_of(stream));
  // But another library may have pinned it, and then the copy is still reading it.
  CUmemorytype type = {};
  CUpointer_attribute asked = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
  void* answer = &type;
  DRIVER(cuPointerGetAttributes, 1, &asked, &answer, std::bit_cast<CUdeviceptr>(source));
  if (type == CU_MEMORYTYPE_HOST) DRIVER(cuStreamSynchronize, stream_of(stream));
}

void synchronize(void* device, void* stream) {
  enter(device);
  DRIVER(cuStreamSynchronize, stream_of(stream));
}

void download(void* device, void* stream, void* destination, void* memory, int64_t offset,
              int64_t bytes) {
  enter(device);
  DRIVER(cuMemcpyDtoHAsync, destination, pointer_to(memory, offset), bytes, stream_of(stream));
  DRIVER(cuStreamSynchronize, stream_of(stream));
}

void create_stream(void* device, void** stream) {
  enter(device);
  DRIVER(cuStreamCreate, reinterpret_cast<CUstream*>(stream), CU_STREAM_NON_BLOCKING);
}

void record_event(void* device, void* stream, void** event) {
  enter(device);
  DRIVER(cuEventCreate, reinterpret_cast<CUevent*>(event), CU_EVENT_DEFAULT);
  DRIVER(cuEventRecord, event_of(*event), stream_of(stream));
}

void wait_event(void* device, void* stream, void* event) {
  enter(device);
  DRIVER(cuStreamWaitEvent, stream_of(stream), event_of(event), CU_EVENT_WAIT_DEFAULT);
}

void query_event(void* device, void* event, int32_t waits, int32_t* has_happened) {
  enter(device);
  if (waits != 0) DRIVER(cuEventSynchronize, event_of(event));
  const CUresult state = OARLOCK_FUNCTION(kDriver, cuEventQuery)(event_of(event));
  if (state != CUDA_ERROR_NOT_READY) require(state, "cuEventQuery");
  *has_happened = state == CUDA_SUCCESS ? 1 : 0;
}

void time_events(void* device, void* first, void* second, double* milliseconds) {
  enter(device);
  float elapsed = 0;
  DRIVER(cuEventElapsedTime, &elapsed, event_of(first), event_of(second));
  *milliseconds = elapsed;
}

void destroy_event(void* device, void* event) {
  enter(device);
  DRIVER(cuEventDestroy, event_of(event));
}

void compile(void* device, const char* source, void (*keep)(void*, const void*, size_t),
             void* state) {
  const std::string binary = compile_for(static_cast<Device*>(device)->architecture, source);
  keep(state, binary.data(), binary.size());
}

void load(void* device, const void* binary, size_t /*bytes*/, const char* name, void** kernel) {
  enter(device);
  CUmodule module = nullptr;
  DRIVER(cuModuleLoadData, &module, binary);
  DRIVER(cuModuleGetFunction, reinterpret_cast<CUfunction*>(kernel), module, name);
}

void launch(void* device, void* stream, void* kernel, int64_t groups, void* const* buffers,
            int32_t buffer_count, const int64_t* cells, int32_t /*cell_count*/) {
  enter(device);
  if (groups > INT32_MAX) throw Failure("it has more groups than a grid holds");
  std::array<void*, 1024 / sizeof(void*)> parameters;
  for (int32_t i = 0; i < buffer_count; ++i) parameters[i] = const_cast<void**>(&buffers[i]);
  parameters[buffer_count] = const_cast<int64_t*>(cells);
  DRIVER(cuLaunchKernel, static_cast<CUfunction>(kernel), groups, 1, 1, OARLOCK_GROUP_SIZE, 1, 1, 0,
         stream_of(stream), parameters.data(), nullptr);
}

const OarlockKernel* find_kernel(void* /*device*/, const char* op, int32_t schema_version,
                                 int32_t dtype) {
  if (schema_version != 1) return nullptr;
  for (const auto find : {find_in_cublas, find_convolution, find_attention}) {
    if (const OarlockKernel* kernel = find(op, dtype)) return kernel;
  }
  return nullptr;
}

// The host allocates and loads kernels in the middle of a capture, which only this mode allows.
void begin_capture(void* device, void* stream) {
  enter(device);
  DRIVER(cuStreamBeginCapture, stream_of(stream), CU_STREAM_CAPTURE_MODE_RELAXED);
}

void end_capture(void* device, void* stream, void** graph) {
  enter(device);
  CUgraph recorded = nullptr;
  DRIVER(cuStreamEndCapture, stream_of(stream), &recorded);
  const CUresult status = OARLOCK_FUNCTION(kDriver, cuGraphInstantiateWithFlags)(
      reinterpret_cast<CUgraphExec*>(graph), recorded, 0);
  DRIVER(cuGraphDestroy, recorded);
  require(status, "cuGraphInstantiate");
}

void replay(void* device, void* stream, void* graph) {
  enter(device);
  DRIVER(cuGraphLaunch, static_cast<CUgraphExec>(graph), stream_of(stream));
}

void destroy_graph(void* device, void* graph) {
  enter(device);
  DRIVER(cuGraphExecDestroy, static_cast<CUgraphExec>(graph));
}

// Nothing can be done if letting go fails, as it does once the driver has shut down.
template <auto kFunction>
void quietly(void* device, void* object) {
  guarded<kFunction>(device, object);
}

constexpr OarlockPlugin kPlugin {
  .size = sizeof(OarlockPlugin), .version = OARLOCK_PLUGIN_VERSION, .type = "gpu",
  .last_error = last_error, .count_devices = guarded<count_devices>,
  .open_device = guarded<open_device>, .allocate = guarded<allocate>, .free = quietly<release>,
  .upload = guarded<upload>, .download = guarded<download>, .synchronize = guarded<synchronize>,
  .create_stream = guarded<create_stream>, .record_event = guarded<record_event>,
  .wait_event = guarded<wait_event>, .query_event = guarded<query_event>,
  .time_events = guarded<time_events>, .destroy_event = quietly<destroy_event>,
  .compile = guarded<compile>, .load = guarded<load>, .launch = guarded<launch>,
  .find_kernel = find_kernel, .begin_capture = guarded<begin_capture>,
  .end_capture = guarded<end_capture>, .replay = guarded<replay>,
  .destroy_graph = quietly<destroy_graph>,
#if __has_include(<nccl.h>)
  .name_communicator = guarded<name_communicator>,
  .create_communicator = guarded<create_communicator>, .run_collective = guarded<run_collective>,
#endif
};

}  // namespace

const OarlockHost* host = nullptr;

Device& enter(void* opened) {
  Device& device = *static_cast<Device*>(opened);
  CUcontext current = nullptr;
  DRIVER(cuCtxGetCurrent, &current);
  if (current != device.context) DRIVER(cuCtxSetCurrent, device.context);
  return device;
}

void* scratch_for(const OarlockCall& call, size_t bytes) {
  void* memory = call.scratch(&call, static_cast<int64_t>(bytes));
  if (memory == nullptr) {
    throw Failure("it is out of memory for a workspace of " + std::to_string(bytes) + " bytes",
                  true);
  }
  return memory;
}

}  // namespace oarlock::plugins::cuda

OarlockStatus oarlock_plugin_init(const OarlockHost* host, const OarlockPlugin** plugin) {
  oarlock::plugins::cuda::host = host;
  *plugin = &oarlock::plugins::cuda::kPlugin;
  return OARLOCK_OK;
}
