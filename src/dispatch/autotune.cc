#include "dispatch/autotune.h"

#include <algorithm>
#include <chrono>
#include <limits>
#include <optional>
#include <unordered_map>

#include "core/flags.h"
#include "core/locks.h"
#include "core/parallel.h"
#include "oarlock/autotune.h"
#include "op/kernel.h"

namespace oarlock {
namespace {

// Everything about a call that a kernel's speed depends on, apart from the values.
class Signature {
 public:
  explicit Signature(const OpCall& call) {
    add(reinterpret_cast<intptr_t>(&kernels_of(call.op)));
    add(static_cast<int64_t>(call.dtype));
    add(available_threads());
    add(call.attrs.size());
    for (int i = 0; i < call.attrs.size(); ++i) add(call.attrs[i]);
    add(call.inputs.size());
    for (int i = 0; i < call.inputs.size(); ++i) add(call.in(i));
    for (const Tensor& result : call.outputs) add(result);
  }

  std::string_view bytes() const {
    return {reinterpret_cast<const char*>(cells_.data()), cells_.size() * sizeof(int64_t)};
  }

 private:
  void add(int64_t cell) { cells_.push_back(cell); }
  void add(const Tensor& x) {
    if (!x.defined()) return add(-1);
    add(x.ndim() * kDTypeCount + static_cast<int>(x.dtype()));
    cells_.append(x.shape().begin(), x.shape().end());
    cells_.append(x.strides().begin(), x.strides().end());
  }

  SmallVector<int64_t, 64> cells_;
};

struct BytesHash : std::hash<std::string_view> {
  using is_transparent = void;
};

// mutex_of() guards it.
struct Tuner {
  int64_t start = 1;
  int64_t stop = 10;
  std::unordered_map<std::string, Library, BytesHash, std::equal_to<>> winners;
  std::vector<KernelChoice> choices;
};

// Never destroyed: ops may run while the process exits. Null until it is first needed.
Tuner* the_tuner = nullptr;
std::atomic<int64_t> step = 0;
std::atomic<Stopwatch> replaced_stopwatch = nullptr;

template <class Body>
auto with_tuner(const Body& body) {
  const std::lock_guard lock(mutex_of(&the_tuner));
  if (the_tuner == nullptr) the_tuner = new Tuner;
  return body(*the_tuner);
}

struct Rival {
  const Kernel* kernel;
  double seconds = std::numeric_limits<double>::infinity();
};
using Rivals = std::vector<Rival>;

// The candidates take turns, so that noise from the machine affects them all. The first round
// pays for loading, planning and page faults, and is not counted against the budget.
void race(Rivals& rivals, FunctionRef<double(const Kernel&)> trial) {
  constexpr int kMostRounds = 8;
  constexpr double kBudgetSeconds = 0.05;
  double spent = 0;
  for (int round = 0; round < kMostRounds && spent < kBudgetSeconds; ++round) {
    for (Rival& rival : rivals) {
      const double seconds = trial(*rival.kernel);
      rival.seconds = std::min(rival.seconds, seconds);
      if (round > 0) spent += seconds;
    }
  }
}

// The usual kernel wins a near tie, so that noise seldom changes a program's rounding.
Library winner_of(const Rivals& rivals, Library usual) {
  constexpr double kHeadStart = 0.95;
  const auto score = [&](const Rival& rival) {
    return rival.seconds * (rival.kernel->library == usual ? kHeadStart : 1);
  };
  return std::ranges::min(rivals, {}, score).kernel->library;
}

KernelChoice describe(const OpCall& call, const Rivals& rivals, Library winner) {
  KernelChoice choice{call.op.name, call.dtype, {}, available_threads(), library_name(winner)};
  for (int i = 0; i < call.inputs.size(); ++i) {
    if (call.in(i).defined()) choice.shapes.push_back(call.in(i).shape());
  }
  for (const Rival& rival : rivals) {
    choice.seconds[library_name(rival.kernel->library)] = rival.seconds;
  }
  return choice;
}

// No lock is held while kernels run, so two threads may time one signature. The first to finish
// decides for both.
std::optional<Library> tune(const OpCall& call, const Signature& signature,
                            FunctionRef<double(const Kernel&)> trial) {
  Rivals rivals;
  for (const Library library : kLibraries) {
    if (const Kernel* kernel = find_kernel_of(library, call)) rivals.push_back({kernel});
  }
  if (rivals.size() < 2) return std::nullopt;
  try {
    race(rivals, trial);
  } catch (const Error&) {
    return std::nullopt;  // If the call itself is at fault, the usual kernel will say so.
  }
  const Library winner = winner_of(rivals, find_kernel(call).library);
  KernelChoice choice = describe(call, rivals, winner);
  return with_tuner([&](Tuner& tuner) -> std::optional<Library> {
    const auto known = tuner.winners.find(signature.bytes());
    if (known != tuner.winners.end()) return known->second;
    if (tuner.winners.size() >= kMostKernelChoices) return std::nullopt;
    tuner.winners.emplace(signature.bytes(), winner);
    tuner.choices.push_back(std::move(choice));
    return winner;
  });
}

// A device's work is queued, so the host's clock does not time it.
bool is_on_host(const OpCall& call) {
  for (int i = 0; i < call.inputs.size(); ++i) {
    if (call.in(i).defined() && !call.in(i).place().is_cpu()) return false;
  }
  return call.place.is_cpu();
}

}  // namespace

void advance_autotune_step() { step.fetch_add(1, std::memory_order_relaxed); }

const Kernel* tuned_kernel(const OpCall& call, FunctionRef<double(const Kernel&)> trial) {
  if (!kernels_of(call.op).has_several_libraries() || !is_on_host(call)) return nullptr;
  const Signature signature(call);
  bool may_tune = false;
  std::optional<Library> winner = with_tuner([&](const Tuner& tuner) -> std::optional<Library> {
    const auto known = tuner.winners.find(signature.bytes());
    if (known != tuner.winners.end()) return known->second;
    may_tune =
        tuner.start <= step && step < tuner.stop && tuner.winners.size() < kMostKernelChoices;
    return std::nullopt;
  });
  if (may_tune) winner = tune(call, signature, trial);
  // The winner's library may have been switched off since.
  return winner ? find_kernel_of(*winner, call) : nullptr;
}

double seconds_for(const Kernel& kernel, FunctionRef<void()> run) {
  if (const Stopwatch stopwatch = replaced_stopwatch) return stopwatch(kernel, run);
  const auto start = std::chrono::steady_clock::now();
  run();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void set_stopwatch(Stopwatch stopwatch) { replaced_stopwatch = stopwatch; }

void set_autotune_enabled(bool enabled) {
  with_tuner([&](Tuner& tuner) {
    tuner = {tuner.start, tuner.stop};
    step = 0;
    flags::use_autotune = enabled ? 1 : 0;
  });
}

void set_autotune_range(int64_t start, int64_t stop) {
  check(0 <= start && start <= stop, "autotune",
        "the tuning range must have 0 <= start <= stop, but is [{}, {}]", start, stop);
  with_tuner([&](Tuner& tuner) {
    tuner.start = start;
    tuner.stop = stop;
  });
}

AutotuneStatus autotune_status() {
  return with_tuner([](const Tuner& tuner) {
    return AutotuneStatus{flags::use_autotune != 0, step, tuner.start, tuner.stop, tuner.choices};
  });
}

}  // namespace oarlock
