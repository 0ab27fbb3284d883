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
  std::vector<Binding> bindings;  // The first inputs of the program.
  std::string_view obstacle;      // Why no call like this can be skipped, if none can.
};

struct Trace {
  // The function may also know an argument in another way, say from a closure. Only a call with
  // another one shows which uses were meant, so until then it must stay the same.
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

  // Whether both are for the same situation, and so one should replace the other.
  bool competes_with(const Trace& other) const;
  // What this one did differently, or nothing. `locations` has one entry per op, or none.
  std::string difference_from(const Trace& earlier,
                              const std::vector<std::string>& locations) const;
  // Makes this one ready to be repeated. Both must be of one epoch and version, with no difference.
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
  std::vector<Ref<Storage>> wired;  // Of the tensors that it asked whether they want gradients.
  Routine routine;
  std::vector<int> written_ports;
  std::vector<bool> constant_ports;  // Those that each call made anew, with the same contents.
  Outcome outcome;
  int64_t label = 0;  // The caller's name for the results that are no tensors.
  int backward_count = 0;
  bool has_pass = false;
  bool reinterprets = false;  // It views an argument as another dtype, which must then be aligned.
  int64_t node_count = 0;
  int64_t saved_bytes = 0;
};

}  // namespace oarlock::jit
