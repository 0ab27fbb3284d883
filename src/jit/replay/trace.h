// Everything that one call did, so that later calls can do the same without running the function.
#pragma once

#include <optional>

#include "jit/replay/outcome.h"

namespace oarlock::jit {

// What a trace assumes about the arguments and the modes of the thread.
struct Signature {
  Signature(int64_t variant, int64_t version, const std::vector<Tensor>& arguments);

  // Whether the modes of the thread are still those of the cells.
  bool has_current_modes() const;

  int64_t version;
  Cells cells;
  std::vector<Binding> bindings;  // The first inputs of the segment.
  std::string_view obstacle;      // Why no call like this can be skipped, if none can.
};

struct Trace {
  // A guard on an argument's identity. The function may also reach the same tensor through a
  // closure, and only a call with another argument tells the two uses apart. Until then, it must
  // not change.
  struct Pin {
    const void* handle;
    const void* storage;
    int64_t offset;

    static Pin of(const Tensor& x);
  };
  struct Numbers {
    int port;
    std::function<Tensor()> remake;
  };

  // Whether both traces have the same guards, so that one should replace the other.
  bool competes_with(const Trace& other) const;
  // What this call did differently, or an empty string. `locations` has one entry per op, or none.
  std::string difference_from(const Trace& earlier,
                              const std::vector<std::string>& locations) const;
  // Compiles this trace for replay. `earlier` must have the same epoch and version, and no
  // difference.
  void confirm(const Trace& earlier, const std::vector<const void*>& captured);
  bool is_confirmed() const { return routine.compiled != nullptr; }

  struct Bound {
    TakenGradients gradients;
    Frame frame;  // It has every input but the numbers.
  };
  // Nothing if the call differs from the traced one.
  std::optional<Bound> bind(const Signature& call, const std::vector<Tensor>& arguments) const;
  std::vector<Tensor> repeat(Bound bound, const std::vector<Tensor>& arguments) const;

  Cells signature;
  uint64_t epoch = 0;
  int64_t version = 0;    // Of the state that the caller guards.
  std::vector<Pin> pins;  // One per argument; a null field is free.
  std::vector<GradientUse> gradients;
  std::vector<Numbers> numbers;
  std::vector<Ref<Storage>> requires_grad_reads;  // Of the tensors whose requires_grad it read.
  Routine routine;
  std::vector<int> written_ports;
  std::vector<bool> constant_ports;  // Inputs that each call made anew, with equal contents.
  Outcome outcome;
  int64_t label = 0;  // The caller's id for the results that are not tensors.
  int backward_count = 0;
  bool has_pass = false;
  bool reinterprets = false;  // It views an argument as another dtype, which must then be aligned.
  int64_t node_count = 0;
  int64_t saved_bytes = 0;
};

}  // namespace oarlock::jit
