// The collective ops, and the tasks that wait for them.
#include "distributed/launch.h"

#include <algorithm>
#include <set>

#include "core/locks.h"
#include "core/log.h"
#include "core/row_block.h"
#include "distributed/encoding.h"
#include "lazy/op_queue.h"
#include "ops/autocast/state.h"
#include "ops/common.h"

namespace oarlock::distributed {
namespace {

template <bool kIsWait>
void infer(OpCall& op_call) {
  const CollectiveCall call = CollectiveCall::read(op_call.attrs);
  op_call.place = call.where();
  op_call.set_kernel_dtype(call.element_type());
  if (!kIsWait && call.ticket != CollectiveAttrs::kNoTicket) return;
  if (const auto shape = call.result_shape()) op_call.add_output(*shape, call.element_type());
}

template <size_t... kKinds>
auto define_ops(std::index_sequence<kKinds...> /*kinds*/) {
  return std::array{OpDef{.name = kCollectiveForms[kKinds].op,
                          .kind = OpKind::kCollective,
                          .infer = infer<false>,
                          .vjp = NoRule::kOutsideGraph}...};
}
const auto kOps = define_ops(std::make_index_sequence<kCollectiveForms.size()>());
const OpDef kWait{
    .name = kWaitOp,
    .kind = OpKind::kCollective,
    .infer = infer<true>,
    .vjp = NoRule::kOutsideGraph,
};

const OpDef kAbandon{
    .name = kAbandonOp,
    .kind = OpKind::kCollective,
    .infer = infer<false>,
    .vjp = NoRule::kOutsideGraph,
};

// The lowest number that no other task of the communicator holds.
class Ticket {
 public:
  explicit Ticket(int communicator) : key_(communicator, 0) {
    const std::lock_guard lock(mutex_of(kHeld));
    while (!kHeld->insert(key_).second) ++key_.second;
  }
  Ticket(const Ticket&) = delete;
  Ticket& operator=(const Ticket&) = delete;
  ~Ticket() {
    const std::lock_guard lock(mutex_of(kHeld));
    kHeld->erase(key_);
  }

  int64_t number() const { return key_.second; }

 private:
  static inline auto* const kHeld = new std::set<std::pair<int, int64_t>>;
  std::pair<int, int64_t> key_;
};

int64_t position_of_peer(const Request& request, const Communicator& group) {
  const CollectiveForm& form = form_of(request.kind);
  if (!form.has_peer) return 0;
  const auto found = std::ranges::find(group.ranks, request.peer);
  check(found != group.ranks.end(), form.op, "rank {} is not one of the {} ranks of {}",
        request.peer, group.size(), group.name);
  return found - group.ranks.begin();
}

// What becomes of an op's outputs.
struct Ending {
  void operator()(const Tensors& outputs) const {
    if (outputs.empty()) return;
    const NoGrad no_grad;
    const AutoCastOff off;
    deliver(encoding.decode(outputs[0]));
  }

  Encoding encoding;
  Delivery deliver;
};

}  // namespace

struct Task::Work {
  Ticket ticket;
  CollectiveCall call;
  Ending end;
};

Communicator& communicator_of(const Group& group, std::string_view op) {
  Communicator& communicator = group.communicator();
  check(communicator.rank >= 0, op, "rank {} is no member of {}", get_rank(), communicator.name);
  return communicator;
}

Task launch(const Request& request, const Options& options, Delivery deliver) {
  const CollectiveForm& form = form_of(request.kind);
  if (options.use_calc_stream && !options.sync_op) {
    fail(ErrorKind::kPreconditionNotMet, form.op, "use_calc_stream=True needs sync_op=True");
  }
  const Communicator& group = communicator_of(options.group, form.op);
  const Tensor& block = request.block;
  check_dense(block, form.op);
  const Encoding encoding = form.reduces
                                ? Encoding(block.dtype(), request.op, group.size(), form.op)
                                : Encoding(block.dtype());
  const int64_t most = INT32_MAX / (form.reduces && is_complex(block.dtype()) ? 2 : 1);
  check(block.numel() <= most, form.op, "it moves at most {} elements for each rank, got {}", most,
        block.numel());
  CollectiveCall call{{.kind = request.kind,
                       .communicator = group.number,
                       .reduction = encoding.reduction(),
                       .peer = position_of_peer(request, group),
                       .uses_compute_stream = options.use_calc_stream ? 1 : 0,
                       .dtype = static_cast<int64_t>(encoding.dtype()),
                       .place = block.place().id},
                      block.shape()};
  check(!call.is_between_two() || call.peer != group.rank, form.op,
        "rank {} cannot be its own peer", request.peer);

  const NoGrad no_grad;
  const AutoCastOff off;
  Tensor input;
  TensorRefs inputs;
  if (const std::optional<Shape> shape = call.shape_of(form.input)) {
    input = encoding.encode(reshape_exactly(request.input, *shape).to(block.place()));
    inputs.push_back(input);
  }
  const OpDef& op = kOps[static_cast<size_t>(request.kind)];
  Ending end{encoding, std::move(deliver)};
  if (options.sync_op) {
    end(apply_all(op, inputs, call.cells()));
    return {};
  }
  // NOLINTNEXTLINE(modernize-make-unique): Clang 14 cannot make an aggregate that way.
  std::unique_ptr<Task::Work> work(new Task::Work{Ticket(group.number), call, std::move(end)});
  work->call.ticket = work->ticket.number();
  apply_all(op, inputs, work->call.cells());
  return Task(std::move(work));
}

Tensor result_of(const Request& request, const Options& options) {
  Tensor result;
  launch(request, options, [&](const Tensor& delivered) { result = delivered; });
  return result;
}

Task::Task() = default;
Task::Task(std::unique_ptr<Work> work) : work_(std::move(work)) {}
Task::Task(Task&& other) noexcept = default;

Task& Task::operator=(Task&& other) noexcept {
  const Task dropped(std::exchange(work_, std::move(other.work_)));
  return *this;
}

Task::~Task() {
  try {
    if (work_ && work_->call.result_shape() && std::uncaught_exceptions() == 0) wait();
  } catch (const std::exception& error) {
    write_log(fmt::format("a task that nobody waited for has failed: {}", error.what()));
  }
  abandon();
}

void Task::wait() {
  if (const std::unique_ptr<Work> work = std::move(work_)) {
    work->end(apply_all(kWait, TensorRefs(), work->call.cells()));
  }
}

bool Task::is_completed() {
  if (!work_) return true;
  graph_break("it asked whether a collective has finished");
  if (!has_finished(work_->call)) return false;
  wait();
  return true;
}

void Task::abandon() noexcept {
  try {
    if (work_) apply_all(kAbandon, TensorRefs(), work_->call.cells());
  } catch (const std::exception&) {
    // It never began, so there is nothing to let go of.
  }
  work_.reset();
}

}  // namespace oarlock::distributed
