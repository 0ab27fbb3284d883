#include "debug/graph/dump.h"

#include <unistd.h>

#include <chrono>
#include <ctime>
#include <filesystem>
#include <map>

#include "core/element.h"
#include "debug/graph/drawing.h"
#include "debug/graph/marks.h"
#include "debug/graph/page.h"
#include "dispatch/host_read.h"
#include "oarlock/row_sparse.h"

namespace oarlock::debug {
namespace {

namespace fs = std::filesystem;

// Local time. No two of a process are equal.
std::string next_timestamp() {
  static constinit std::atomic<int64_t> latest = 0;
  const auto since_epoch = std::chrono::system_clock::now().time_since_epoch();
  const int64_t now = std::chrono::duration_cast<std::chrono::microseconds>(since_epoch).count();
  int64_t previous = latest;
  while (!latest.compare_exchange_weak(previous, std::max(now, previous + 1))) {
  }
  const int64_t microseconds = std::max(now, previous + 1);
  const std::time_t seconds = microseconds / 1'000'000;
  std::tm parts = {};
  localtime_r(&seconds, &parts);
  std::array<char, 32> text = {};
  std::strftime(text.data(), text.size(), "%Y-%m-%d_%H:%M:%S", &parts);
  return fmt::format("{}.{:06}", text.data(), microseconds % 1'000'000);
}

// A stack that an earlier node has too is not repeated, or a long loop would fill the disk.
std::string list_call_stacks(const Graph& graph, const Selection& selection) {
  std::string text;
  std::unordered_map<OriginId, int> first_with;
  for (int vertex = 0; vertex < std::ssize(selection); ++vertex) {
    if (selection[vertex] == Role::kLeftOut) continue;
    const Origin& origin = graph.origin(vertex);
    const auto [first, is_new] =
        first_with.try_emplace(graph.vertices()[vertex].node->origin, vertex);
    text += graph.title(vertex) + (vertex == graph.failed() ? " FAILED" : "");
    if (origin.stack.empty()) {
      text += "\n  No stack: set FLAGS_call_stack_level=3 before the forward pass.";
    } else if (is_new) {
      text += describe_fully(origin);
    } else {
      text += describe_briefly(origin) + "\n  The rest is as for " + graph.title(first->second);
    }
    text += "\n\n";
  }
  return text;
}

std::string list_findings(const Findings& findings) {
  std::string text;
  for (const std::vector<Finding>* list : {&findings.of_pass, &findings.of_parameters}) {
    for (const Finding& finding : *list) {
      text += "# ";
      for (const char c : finding.subject + (finding.text.empty() ? "" : ": ") + finding.text) {
        text += c == '\n' ? std::string("\n#   ") : std::string(1, c);
      }
      text += '\n';
    }
  }
  return text.empty() ? text : text + '\n';
}

// In row-major order, with the digits that it takes to read them back.
std::string list_values(const Tensor& x) {
  if (x.is_selected_rows())
    return "rows " + list_values(rows_of(x)) + " values " + list_values(values_of(x));
  const Tensor host = readable(x, x.dtype());
  std::string text = "[";
  visit_dtype(x.dtype(), [&]<class T>(T) {
    for (const T value : std::span(host_data<T>(host), host.numel())) {
      if (text.size() > 1) text += ", ";
      if constexpr (kIsComplex<T>) {
        text += fmt::format("{}{:+}j", value.real(), value.imag());
      } else if constexpr (kIsHalf<T>) {
        text += fmt::format("{}", value.to_float());
      } else {
        text += fmt::format("{}", value);
      }
    }
  });
  return text + "]";
}

void write_file(const std::string& path, const std::string& text) {
  AtomicFile file(path);
  file.write(text.data(), std::ssize(text));
  file.commit();
}

}  // namespace

std::string prepare_dump_directory(const std::string& path) {
  check(!path.empty() && path.find('\0') == std::string::npos, "dump",
        "the directory's name is empty or holds a null character");
  std::error_code error;
  const fs::path directory = fs::absolute(path, error);
  if (!error) fs::create_directories(directory, error);
  if (error)
    fail(ErrorKind::kExternal, "dump", "cannot create the directory '{}': {}", path,
         error.message());
  const AtomicFile probe(directory / "<time>_backward_graph.dot");
  return directory;
}

void append_call_stacks(const Graph& graph, std::string_view path) {
  const std::string text =
      list_call_stacks(graph, Selection(graph.vertices().size(), Role::kInside));
  append_to_file(fmt::format("{}.{}", path, getpid()), text);
}

Dump::Dump(Graph graph) : graph_(std::move(graph)), timestamp_(next_timestamp()) {}

std::unique_ptr<Dump> Dump::plan(Graph graph, const std::string& directory) {
  struct Region {
    Selection selection;
    bool dumps_values = false;
  };
  const size_t count = graph.vertices().size();
  std::map<std::string, Region> regions;
  for (size_t vertex = 0; vertex < count; ++vertex) {
    for (const Mark& mark : marks_of(*graph.vertices()[vertex].node)) {
      if (mark.dump_directory.empty()) continue;
      Region& region = regions[mark.dump_directory];
      region.selection.resize(count);
      region.selection[vertex] = Role::kInside;
      region.dumps_values |= mark.dumps_values;
    }
  }
  if (regions.empty()) {
    if (directory.empty()) return nullptr;
    regions[directory].selection.assign(count, Role::kInside);
  }
  std::unique_ptr<Dump> dump(new Dump(std::move(graph)));
  for (auto& [path, region] : regions) {
    Selection& selection = region.selection;
    for (const Graph::Link& link : dump->graph_.links()) {
      if (!shows(selection, link)) continue;
      for (const int end : {link.from, link.to})
        selection[end] = std::max(selection[end], Role::kNeighbour);
    }
    Part& part =
        dump->parts_.emplace_back(Part{prepare_dump_directory(path), std::move(selection)});
    if (region.dumps_values)
      part.values = std::make_unique<AtomicFile>(dump->path_of(part, "grad_tensors.log"));
  }
  return dump;
}

std::string Dump::path_of(const Part& part, std::string_view suffix) const {
  return fs::path(part.directory) / fmt::format("{}_{}", timestamp_, suffix);
}

void Dump::see_result(int input, const Tensor& gradient) {
  const Graph::Link& link = graph_.add_result(input, gradient);
  const HiddenOps hidden;
  for (Part& part : parts_) {
    if (!part.values || !shows(part.selection, link)) continue;
    const std::string text =
        fmt::format("{} -> {}, input {}: {}\n{}\n\n", graph_.title(link.from),
                    graph_.title(link.to), input, describe(link.gradient), list_values(gradient));
    try {
      part.values->write(text.data(), std::ssize(text));
    } catch (const Error& error) {
      // Raising it now would leave some leaves with their gradients and some without.
      values_error_ = error;
      part.values.reset();
    }
  }
}

void Dump::write(const std::optional<std::string>& error) {
  const std::vector<NamedParameter> parameters = live_parameters();
  std::unordered_map<const GradSlot*, std::string> names;
  for (const auto& [name, parameter] : parameters) {
    if (parameter.impl().grad_slot) names.emplace(parameter.impl().grad_slot.get(), name);
  }
  graph_.name_leaves(names);
  const Findings findings(graph_, parameters, error);
  for (const Part& part : parts_) {
    const Drawing drawing = draw(graph_, part.selection);
    write_file(path_of(part, "backward_graph.dot"), to_dot(drawing, graph_, DotStyle::kBackward));
    write_file(path_of(part, "ref_forward_graph.dot"), to_dot(drawing, graph_, DotStyle::kForward));
    write_file(path_of(part, "call_stack.log"),
               list_findings(findings) + list_call_stacks(graph_, part.selection));
    write_file(path_of(part, "graph.html"),
               make_page(graph_, part.selection, findings, timestamp_));
    if (part.values) part.values->commit();
  }
  if (values_error_) throw Error(*values_error_);
}

}  // namespace oarlock::debug
