// Collectives on NCCL, where its header is installed.
#include "device.h"

#if __has_include(<nccl.h>)
#include <nccl.h>

#include <array>
#include <cstring>

namespace oarlock::plugins::cuda {
namespace {

static_assert(sizeof(ncclUniqueId) == OARLOCK_COMMUNICATOR_NAME_BYTES);

struct Communicator {
  ncclComm_t native = nullptr;
  int size = 0;
};

void require(ncclResult_t status, const char* call) {
  if (status == ncclSuccess) return;
  throw Failure(std::string(call) + ": " + OARLOCK_FUNCTION(kNccl, ncclGetErrorString)(status) +
                "; " + OARLOCK_FUNCTION(kNccl, ncclGetLastError)(nullptr));
}
#define NCCL(name, ...) require(OARLOCK_FUNCTION(kNccl, name)(__VA_ARGS__), #name)

ncclDataType_t number_type(int32_t dtype) {
  if (dtype == OARLOCK_INT32) return ncclInt32;
  if (dtype == OARLOCK_INT64) return ncclInt64;
  return dtype == OARLOCK_FLOAT32 ? ncclFloat32 : ncclFloat64;
}

// Scatter and all-to-all, which older versions of NCCL have only as messages.
void send_blocks(const Communicator& group, const OarlockCollective& c, const char* input,
                 char* output, CUstream stream) {
  const int64_t bytes = c.count * c.item_bytes;
  const bool is_scatter = c.kind == OARLOCK_SCATTER;
  NCCL(ncclGroupStart);
  try {
    for (int rank = 0; rank < group.size; ++rank) {
      if (input != nullptr)
        NCCL(ncclSend, input + rank * bytes, bytes, ncclInt8, rank, group.native, stream);
      if (is_scatter && rank != c.peer) continue;
      NCCL(ncclRecv, output + (is_scatter ? 0 : rank * bytes), bytes, ncclInt8, rank, group.native,
           stream);
    }
  } catch (const Failure&) {
    OARLOCK_FUNCTION(kNccl, ncclGroupEnd)();  // Or later calls would never start.
    throw;
  }
  NCCL(ncclGroupEnd);
}

}  // namespace

void name_communicator(void* device, void* name) {
  enter(device);
  NCCL(ncclGetUniqueId, static_cast<ncclUniqueId*>(name));
}

void create_communicator(void* device, const void* name, int32_t rank, int32_t size,
                         void** communicator) {
  enter(device);
  ncclUniqueId id;
  std::memcpy(&id, name, sizeof(id));
  auto made = std::make_unique<Communicator>(Communicator{.size = size});
  NCCL(ncclCommInitRank, &made->native, size, id, rank);
  *communicator = made.release();
}

void run_collective(void* device, void* queue, void* communicator,
                    const OarlockCollective* collective) {
  enter(device);
  const OarlockCollective& c = *collective;
  const Communicator& group = *static_cast<Communicator*>(communicator);
  auto* stream = static_cast<CUstream>(queue);
  const char* input = static_cast<char*>(c.input) + c.input_offset;
  char* output = static_cast<char*>(c.output) + c.output_offset;
  const int64_t bytes = c.count * c.item_bytes;
  const ncclDataType_t type = number_type(c.dtype);
  const ncclRedOp_t op = std::array{ncclSum, ncclMax, ncclMin, ncclProd}.at(c.reduction);
  switch (c.kind) {
    case OARLOCK_ALL_REDUCE:
      return NCCL(ncclAllReduce, input, output, c.count, type, op, group.native, stream);
    case OARLOCK_BROADCAST:
      return NCCL(ncclBroadcast, input, output, bytes, ncclInt8, c.peer, group.native, stream);
    case OARLOCK_REDUCE:
      return NCCL(ncclReduce, input, output, c.count, type, op, c.peer, group.native, stream);
    case OARLOCK_ALL_GATHER:
      return NCCL(ncclAllGather, input, output, bytes, ncclInt8, group.native, stream);
    case OARLOCK_REDUCE_SCATTER:
      return NCCL(ncclReduceScatter, input, output, c.count, type, op, group.native, stream);
    default:
      return send_blocks(group, c, input, output, stream);
  }
}

}  // namespace oarlock::plugins::cuda
#endif
