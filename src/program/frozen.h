// A program for inference alone. Its weights are constants, so passes/ may fold and fuse its steps.
#pragma once

#include "program/definition.h"

namespace oarlock::program {

// Any number of threads may run it at once. It keeps nothing for the shapes that it has seen.
class FrozenProgram {
 public:
  struct Options {
    Place place = {};
    bool optimizes = true;
  };

  FrozenProgram(Contents contents, const Options& options);

  const std::vector<Input>& inputs() const { return graph_.inputs; }
  const std::vector<std::string>& output_names() const { return output_names_; }
  const Graph& graph() const { return graph_; }

  // The inputs may be anywhere, and stay as they are. The results are the caller's own. It uses at
  // most `threads` threads; 0 is no limit.
  std::vector<Tensor> run(std::vector<Tensor> inputs, int threads = 0) const;

 private:
  Graph graph_;
  std::vector<Tensor> tensors_;
  std::vector<std::string> output_names_;
  Place place_;
  bool writes_ = false;
};

}  // namespace oarlock::program
