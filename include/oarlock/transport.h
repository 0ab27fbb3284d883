// The C interface between Oarlock and the library that moves host memory between ranks. The one
// that comes with Oarlock is MPI. The rules of oarlock/plugin.h hold here too.
//
// The host makes one call at a time, from any thread.
#ifndef OARLOCK_TRANSPORT_H
#define OARLOCK_TRANSPORT_H

#include "oarlock/plugin.h"

#ifdef __cplusplus
extern "C" {
#endif

#define OARLOCK_TRANSPORT_VERSION 1
// A note is a short text between two ranks, outside the order of their collectives.
#define OARLOCK_NOTE_BYTES 256

typedef struct OarlockJob {
  size_t size;
  int32_t rank;
  int32_t rank_count;
  void* all_ranks;   // A communicator.
  void* host_ranks;  // That of the ranks on this host.
} OarlockJob;

typedef struct OarlockTransport {
  size_t size;
  uint32_t version;
  const char* (*last_error)(void);

  // Only these two may wait for other ranks, and leave().
  OarlockStatus (*join)(OarlockJob* job);
  // Only the `ranks`, which count in the whole job, call it.
  OarlockStatus (*create_communicator)(const int32_t* ranks, int32_t count, void** communicator);

  OarlockStatus (*start)(void* communicator, const OarlockCollective* collective, void** request);
  // Moves the work on. The request is gone once it is done, or has failed.
  OarlockStatus (*test)(void* request, int32_t* is_done);

  OarlockStatus (*send_note)(int32_t rank, const char* note);
  // Sets `rank` to -1 if there is none.
  OarlockStatus (*receive_note)(int32_t* rank, char* note);

  // Every rank has finished.
  OarlockStatus (*leave)(void);
  // Ends all ranks.
  void (*abort)(int32_t exit_status);
} OarlockTransport;

// The table lives as long as the process.
__attribute__((visibility("default"))) const OarlockTransport* oarlock_transport(void);

#ifdef __cplusplus
}
#endif

#endif
