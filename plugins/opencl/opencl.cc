// The plug-in for OpenCL 1.2 and later. Graphs use cl_khr_command_buffer.
#include "opencl.h"

#include <algorithm>
#include <array>
#include <memory>
#include <utility>
#include <vector>

namespace oarlock::plugins::opencl {
namespace {

struct Device {
  cl_device_id id = nullptr;
  cl_context context = nullptr;
  std::string model;
  std::string options;
  std::string compiler;
  OarlockDeviceInfo info = {};
  clCreateCommandBufferKHR_fn create_buffer = nullptr;
  clCommandNDRangeKernelKHR_fn record_kernel = nullptr;
  clFinalizeCommandBufferKHR_fn finalize_buffer = nullptr;
  clEnqueueCommandBufferKHR_fn enqueue_buffer = nullptr;
  clReleaseCommandBufferKHR_fn release_buffer = nullptr;
};

// A command buffer runs only on the queue that recorded it, and only once at a time.
struct Graph {
  cl_command_buffer_khr buffer = nullptr;
  cl_command_queue queue = nullptr;
  std::vector<cl_sync_point_khr> latest_command;
  std::vector<cl_kernel> kernels;
};

struct Stream {
  cl_command_queue queue = nullptr;
  std::unique_ptr<Graph> recording;
};

Device& device_of(void* device) { return *static_cast<Device*>(device); }

// Calls make(&status), which returns an object.
template <class Make>
auto made(const char* call, const Make& make) {
  cl_int status = CL_SUCCESS;
  const auto object = make(&status);
  require(status, call);
  return object;
}

template <class T>
T number_of(cl_device_id id, cl_device_info name) {
  T value = {};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): some are handles.
  require(clGetDeviceInfo(id, name, sizeof(T), &value, nullptr), "clGetDeviceInfo");
  return value;
}

// Calls ask(room, text, &size) twice, as OpenCL's queries want.
template <class Ask>
std::string text_from(const Ask& ask) {
  size_t size = 0;
  require(ask(0, nullptr, &size), "a query");
  std::string text(size, '\0');
  require(ask(size, text.data(), nullptr), "a query");
  return text.substr(0, text.find('\0'));
}

std::string text_of(cl_device_id id, cl_device_info name) {
  return text_from([&](size_t room, void* text, size_t* size) {
    return clGetDeviceInfo(id, name, room, text, size);
  });
}

// Of all platforms, with GPUs first.
std::vector<cl_device_id> list_devices() {
  constexpr cl_uint kMost = 64;
  std::array<cl_platform_id, kMost> platforms;
  cl_uint count = 0;
  if (clGetPlatformIDs(kMost, platforms.data(), &count) != CL_SUCCESS || count == 0) {
    throw Failure("no OpenCL driver is installed; Debian's pocl-opencl-icd is one for the CPU");
  }
  std::vector<cl_device_id> devices;
  for (cl_uint i = 0; i < std::min(count, kMost); ++i) {
    std::array<cl_device_id, kMost> ids;
    cl_uint found = 0;
    if (clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, kMost, ids.data(), &found) != CL_SUCCESS)
      continue;
    devices.insert(devices.end(), ids.begin(), ids.begin() + std::min(found, kMost));
  }
  std::stable_partition(devices.begin(), devices.end(), [](cl_device_id id) {
    return (number_of<cl_device_type>(id, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0;
  });
  return devices;
}

void count_devices(int32_t* count) { *count = static_cast<int32_t>(list_devices().size()); }

bool find_command_buffers(Device& device) {
  if ((text_of(device.id, CL_DEVICE_EXTENSIONS) + ' ').find("cl_khr_command_buffer ") ==
      std::string::npos) {
    return false;
  }
  auto* const platform = number_of<cl_platform_id>(device.id, CL_DEVICE_PLATFORM);
  const auto find = [&]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(clGetExtensionFunctionAddressForPlatform(platform, name));
    return function != nullptr;
  };
  return find(device.create_buffer, "clCreateCommandBufferKHR") &&
         find(device.record_kernel, "clCommandNDRangeKernelKHR") &&
         find(device.finalize_buffer, "clFinalizeCommandBufferKHR") &&
         find(device.enqueue_buffer, "clEnqueueCommandBufferKHR") &&
         find(device.release_buffer, "clReleaseCommandBufferKHR");
}

void open_device(int32_t index, void** opened, const OarlockDeviceInfo** info) {
  auto device = std::make_unique<Device>();
  cl_device_id id = device->id = list_devices().at(index);
  device->model = text_of(id, CL_DEVICE_NAME);
  if (number_of<cl_device_fp_config>(id, CL_DEVICE_DOUBLE_FP_CONFIG) == 0 ||
      number_of<size_t>(id, CL_DEVICE_MAX_WORK_GROUP_SIZE) < OARLOCK_GROUP_SIZE) {
    throw Failure(device->model + " lacks double precision, or work-groups of 256");
  }
  const bool rounds_correctly = (number_of<cl_device_fp_config>(id, CL_DEVICE_SINGLE_FP_CONFIG) &
                                 CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
  device->options = rounds_correctly ? "-w -cl-fp32-correctly-rounded-divide-sqrt" : "-w";
  device->compiler = device->model + ", " + text_of(id, CL_DEVICE_VERSION) + ", " +
                     text_of(id, CL_DRIVER_VERSION) + ", " + device->options;
  device->context = made("clCreateContext", [&](cl_int* status) {
    return clCreateContext(nullptr, 1, &id, nullptr, nullptr, status);
  });
  device->info = {
      .size = sizeof(OarlockDeviceInfo),
      .model = device->model.c_str(),
      .compiler = device->compiler.c_str(),
      .memory_bytes = static_cast<int64_t>(number_of<cl_ulong>(id, CL_DEVICE_GLOBAL_MEM_SIZE)),
      .can_compile = 1,
      .can_capture = find_command_buffers(*device) ? 1 : 0};
  *info = &device->info;
  *opened = device.release();
}

void allocate(void* device, int64_t bytes, void** memory) {
  *memory = made("clCreateBuffer", [&](cl_int* status) {
    return clCreateBuffer(device_of(device).context, CL_MEM_READ_WRITE, bytes, nullptr, status);
  });
}

void release(void* /*device*/, void* memory) { clReleaseMemObject(static_cast<cl_mem>(memory)); }

void upload(void* /*device*/, void* stream, void* memory, int64_t offset, const void* source,
            int64_t bytes) {
  require(clEnqueueWriteBuffer(queue_of(stream), static_cast<cl_mem>(memory), CL_TRUE, offset,
                               bytes, source, 0, nullptr, nullptr),
          "clEnqueueWriteBuffer");
}

void download(void* /*device*/, void* stream, void* destination, void* memory, int64_t offset,
              int64_t bytes) {
  require(clEnqueueReadBuffer(queue_of(stream), static_cast<cl_mem>(memory), CL_TRUE, offset, bytes,
                              destination, 0, nullptr, nullptr),
          "clEnqueueReadBuffer");
}

void synchronize(void* /*device*/, void* stream) {
  require(clFinish(queue_of(stream)), "clFinish");
}

void create_stream(void* device, void** stream) {
  *stream = new Stream{made("clCreateCommandQueue", [&](cl_int* status) {
    return clCreateCommandQueue(device_of(device).context, device_of(device).id,
                                CL_QUEUE_PROFILING_ENABLE, status);
  })};
}

cl_event mark(cl_command_queue queue) {
  cl_event event = nullptr;
  require(clEnqueueMarkerWithWaitList(queue, 0, nullptr, &event), "clEnqueueMarkerWithWaitList");
  require(clFlush(queue), "clFlush");  // Another queue may wait for it.
  return event;
}

void record_event(void* /*device*/, void* stream, void** event) { *event = mark(queue_of(stream)); }

void wait_event(void* /*device*/, void* stream, void* event) {
  auto* const awaited = static_cast<cl_event>(event);
  require(clEnqueueBarrierWithWaitList(queue_of(stream), 1, &awaited, nullptr),
          "clEnqueueBarrierWithWaitList");
}

void query_event(void* /*device*/, void* event, int32_t waits, int32_t* has_happened) {
  auto* const awaited = static_cast<cl_event>(event);
  if (waits != 0) require(clWaitForEvents(1, &awaited), "clWaitForEvents");
  cl_int state = 0;
  require(
      clGetEventInfo(awaited, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof(state), &state, nullptr),
      "clGetEventInfo");
  require(std::min(state, CL_SUCCESS), "a command");
  *has_happened = state == CL_COMPLETE ? 1 : 0;
}

void time_events(void* /*device*/, void* first, void* second, double* milliseconds) {
  const auto time_of = [](void* event) {
    cl_ulong nanoseconds = 0;
    require(clGetEventProfilingInfo(static_cast<cl_event>(event), CL_PROFILING_COMMAND_END,
                                    sizeof(nanoseconds), &nanoseconds, nullptr),
            "clGetEventProfilingInfo");
    return static_cast<int64_t>(nanoseconds);
  };
  *milliseconds = static_cast<double>(time_of(second) - time_of(first)) / 1e6;
}

void destroy_event(void* /*device*/, void* event) { clReleaseEvent(static_cast<cl_event>(event)); }

using Program = std::unique_ptr<std::remove_pointer_t<cl_program>, decltype(&clReleaseProgram)>;

Program built(const Device& device, cl_program unbuilt) {
  Program program(unbuilt, clReleaseProgram);
  const cl_int status =
      clBuildProgram(unbuilt, 1, &device.id, device.options.c_str(), nullptr, nullptr);
  if (status == CL_BUILD_PROGRAM_FAILURE) {
    throw Failure(text_from([&](size_t room, void* text, size_t* size) {
      return clGetProgramBuildInfo(unbuilt, device.id, CL_PROGRAM_BUILD_LOG, room, text, size);
    }));
  }
  require(status, "clBuildProgram");
  return program;
}

void compile(void* opened, const char* source, void (*keep)(void*, const void*, size_t),
             void* state) {
  const Device& device = device_of(opened);
  const Program program =
      built(device, made("clCreateProgramWithSource", [&](cl_int* status) {
              return clCreateProgramWithSource(device.context, 1, &source, nullptr, status);
            }));
  size_t bytes = 0;
  require(clGetProgramInfo(program.get(), CL_PROGRAM_BINARY_SIZES, sizeof(bytes), &bytes, nullptr),
          "clGetProgramInfo");
  std::vector<unsigned char> binary(bytes);
  unsigned char* first = binary.data();
  require(clGetProgramInfo(program.get(), CL_PROGRAM_BINARIES, sizeof(first), &first, nullptr),
          "clGetProgramInfo");
  keep(state, first, bytes);
}

void load(void* opened, const void* binary, size_t bytes, const char* name, void** kernel) {
  const Device& device = device_of(opened);
  const auto* first = static_cast<const unsigned char*>(binary);
  const Program program = built(device, made("clCreateProgramWithBinary", [&](cl_int* status) {
                                  return clCreateProgramWithBinary(device.context, 1, &device.id,
                                                                   &bytes, &first, nullptr, status);
                                }));
  *kernel = made("clCreateKernel",
                 [&](cl_int* status) { return clCreateKernel(program.get(), name, status); });
}

cl_kernel twin_of(cl_kernel kernel) {
  cl_program program = nullptr;
  require(clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof(void*), &program, nullptr),
          "clGetKernelInfo");
  const std::string name = text_from([&](size_t room, void* text, size_t* size) {
    return clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, room, text, size);
  });
  return made("clCreateKernel",
              [&](cl_int* status) { return clCreateKernel(program, name.c_str(), status); });
}

void launch(void* device, void* stream, void* loaded, int64_t groups, void* const* buffers,
            int32_t buffer_count, const int64_t* cells, int32_t cell_count) {
  auto* kernel = static_cast<cl_kernel>(loaded);
  Graph* graph = static_cast<Stream*>(stream)->recording.get();
  // PoCL reads a recorded kernel's arguments only when it runs, so each command has its own.
  if (graph != nullptr) kernel = graph->kernels.emplace_back(twin_of(kernel));
  for (int32_t i = 0; i < buffer_count; ++i) {
    require(clSetKernelArg(kernel, i, sizeof(void*), &buffers[i]), "clSetKernelArg");
  }
  require(clSetKernelArg(kernel, buffer_count, cell_count * sizeof(int64_t), cells),
          "clSetKernelArg");
  const size_t lanes = OARLOCK_GROUP_SIZE;
  const size_t total = groups * lanes;
  if (graph == nullptr) {
    return require(clEnqueueNDRangeKernel(queue_of(stream), kernel, 1, nullptr, &total, &lanes, 0,
                                          nullptr, nullptr),
                   "clEnqueueNDRangeKernel");
  }
  const std::vector<cl_sync_point_khr> before = std::exchange(graph->latest_command, {0});
  require(device_of(device).record_kernel(
              graph->buffer, nullptr, nullptr, kernel, 1, nullptr, &total, &lanes, before.size(),
              before.empty() ? nullptr : before.data(), graph->latest_command.data(), nullptr),
          "clCommandNDRangeKernelKHR");
}

void begin_capture(void* device, void* stream) {
  cl_command_queue queue = queue_of(stream);
  auto* const buffer = made("clCreateCommandBufferKHR", [&](cl_int* status) {
    return device_of(device).create_buffer(1, &queue, nullptr, status);
  });
  static_cast<Stream*>(stream)->recording.reset(new Graph{buffer, queue});
}

void end_capture(void* device, void* stream, void** finished) {
  std::unique_ptr<Graph> graph = std::move(static_cast<Stream*>(stream)->recording);
  require(device_of(device).finalize_buffer(graph->buffer), "clFinalizeCommandBufferKHR");
  *finished = graph.release();
}

void order(cl_command_queue later, cl_command_queue earlier) {
  cl_event event = mark(earlier);
  const cl_int status = clEnqueueBarrierWithWaitList(later, 1, &event, nullptr);
  clReleaseEvent(event);
  require(status, "clEnqueueBarrierWithWaitList");
}

void replay(void* device, void* stream, void* recorded) {
  const Graph& graph = *static_cast<Graph*>(recorded);
  if (graph.latest_command.empty()) return;
  require(clFinish(graph.queue), "clFinish");
  order(graph.queue, queue_of(stream));
  require(device_of(device).enqueue_buffer(0, nullptr, graph.buffer, 0, nullptr, nullptr),
          "clEnqueueCommandBufferKHR");
  order(queue_of(stream), graph.queue);
}

void destroy_graph(void* device, void* recorded) {
  const std::unique_ptr<Graph> graph(static_cast<Graph*>(recorded));
  clFinish(graph->queue);
  device_of(device).release_buffer(graph->buffer);
  std::ranges::for_each(graph->kernels, clReleaseKernel);
}

constexpr OarlockPlugin kPlugin{
    .size = sizeof(OarlockPlugin),
    .version = OARLOCK_PLUGIN_VERSION,
    .type = "opencl",
    .last_error = last_error,
    .count_devices = guarded<count_devices>,
    .open_device = guarded<open_device>,
    .allocate = guarded<allocate>,
    .free = release,
    .upload = guarded<upload>,
    .download = guarded<download>,
    .synchronize = guarded<synchronize>,
    .create_stream = guarded<create_stream>,
    .record_event = guarded<record_event>,
    .wait_event = guarded<wait_event>,
    .query_event = guarded<query_event>,
    .time_events = guarded<time_events>,
    .destroy_event = destroy_event,
    .compile = guarded<compile>,
    .load = guarded<load>,
    .launch = guarded<launch>,
    .find_kernel = find_kernel,
    .begin_capture = guarded<begin_capture>,
    .end_capture = guarded<end_capture>,
    .replay = guarded<replay>,
    .destroy_graph = destroy_graph,
};

}  // namespace

void require(cl_int status, const char* call) {
  if (status == CL_SUCCESS) return;
  const bool is_full = status == CL_MEM_OBJECT_ALLOCATION_FAILURE ||
                       status == CL_INVALID_BUFFER_SIZE || status == CL_OUT_OF_HOST_MEMORY;
  throw Failure(std::string(is_full ? "it is out of memory; " : "") + call +
                    " gave OpenCL's error " + std::to_string(status),
                is_full);
}

cl_command_queue queue_of(void* stream) { return static_cast<Stream*>(stream)->queue; }

}  // namespace oarlock::plugins::opencl

OarlockStatus oarlock_plugin_init(const OarlockHost* /*host*/, const OarlockPlugin** plugin) {
  *plugin = &oarlock::plugins::opencl::kPlugin;
  return OARLOCK_OK;
}
