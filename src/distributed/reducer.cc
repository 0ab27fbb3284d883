#include "distributed/reducer.h"

#include <algorithm>
#include <span>

#include "autograd/hooks.h"
#include "core/log.h"
#include "distributed/launch.h"
#include "lazy/context.h"
#include "oarlock/ops/reduce/logic.h"
#include "ops/autocast/state.h"
#include "ops/common.h"

namespace oarlock::distributed {
namespace {

constexpr const char* kName = "DataParallel";

}  // namespace

Reducer::Reducer(const DataParallelOptions& options, const Group& channel)
    : options_(options), channel_(channel) {}

Reducer::~Reducer() {
  for (const Entry& entry : entries_) entry.hook.remove();
  for (Bucket& bucket : buckets_) bucket.abandon();
}

void Reducer::watch(const DataParallel::Named& parameters) {
  const auto is_same = [](const auto& named, const Tensor& x) { return named.second.is_same(x); };
  if (channel_.size() == 1 || std::ranges::equal(parameters, parameters_, is_same)) return;
  check(parameters_.empty() || parameters.size() == parameters_.size(), kName,
        "it was made with {} parameters, and got {}", parameters_.size(), parameters.size());
  buckets_.clear();
  parameters_.resize(parameters.size());
  entries_.resize(parameters.size());
  for (int i = 0; i < std::ssize(parameters); ++i) {
    const Tensor& parameter = parameters_[i] = parameters[i].second;
    Entry& entry = entries_[i];
    entry.hook.remove();
    entry = {.name = parameters[i].first, .arrival = entry.arrival};
    if (!is_inexact(parameter.dtype())) continue;
    // One that is frozen now may be trained later.
    const bool is_frozen = parameter.stop_gradient();
    parameter.set_stop_gradient(false);
    entry.hook = watch_leaf(
        parameter,
        [weak = weak_from_this()] {
          if (const auto self = weak.lock()) self->open_pass_if_due();
        },
        [weak = weak_from_this(), i] {
          if (const auto self = weak.lock()) self->on_gradient(i);
        });
    parameter.set_stop_gradient(is_frozen);
  }
}

void Reducer::mark_forward(const std::vector<Tensor>& outputs) {
  if (channel_.size() == 1 || !is_grad_enabled()) return;
  note_effect("it called a DataParallel");
  is_explained_ = true;
  is_marked_ = syncs;
  // Another pass may come between, and use the mark up. The graph also keeps this reducer until
  // its pass has ended, since the program may drop its DataParallel before that.
  for (const Tensor& output : outputs) {
    if (!syncs || output.is_leaf()) continue;
    register_hook(output, [self = shared_from_this()](const Tensor& /*gradient*/) {
      self->is_marked_ = true;
      BackwardScope::add_closing_hook(INT64_MAX, [self](bool) {});
      return Tensor();
    });
  }
}

void Reducer::on_gradient(int index) {
  Entry& entry = entries_[index];
  if (entry.arrival == 0) entry.arrival = ++arrivals_;
  open_pass_if_due();
  if (!is_in_pass_) {
    if (syncs && !std::exchange(is_explained_, true)) {
      write_log(
          "DataParallel: these gradients are not averaged, since forward did not go through it");
    }
    return;
  }
  if (const Tensor gradient = parameters_[index].grad();
      gradient.defined() && requires_grad(gradient)) {
    fail(
        ErrorKind::kUnimplemented, kName,
        "backward with create_graph=True gave '{}' a gradient with a graph, which an average would "
        "lose; use grad() for such gradients, or run that pass under no_sync",
        entry.name);
  }
  if (entry.bucket < 0) return;
  entry.is_late = entry.bucket < static_cast<int>(started_count_);
  if (std::exchange(entry.is_awaited, false)) --awaited_counts_[entry.bucket];
  start_buckets(/*even_unfilled=*/false);
}

void Reducer::open_pass_if_due() {
  if (is_in_pass_ || !(options_.needs_marks ? is_marked_ : syncs)) return;
  BackwardScope::add_closing_hook(channel_.communicator().number,
                                  [self = shared_from_this()](bool has_succeeded) {
                                    self->is_in_pass_ = self->is_marked_ = false;
                                    has_succeeded ? self->close_pass() : self->give_up_pass();
                                  });
  is_in_pass_ = true;
  started_count_ = 0;
  awaited_counts_.assign(buckets_.size(), 0);
  for (size_t i = 0; i < entries_.size(); ++i) {
    Entry& entry = entries_[i];
    entry.is_late = false;
    entry.is_awaited = entry.bucket >= 0 && requires_grad(parameters_[i]);
    if (entry.is_awaited) ++awaited_counts_[entry.bucket];
  }
}

void Reducer::start_buckets(bool even_unfilled) {
  while (started_count_ < buckets_.size() &&
         (even_unfilled || awaited_counts_[started_count_] == 0)) {
    const NoGrad no_grad;
    const AutoCastOff off;
    buckets_[started_count_].start(parameters_, channel_);
    ++started_count_;
  }
}

// A rank stands as its number plus one. The last cell names one whose pass has failed.
std::vector<int64_t> Reducer::own_findings(bool has_failed) const {
  const int64_t self = channel_.ranks()[channel_.rank()] + 1;
  std::vector<int64_t> findings(entries_.size() * kFindings + 1);
  findings.back() = has_failed ? self : 0;
  for (size_t i = 0; i < entries_.size(); ++i) {
    const Entry& entry = entries_[i];
    const Tensor gradient = parameters_[i].grad();
    int64_t* own = &findings[i * kFindings];
    own[kArrival] = gradient.defined() ? entry.arrival : 0;
    own[kIsDense] = gradient.defined() && !gradient.is_selected_rows() ? 1 : 0;
    own[kIsLate] = entry.is_late ? 1 : 0;
    own[kMissedBy] = entry.arrival == 0 && requires_grad(parameters_[i]) ? self : 0;
  }
  return findings;
}

void Reducer::close_pass() {
  const NoGrad no_grad;
  const AutoCastOff off;
  start_buckets(/*even_unfilled=*/true);
  const std::vector<int64_t> findings = largest_over_ranks(own_findings(false), channel_);
  if (findings.back() > 0) {
    for (Bucket& bucket : buckets_) bucket.abandon();
    fail(ErrorKind::kPreconditionNotMet, kName,
         "backward failed on rank {}, so the gradients were not averaged", findings.back() - 1);
  }
  std::vector<bool> is_in_time(entries_.size());
  std::vector<int> left_over;
  std::vector<int> sparse;
  int unused = -1;
  for (int i = 0; i < std::ssize(entries_); ++i) {
    const int64_t* found = &findings[size_t{kFindings} * i];
    entries_[i].arrival = 0;
    if (unused < 0 && found[kMissedBy] > 0) unused = i;
    if (found[kArrival] == 0) continue;
    is_in_time[i] = found[kIsDense] != 0 && entries_[i].bucket >= 0 && found[kIsLate] == 0;
    if (!is_in_time[i]) (found[kIsDense] != 0 ? left_over : sparse).push_back(i);
  }
  arrivals_ = 0;

  for (Bucket& bucket : buckets_) bucket.finish(parameters_, is_in_time, channel_.size());
  const std::vector<bool> all(entries_.size(), true);
  for (Bucket& bucket : plan_buckets(parameters_, left_over, options_)) {
    bucket.start(parameters_, channel_);
    bucket.finish(parameters_, all, channel_.size());
  }
  for (const int i : sparse) average_rows(parameters_[i], channel_);
  if (std::ranges::any_of(left_over, [&](int i) { return entries_[i].bucket < 0; }))
    replan(findings);

  if (unused >= 0 && !options_.find_unused_parameters) {
    fail(ErrorKind::kPreconditionNotMet, kName,
         "backward did not reach the parameter '{}' on rank {}; if that is meant, pass "
         "find_unused_parameters=True",
         entries_[unused].name, findings[size_t{kFindings} * unused + kMissedBy] - 1);
  }
}

// It plays its part without waiting, so that the ranks stay in step and the others learn of it.
void Reducer::give_up_pass() noexcept {
  try {
    start_buckets(/*even_unfilled=*/true);
    all_reduce(host_numbers(own_findings(true)), ReduceOp::kMax,
               {.group = channel_, .sync_op = false})
        .abandon();
  } catch (const std::exception&) {
    // The pass's own error is the one to report, and the other ranks time out.
  }
  for (Bucket& bucket : buckets_) bucket.abandon();
}

// Those that have a bucket keep one, so that ranks which take turns with parameters settle down.
void Reducer::replan(const std::vector<int64_t>& findings) {
  const auto found = [&](int i, Finding what) { return findings[size_t{kFindings} * i + what]; };
  std::vector<int> order;
  for (int i = 0; i < std::ssize(entries_); ++i) {
    if (entries_[i].bucket >= 0 || (found(i, kArrival) > 0 && found(i, kIsDense) != 0)) {
      order.push_back(i);
    }
  }
  std::ranges::stable_sort(order, {}, [&](int i) {
    return found(i, kArrival) == 0 || found(i, kMissedBy) > 0 ? INT64_MAX : found(i, kArrival);
  });
  buckets_ = plan_buckets(parameters_, order, options_);
  for (int bucket = 0; bucket < std::ssize(buckets_); ++bucket) {
    for (const int i : buckets_[bucket].members) entries_[i].bucket = bucket;
  }
}

}  // namespace oarlock::distributed
