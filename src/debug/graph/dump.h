// The files that describe a backward pass.
#pragma once

#include <memory>
#include <optional>

#include "debug/graph/graph.h"
#include "io/atomic_file.h"

namespace oarlock::debug {

// Creates it if need be, proves that it takes files, and returns its absolute path.
std::string prepare_dump_directory(const std::string& path);

// Adds an entry for each node to the file `<path>.<process id>`.
void append_call_stacks(const Graph& graph, std::string_view path);

class Dump {
 public:
  // The regions that guards marked take the place of `directory`. Null if there is neither.
  static std::unique_ptr<Dump> plan(Graph graph, const std::string& directory);

  Graph& graph() { return graph_; }
  void see_result(int input, const Tensor& gradient);
  // `error` is that of the pass, if it failed.
  void write(const std::optional<std::string>& error);

 private:
  struct Part {
    std::string directory;
    Selection selection;
    std::unique_ptr<AtomicFile> values;
  };

  explicit Dump(Graph graph);
  std::string path_of(const Part& part, std::string_view suffix) const;

  Graph graph_;
  std::string timestamp_;
  std::vector<Part> parts_;
  std::optional<Error> values_error_;  // Kept until the pass has ended.
};

}  // namespace oarlock::debug
