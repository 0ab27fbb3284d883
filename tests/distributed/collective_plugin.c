// The OpenCL plug-in under the type "collective", with collectives of its own. It stands in for
// NCCL, and serves only groups of all ranks.
#include <dlfcn.h>
#include <mpi.h>
#include <oarlock/plugin.h>
#include <stdlib.h>
#include <string.h>

static OarlockPlugin table;
static const char kName[OARLOCK_COMMUNICATOR_NAME_BYTES] = "made by the first rank";

// The tests read these.
void* collective_stream;
void* upload_stream;
int collective_count;

static OarlockStatus (*upload)(void*, void*, void*, int64_t, const void*, int64_t);
static OarlockStatus note_upload(void* device, void* stream, void* memory, int64_t offset,
                                 const void* source, int64_t bytes) {
  upload_stream = stream;
  return upload(device, stream, memory, offset, source, bytes);
}

static OarlockStatus name_communicator(void* device, void* name) {
  memcpy(name, kName, sizeof(kName));
  return OARLOCK_OK;
}

static OarlockStatus create_communicator(void* device, const void* name, int32_t rank, int32_t size,
                                         void** communicator) {
  if (memcmp(name, kName, sizeof(kName)) != 0) return OARLOCK_FAILED;
  *communicator = malloc(sizeof(MPI_Comm));
  return MPI_Comm_split(MPI_COMM_WORLD, 0, rank, *communicator);
}

static void exchange(MPI_Comm group, const OarlockCollective* c, char* in, char* out) {
  const MPI_Op op = (MPI_Op[]){MPI_SUM, MPI_MAX, MPI_MIN, MPI_PROD}[c->reduction];
  const MPI_Datatype type = c->dtype == OARLOCK_FLOAT32   ? MPI_FLOAT
                            : c->dtype == OARLOCK_FLOAT64 ? MPI_DOUBLE
                            : c->dtype == OARLOCK_INT32   ? MPI_INT32_T
                                                          : MPI_INT64_T;
  const int bytes = c->count * c->item_bytes;
  if (c->kind == OARLOCK_ALL_REDUCE) MPI_Allreduce(in, out, c->count, type, op, group);
  if (c->kind == OARLOCK_REDUCE) MPI_Reduce(in, out, c->count, type, op, c->peer, group);
  if (c->kind == OARLOCK_REDUCE_SCATTER)
    MPI_Reduce_scatter_block(in, out, c->count, type, op, group);
  if (c->kind == OARLOCK_BROADCAST)
    MPI_Bcast(memcpy(out, in, bytes), bytes, MPI_BYTE, c->peer, group);
  if (c->kind == OARLOCK_ALL_GATHER)
    MPI_Allgather(in, bytes, MPI_BYTE, out, bytes, MPI_BYTE, group);
  if (c->kind == OARLOCK_ALL_TO_ALL) MPI_Alltoall(in, bytes, MPI_BYTE, out, bytes, MPI_BYTE, group);
  if (c->kind == OARLOCK_SCATTER)
    MPI_Scatter(in, bytes, MPI_BYTE, out, bytes, MPI_BYTE, c->peer, group);
}

static OarlockStatus run_collective(void* device, void* stream, void* communicator,
                                    const OarlockCollective* c) {
  collective_stream = stream;
  ++collective_count;
  const MPI_Comm group = *(MPI_Comm*)communicator;
  int size = 0;
  MPI_Comm_size(group, &size);
  const int64_t block = c->count * c->item_bytes;
  const int gets_blocks = c->kind == OARLOCK_ALL_GATHER || c->kind == OARLOCK_ALL_TO_ALL;
  const int64_t in_bytes = c->kind >= OARLOCK_REDUCE_SCATTER ? block * size : block;
  char* in = calloc(size, block);
  char* out = calloc(size, block);
  OarlockStatus status = OARLOCK_OK;
  if (c->input != NULL)
    status |= table.download(device, stream, in, c->input, c->input_offset, in_bytes);
  exchange(group, c, in, out);
  if (c->output != NULL) {
    status |= upload(device, stream, c->output, c->output_offset, out,
                     gets_blocks ? block * size : block);
  }
  free(in);
  free(out);
  return status;
}

OarlockStatus oarlock_plugin_init(const OarlockHost* host, const OarlockPlugin** plugin) {
  OarlockStatus (*init)(const OarlockHost*, const OarlockPlugin**) =
      dlsym(dlopen(ORIGINAL, RTLD_NOW), "oarlock_plugin_init");
  init(host, plugin);
  table = **plugin;
  table.type = "collective";
  upload = table.upload;
  table.upload = note_upload;
  table.name_communicator = name_communicator;
  table.create_communicator = create_communicator;
  table.run_collective = run_collective;
  *plugin = &table;
  return OARLOCK_OK;
}
