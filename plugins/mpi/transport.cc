// The transport on MPI.
#include "oarlock/transport.h"

#include <mpi.h>

#include <array>
#include <cstring>
#include <list>
#include <memory>
#include <mutex>

#include "common.h"

namespace oarlock::plugins::mpi {
namespace {

struct Note {
  std::array<char, OARLOCK_NOTE_BYTES> text;
  MPI_Request request;
};

// Never destroyed: the host leaves the job while the process exits.
struct State {
  MPI_Comm all = MPI_COMM_NULL;
  MPI_Comm host = MPI_COMM_NULL;
  MPI_Comm notes = MPI_COMM_NULL;
  std::list<Note> sent_notes;
  bool owns_mpi = false;
  // A program that started MPI itself may end it at any time.
  std::mutex ending;
  bool has_ended = false;
};
State& state = *new State;

void require(int status, const char* call) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text = {};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw Failure(std::string(call) + ": " + text.data());
}
#define CALL(name, ...) require(name(__VA_ARGS__), #name)

int note_end(MPI_Comm /*self*/, int /*key*/, void* /*value*/, void* /*extra*/) {
  const std::lock_guard lock(state.ending);
  state.has_ended = true;
  return MPI_SUCCESS;
}

void start_mpi() {
  int is_started = 0;
  int level = 0;
  CALL(MPI_Initialized, &is_started);
  state.owns_mpi = is_started == 0;
  if (state.owns_mpi) {
    CALL(MPI_Init_thread, nullptr, nullptr, MPI_THREAD_MULTIPLE, &level);
    // Open MPI raises some errors of other communicators on this one.
    CALL(MPI_Comm_set_errhandler, MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  } else {
    CALL(MPI_Query_thread, &level);
  }
  if (level < (state.owns_mpi ? MPI_THREAD_SERIALIZED : MPI_THREAD_MULTIPLE)) {
    throw Failure(
        "Oarlock calls MPI from a thread of its own, so start it with MPI_THREAD_MULTIPLE");
  }
  int key = 0;
  CALL(MPI_Comm_create_keyval, MPI_COMM_NULL_COPY_FN, note_end, &key, nullptr);
  CALL(MPI_Comm_set_attr, MPI_COMM_SELF, key, nullptr);
}

void join(OarlockJob* job) {
  start_mpi();
  CALL(MPI_Comm_dup, MPI_COMM_WORLD, &state.all);
  CALL(MPI_Comm_set_errhandler, state.all, MPI_ERRORS_RETURN);
  CALL(MPI_Comm_dup, state.all, &state.notes);
  CALL(MPI_Comm_split_type, state.all, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &state.host);
  CALL(MPI_Comm_rank, state.all, &job->rank);
  CALL(MPI_Comm_size, state.all, &job->rank_count);
  job->all_ranks = &state.all;
  job->host_ranks = &state.host;
}

void create_communicator(const int32_t* ranks, int32_t count, void** communicator) {
  constexpr int kTag = 1;  // Messages and notes have 0.
  MPI_Group all = MPI_GROUP_NULL;
  MPI_Group members = MPI_GROUP_NULL;
  auto made = std::make_unique<MPI_Comm>();
  CALL(MPI_Comm_group, state.all, &all);
  CALL(MPI_Group_incl, all, count, ranks, &members);
  CALL(MPI_Comm_create_group, state.all, members, kTag, made.get());
  CALL(MPI_Comm_set_errhandler, *made, MPI_ERRORS_RETURN);
  CALL(MPI_Group_free, &members);
  CALL(MPI_Group_free, &all);
  *communicator = made.release();
}

// What is only moved needs just its size.
MPI_Datatype type_of(const OarlockCollective& c) {
  if (c.dtype == OARLOCK_FLOAT32) return MPI_FLOAT;
  if (c.dtype == OARLOCK_FLOAT64) return MPI_DOUBLE;
  switch (c.item_bytes) {
    case 1:
      return MPI_INT8_T;
    case 2:
      return MPI_INT16_T;
    case 4:
      return MPI_INT32_T;
    case 8:
      return MPI_INT64_T;
    default:
      return MPI_C_DOUBLE_COMPLEX;
  }
}

void begin(MPI_Comm group, const OarlockCollective& c, MPI_Request* request) {
  const std::array<MPI_Op, 4> reductions = {MPI_SUM, MPI_MAX, MPI_MIN, MPI_PROD};
  MPI_Op op = reductions.at(c.reduction);
  MPI_Datatype type = type_of(c);
  const auto count = static_cast<int>(c.count);
  switch (c.kind) {
    case OARLOCK_ALL_REDUCE:
      return CALL(MPI_Iallreduce, c.input, c.output, count, type, op, group, request);
    case OARLOCK_BROADCAST:
      if (c.input != nullptr) std::memcpy(c.output, c.input, c.count * c.item_bytes);
      return CALL(MPI_Ibcast, c.output, count, type, c.peer, group, request);
    case OARLOCK_REDUCE:
      return CALL(MPI_Ireduce, c.input, c.output, count, type, op, c.peer, group, request);
    case OARLOCK_ALL_GATHER:
      return CALL(MPI_Iallgather, c.input, count, type, c.output, count, type, group, request);
    case OARLOCK_REDUCE_SCATTER:
      return CALL(MPI_Ireduce_scatter_block, c.input, c.output, count, type, op, group, request);
    case OARLOCK_SCATTER:
      return CALL(MPI_Iscatter, c.input, count, type, c.output, count, type, c.peer, group,
                  request);
    case OARLOCK_ALL_TO_ALL:
      return CALL(MPI_Ialltoall, c.input, count, type, c.output, count, type, group, request);
    case OARLOCK_SEND:
      return CALL(MPI_Isend, c.input, count, type, c.peer, 0, group, request);
    case OARLOCK_RECV:
      return CALL(MPI_Irecv, c.output, count, type, c.peer, 0, group, request);
    case OARLOCK_BARRIER:
      return CALL(MPI_Ibarrier, group, request);
    default:
      throw Failure("there is no such collective");
  }
}

void start(void* communicator, const OarlockCollective* collective, void** request) {
  const std::lock_guard lock(state.ending);
  auto made = std::make_unique<MPI_Request>(MPI_REQUEST_NULL);
  if (!state.has_ended) {
    begin(*static_cast<MPI_Comm*>(communicator), *collective, made.get());
  } else if (collective->kind != OARLOCK_BARRIER) {  // All ranks met in MPI_Finalize.
    throw Failure("the program has called MPI_Finalize");
  }
  *request = made.release();
}

void test(void* request, int32_t* is_done) {
  const std::lock_guard lock(state.ending);
  auto* own = static_cast<MPI_Request*>(request);
  *is_done = 1;
  const int status = *own == MPI_REQUEST_NULL ? MPI_SUCCESS
                     : state.has_ended        ? MPI_ERR_REQUEST
                                              : MPI_Test(own, is_done, MPI_STATUS_IGNORE);
  if (status != MPI_SUCCESS || *is_done != 0) delete own;
  if (status != MPI_SUCCESS && state.has_ended)
    throw Failure("the program has called MPI_Finalize");
  require(status, "MPI_Test");
}

void send_note(int32_t rank, const char* text) {
  const std::lock_guard lock(state.ending);
  if (state.has_ended) return;
  state.sent_notes.remove_if([](Note& note) {
    int is_sent = 0;
    return MPI_Test(&note.request, &is_sent, MPI_STATUS_IGNORE) == MPI_SUCCESS && is_sent != 0;
  });
  Note& note = state.sent_notes.emplace_back();
  std::memcpy(note.text.data(), text, OARLOCK_NOTE_BYTES);
  CALL(MPI_Isend, note.text.data(), OARLOCK_NOTE_BYTES, MPI_CHAR, rank, 0, state.notes,
       &note.request);
}

void receive_note(int32_t* rank, char* text) {
  const std::lock_guard lock(state.ending);
  *rank = -1;
  int has_one = 0;
  MPI_Status status;
  if (!state.has_ended) CALL(MPI_Iprobe, MPI_ANY_SOURCE, 0, state.notes, &has_one, &status);
  if (has_one == 0) return;
  CALL(MPI_Recv, text, OARLOCK_NOTE_BYTES, MPI_CHAR, status.MPI_SOURCE, 0, state.notes,
       MPI_STATUS_IGNORE);
  *rank = status.MPI_SOURCE;
}

void leave() {
  if (state.owns_mpi && !state.has_ended) require(MPI_Finalize(), "MPI_Finalize");
}

void abort_job(int32_t exit_status) {
  if (!state.has_ended) MPI_Abort(MPI_COMM_WORLD, exit_status);
}

constexpr OarlockTransport kTransport{
    .size = sizeof(OarlockTransport),
    .version = OARLOCK_TRANSPORT_VERSION,
    .last_error = last_error,
    .join = guarded<join>,
    .create_communicator = guarded<create_communicator>,
    .start = guarded<start>,
    .test = guarded<test>,
    .send_note = guarded<send_note>,
    .receive_note = guarded<receive_note>,
    .leave = guarded<leave>,
    .abort = abort_job,
};

}  // namespace
}  // namespace oarlock::plugins::mpi

const OarlockTransport* oarlock_transport() { return &oarlock::plugins::mpi::kTransport; }
