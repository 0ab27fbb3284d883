#include "program/formats/load.h"

#include "program/formats/locate.h"
#include "program/formats/oarlock/file.h"
#include "program/formats/paddle/file.h"
#include "program/functions.h"

namespace oarlock::program {
namespace {

void count_calls(const Block& block, std::map<std::string, int64_t>& counts) {
  for (const Step& step : block.steps) {
    ++counts[step.function->name];
    for (const Block& inner : step.blocks) count_calls(inner, counts);
    if (step.graph) count_calls(step.graph->body, counts);
  }
}

}  // namespace

Contents load(const std::string& path, Purpose purpose) {
  const Location found = locate(path);
  if (found.is_paddle())
    return paddle_format::read_files(found.program(), found.weights(), purpose);
  Contents contents = oarlock_format::read_file(found.prefix);
  const Graph& graph = contents.definition->methods.find(kForward)->second.eval;
  for (size_t i = 0; i < graph.body.outputs.size(); ++i) {
    contents.output_names.push_back(fmt::format("fetch_name_{}", i));
  }
  return contents;
}

Summary summarize(const std::string& path) {
  const Location found = locate(path);
  if (found.is_paddle()) return paddle_format::summarize(found.program());
  const Contents contents = load(found.program());
  const Graph& graph = contents.definition->graph(kForward, /*training=*/false);
  Summary summary;
  for (const Input& input : graph.inputs) {
    summary.inputs.push_back({input.name, input.dtype, input.shape});
  }
  for (const std::string& name : contents.output_names) summary.outputs.push_back({name});
  count_calls(graph.body, summary.op_counts);
  return summary;
}

}  // namespace oarlock::program
