// The C interface between Oarlock and a device. A plug-in is a shared library that exports
// oarlock_plugin_init, and needs to link nothing of Oarlock's. docs/plugins.md is the guide.
//
// Structs that begin with their size only ever grow at the end. OARLOCK_PLUGIN_VERSION changes only
// if that is not enough.
//
// The host makes one call at a time on a device, from any thread. Only those marked "concurrent"
// may overlap with others.
#ifndef OARLOCK_PLUGIN_H
#define OARLOCK_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define OARLOCK_PLUGIN_VERSION 1

typedef int32_t OarlockStatus;
enum { OARLOCK_OK, OARLOCK_FAILED, OARLOCK_OUT_OF_MEMORY };

enum {
  OARLOCK_BOOL,
  OARLOCK_UINT8,
  OARLOCK_INT8,
  OARLOCK_INT16,
  OARLOCK_INT32,
  OARLOCK_INT64,
  OARLOCK_FLOAT16,
  OARLOCK_BFLOAT16,
  OARLOCK_FLOAT32,
  OARLOCK_FLOAT64,
  OARLOCK_COMPLEX64,
  OARLOCK_COMPLEX128
};

// The work-items in each group of a portable kernel.
#define OARLOCK_GROUP_SIZE 256
// The version of the operands and attributes that the host gives to each op's kernel.
#define OARLOCK_SCHEMA_VERSION 1

typedef struct OarlockHost {
  size_t size;
  uint32_t version;
  // The value of a flag such as "FLAGS_cudnn_deterministic", or 0 if there is no such number.
  int64_t (*flag)(const char* name);
} OarlockHost;

// It lives as long as the process.
typedef struct OarlockDeviceInfo {
  size_t size;
  const char* model;
  // All that a compiled binary depends on beside its source: chip, compiler and options.
  const char* compiler;
  int64_t memory_bytes;
  int32_t can_compile;
  int32_t can_capture;
  int32_t capability;  // An NVIDIA GPU's compute capability: 90 for 9.0. Otherwise 0.
} OarlockDeviceInfo;

typedef struct OarlockTensor {
  void* memory;  // From allocate(). Null in accepts(), and if there are no elements.
  int64_t byte_offset;
  int32_t dtype;
  int32_t rank;  // -1 for an absent operand or result.
  const int64_t* shape;
  const int64_t* strides;  // In elements. They may be zero or negative.
} OarlockTensor;

typedef struct OarlockCall {
  size_t size;
  void* device;
  void* stream;
  int32_t dtype;
  int32_t input_count;
  int32_t output_count;
  int32_t attr_count;
  const OarlockTensor* inputs;
  const OarlockTensor* outputs;
  const int64_t* attrs;  // A real number is the bits of a double.
  int32_t is_captured;
  // For run(): memory for the work that this call queues, or null if there is none left.
  void* (*scratch)(const struct OarlockCall* call, int64_t bytes);
  void* host_state;
} OarlockCall;

typedef struct OarlockKernel {
  size_t size;
  // Optional. It sees shapes, strides and dtypes, and returns 0 to leave the call to another
  // kernel.
  int32_t (*accepts)(const OarlockCall* call);
  OarlockStatus (*run)(const OarlockCall* call);
  // With 0, inputs arrive contiguous, and so does the result of an element-wise op.
  int32_t takes_strides;
  int32_t can_be_captured;
} OarlockKernel;

// The collectives. With n ranks, "blocks" are n runs of `count` elements, in the ranks' order.
enum {
  OARLOCK_ALL_REDUCE,      // A block from each; a block to each.
  OARLOCK_BROADCAST,       // A block from the peer; a block to each.
  OARLOCK_REDUCE,          // A block from each; a block to the peer.
  OARLOCK_ALL_GATHER,      // A block from each; blocks to each.
  OARLOCK_REDUCE_SCATTER,  // Blocks from each; a block to each.
  OARLOCK_SCATTER,         // Blocks from the peer; a block to each.
  OARLOCK_ALL_TO_ALL,      // Blocks from each; blocks to each.
  // Only transports (oarlock/transport.h) get these three.
  OARLOCK_SEND,
  OARLOCK_RECV,
  OARLOCK_BARRIER
};
enum { OARLOCK_SUM, OARLOCK_MAX, OARLOCK_MIN, OARLOCK_PRODUCT };

typedef struct OarlockCollective {
  size_t size;
  int32_t kind;
  int32_t reduction;
  int32_t peer;  // A rank of the communicator.
  // Of a reduction: int32, int64, float32 or float64. Otherwise any.
  int32_t dtype;
  int64_t item_bytes;
  int64_t count;  // Up to INT32_MAX. Only a send or recv may be empty.
  // From allocate(), or for a transport addresses. Null where this rank gives or gets nothing.
  void* input;
  int64_t input_offset;
  void* output;
  int64_t output_offset;
} OarlockCollective;

#define OARLOCK_COMMUNICATOR_NAME_BYTES 128

typedef struct OarlockPlugin {
  size_t size;
  uint32_t version;
  const char* type;  // As in "opencl:0".
  // Optional, and ends with null: ops that must run on the CPU.
  const char* const* unsupported_ops;

  // Required. Work on one stream runs in order; without create_stream, `stream` is null.
  // Why this thread's latest call failed.
  const char* (*last_error)(void);
  OarlockStatus (*count_devices)(int32_t* count);
  OarlockStatus (*open_device)(int32_t index, void** device, const OarlockDeviceInfo** info);
  // `memory` need not be an address, but is not null. On the device it is aligned to 64 bytes.
  OarlockStatus (*allocate)(void* device, int64_t bytes, void** memory);
  // No queued work uses the memory any more.
  void (*free)(void* device, void* memory);
  // Both are done with the host's memory when they return. download is concurrent.
  OarlockStatus (*upload)(void* device, void* stream, void* memory, int64_t offset,
                          const void* source, int64_t bytes);
  OarlockStatus (*download)(void* device, void* stream, void* destination, void* memory,
                            int64_t offset, int64_t bytes);
  // Concurrent.
  OarlockStatus (*synchronize)(void* device, void* stream);

  // Optional, all or none. Streams are reused, and never destroyed.
  OarlockStatus (*create_stream)(void* device, void** stream);
  // Makes a new event, which happens after the work that the stream has so far.
  OarlockStatus (*record_event)(void* device, void* stream, void** event);
  // Later work on the stream waits for the event, even if that is destroyed meanwhile.
  OarlockStatus (*wait_event)(void* device, void* stream, void* event);
  // With `waits`, it returns once the event has happened. Concurrent.
  OarlockStatus (*query_event)(void* device, void* event, int32_t waits, int32_t* has_happened);
  OarlockStatus (*time_events)(void* device, void* first, void* second, double* milliseconds);
  void (*destroy_event)(void* device, void* event);

  // Optional, all or none. They unlock the portable kernels, whose source is both OpenCL C 1.2 and
  // CUDA C. Compile without fast math, and without contracting a * b + c.
  // Calls keep(state, binary, bytes) once. The host caches binaries on disk. Concurrent.
  OarlockStatus (*compile)(void* device, const char* source,
                           void (*keep)(void* state, const void* binary, size_t bytes),
                           void* state);
  OarlockStatus (*load)(void* device, const void* binary, size_t bytes, const char* name,
                        void** kernel);
  // The kernel's parameters are the buffers, then one struct of the cells: 1,024 bytes at most.
  OarlockStatus (*launch)(void* device, void* stream, void* kernel, int64_t groups,
                          void* const* buffers, int32_t buffer_count, const int64_t* cells,
                          int32_t cell_count);

  // Optional: a kernel of the vendor's own, or null. It is asked once for each op and dtype.
  const OarlockKernel* (*find_kernel)(void* device, const char* op, int32_t schema_version,
                                      int32_t dtype);

  // Optional, all or none, and they need streams and launch. Between the first two, the stream
  // records launches and kernels that can be captured, and gets no other work.
  OarlockStatus (*begin_capture)(void* device, void* stream);
  OarlockStatus (*end_capture)(void* device, void* stream, void** graph);
  // On any stream, and perhaps before its last replay has finished.
  OarlockStatus (*replay)(void* device, void* stream, void* graph);
  // A replay that is still queued must finish.
  void (*destroy_graph)(void* device, void* graph);

  // Optional, all or none, and they need streams. Without them, collectives go through the host.
  // One rank makes a name, and the host hands it to the others.
  OarlockStatus (*name_communicator)(void* device, void* name);
  // It may wait for the other ranks. Communicators are never destroyed. Concurrent.
  OarlockStatus (*create_communicator)(void* device, const void* name, int32_t rank, int32_t size,
                                       void** communicator);
  OarlockStatus (*run_collective)(void* device, void* stream, void* communicator,
                                  const OarlockCollective* collective);
} OarlockPlugin;

// Points `plugin` to a table that lives as long as the process. It should not touch a driver yet.
__attribute__((visibility("default"))) OarlockStatus oarlock_plugin_init(
    const OarlockHost* host, const OarlockPlugin** plugin);

#ifdef __cplusplus
}
#endif

#endif
