// The forward-backward recursion of ops/nn/sequence_loss.cc, on logarithms in float64.
#include <algorithm>
#include <cmath>
#include <vector>

#include "core/parallel.h"
#include "op/kernel.h"

namespace oarlock::cpu {
namespace {

constexpr double kNever = -HUGE_VAL;
constexpr int64_t kMoves = 3;

// log(exp(a) + exp(b) + exp(c)). NaN stays.
double log_add(double a, double b, double c) {
  if (b > a) std::swap(a, b);
  if (c > a) std::swap(a, c);
  if (b == kNever && c == kNever) return a;
  const auto share = [a](double x) { return x == kNever ? 0 : std::exp(x - a); };
  return a + std::log(1 + share(b) + share(c));
}

// One sample.
template <class T>
struct Lattice {
  const T* scores;
  const bool* moves;
  const bool* finals;
  int64_t steps;
  int64_t stride;  // From one step's scores to the next.
  int64_t states;  // Up to the last final one.

  // The states in which a path can be after `step`, and still end in one of the last two.
  int64_t first(int64_t step) const { return std::max<int64_t>(states - 2 * (steps - step), 0); }
  int64_t end(int64_t step) const { return std::min(2 * step + 3, states); }

  // Fills in a row of `before` for the start and for each step. Returns the sum over all paths.
  double forward(std::vector<double>& before) const {
    before.assign((steps + 1) * states, kNever);
    before[0] = 0;
    for (int64_t step = 0; step < steps; ++step) {
      double* row = &before[step * states];
      for (int64_t s = first(step); s < end(step); ++s) {
        const auto from = [&](int64_t move) {
          return s >= move && moves[s * kMoves + move] ? row[s - move] : kNever;
        };
        row[states + s] = log_add(from(0), from(1), from(2)) + scores[step * stride + s];
      }
    }
    double total = kNever;
    for (int64_t s = 0; s < states; ++s) {
      if (finals[s]) total = log_add(total, before[steps * states + s], kNever);
    }
    return total;
  }

  void write_occupancy(const std::vector<double>& before, double total, T* shares) const {
    std::vector<double> after(states);
    for (int64_t s = 0; s < states; ++s) after[s] = finals[s] ? 0 : kNever;
    for (int64_t step = steps - 1; step >= 0; --step) {
      for (int64_t s = first(step); s < end(step); ++s) {
        shares[step * stride + s] = std::exp(before[(step + 1) * states + s] + after[s] - total);
        after[s] += scores[step * stride + s];
      }
      for (int64_t s = first(step - 1); s < end(step - 1); ++s) {
        const auto to = [&](int64_t move) {
          return s + move < states && moves[(s + move) * kMoves + move] ? after[s + move] : kNever;
        };
        after[s] = log_add(to(0), to(1), to(2));
      }
    }
  }
};

template <class T>
void lattice_loss(const OpCall& call) {
  constexpr int64_t kWorkPerState = 200;
  const int64_t stride = call.in(0).shape(2);
  const int64_t size = call.in(0).shape(1) * stride;
  parallel_for(call.in(0).shape(0), size * kWorkPerState, [&](int64_t begin, int64_t end) {
    std::vector<double> before;
    for (int64_t i = begin; i < end; ++i) {
      Lattice<T> lattice{.scores = call.input<T>(0) + i * size,
                         .moves = call.input<bool>(1) + i * stride * kMoves,
                         .finals = call.input<bool>(2) + i * stride,
                         .steps = call.input<int64_t>(3)[i],
                         .stride = stride,
                         .states = stride};
      while (lattice.states > 1 && !lattice.finals[lattice.states - 1]) --lattice.states;
      const double total = lattice.forward(before);
      call.output<T>()[i] = 0 - total;  // Not -0.
      if (!call.out(1).defined()) continue;
      T* shares = call.output<T>(1) + i * size;
      std::fill_n(shares, size, 0);
      if (total != kNever) lattice.write_occupancy(before, total, shares);
    }
  });
}

const RegisterKernels kKernels{
    {.op = "lattice_loss",
     .dtypes = kFloats,
     .run =
         [](const OpCall& call) {
           visit_float(call.dtype, [&]<class T>(T) { lattice_loss<T>(call); });
         }},
};

}  // namespace
}  // namespace oarlock::cpu
