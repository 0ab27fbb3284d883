#include "program/formats/paddle/file.h"

#include <fmt/ranges.h>

#include "core/check.h"
#include "io/crc32.h"
#include "io/json_tree.h"
#include "program/formats/locate.h"
#include "program/formats/oarlock/parse.h"
#include "program/formats/paddle/op.h"
#include "program/formats/paddle/pdiparams.h"
#include "program/formats/paddle/pdmodel.h"
#include "program/formats/paddle/pir.h"
#include "program/formats/paddle/translator.h"

namespace oarlock::program::paddle_format {
namespace {

struct Source {
  Model model;
  // If jit.save wrote the file: its own program, and where each of its tensors is among the
  // weights.
  std::string own_text;
  std::vector<size_t> own_positions;
};

template <class Body>
auto reading(std::string_view file, const Body& body) {
  return naming_file(file, [&] {
    try {
      return body();
    } catch (const Json::exception& error) {
      fail(ErrorKind::kInvalidArgument, {}, "the program is malformed: {:.200}", error.what());
    }
  });
}

// It is the last field, with a checksum of all before it: it is void once a tool edits the program.
void read_own_program(const Json& root, std::string_view text, Source& source) {
  const size_t end = text.rfind(R"(,"oarlock":{)");
  if (end == std::string_view::npos || !root.contains("oarlock")) return;
  const Json& own = root["oarlock"];
  if (own.at("crc32") != crc32(text.data(), static_cast<int64_t>(end))) return;
  own.at("program").get_to(source.own_text);
  own.at("positions").get_to(source.own_positions);
}

Source read_source(std::string_view bytes) {
  // A .pdmodel starts with the tag of a block, which is a line feed, and may go on with a brace.
  const size_t start = bytes.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  const bool is_json = start != std::string_view::npos && bytes[start] == '{' &&
                       (bytes[0] != '\n' || bytes.find('\0') == std::string_view::npos);
  if (!is_json) return {read_pdmodel(bytes)};
  const JsonTree tree(bytes, "the program");
  Source source{read_pir(tree.root)};
  read_own_program(tree.root, bytes, source);
  return source;
}

std::string contents_of(const std::string& path) {
  InputFile file(path);
  std::string bytes(file.size(), '\0');
  file.read(bytes.data(), file.size());
  return bytes;
}

Contents own_contents(const Source& source, const std::vector<Tensor>& weights) {
  Contents contents{oarlock_format::parse(source.own_text)};
  for (const size_t position : source.own_positions) {
    check(position < weights.size(), {}, "there is no weight {}", position);
    contents.tensors.push_back(weights[position]);
    contents.tensor_names.push_back(source.model.weights[position].name);
  }
  return contents;
}

Contents translated_contents(Model& model, std::vector<Tensor> weights, Purpose purpose) {
  Contents contents;
  for (size_t i = 0; i < weights.size(); ++i) {
    model.variables[model.weights[i].variable].type = {.dtype = weights[i].dtype(),
                                                       .shape = weights[i].shape()};
    contents.tensor_names.push_back(model.weights[i].name);
  }
  const Translation translation = translate(model, purpose);
  if (!translation.unsupported.empty()) {
    fail(ErrorKind::kUnimplemented, {}, "it uses what Oarlock does not support: {}",
         fmt::format("{}", fmt::join(translation.unsupported, "; ")));
  }
  contents.definition = oarlock_format::parse(translation.text);
  contents.tensors = std::move(weights);
  contents.tensors.insert(contents.tensors.end(), translation.constants.begin(),
                          translation.constants.end());
  return contents;
}

Contents contents_from(Source& source, std::vector<Tensor> weights, Purpose purpose) {
  // Passes get further with Paddle's ops, which write to no tensor.
  const bool takes_own = purpose == Purpose::kAny && !source.own_text.empty();
  Contents contents = takes_own ? own_contents(source, weights)
                                : translated_contents(source.model, std::move(weights), purpose);
  check_tensors(*contents.definition, contents.tensors);
  for (const NamedVariable& output : source.model.outputs) {
    contents.output_names.push_back(output.name);
  }
  return contents;
}

std::vector<Tensor> weights_in(const Model& model, std::string_view bytes) {
  const auto read = [&](void* destination, int64_t count) {
    bytes.remove_prefix(bytes.copy(static_cast<char*>(destination), count));
  };
  return read_weights(model, read, std::ssize(bytes));
}

void count_ops(const Region& region, std::map<std::string, int64_t>& counts) {
  for (const Operation& op : region.operations) {
    if (!op.spelling.empty()) ++counts[op.spelling];
    for (const Region& inner : op.regions) count_ops(inner, counts);
  }
}

std::vector<Summary::Port> ports_of(const Model& model, const std::vector<NamedVariable>& named) {
  std::vector<Summary::Port> ports;
  for (const NamedVariable& port : named) {
    const Type type = port.variable == kNoVariable ? Type() : model.variables[port.variable].type;
    ports.push_back({port.name, type.dtype, type.shape});
  }
  return ports;
}

}  // namespace

Contents read_files(const std::string& program, const std::string& weights, Purpose purpose) {
  Source source = reading(program, [&] { return read_source(contents_of(program)); });
  std::vector<Tensor> tensors;
  if (!source.model.weights.empty()) {
    check(!weights.empty(), {}, "'{}' has weights, but no file of them was given", program);
    tensors = reading(weights, [&] {
      InputFile file(weights);
      const auto read = [&](void* destination, int64_t count) { file.read(destination, count); };
      return read_weights(source.model, read, file.size());
    });
  }
  return reading(program, [&] { return contents_from(source, std::move(tensors), purpose); });
}

Contents read_bytes(std::string_view program, std::string_view weights, Purpose purpose) {
  constexpr std::string_view kProgram = "the program in memory";
  Source source = reading(kProgram, [&] { return read_source(program); });
  std::vector<Tensor> tensors =
      reading("the weights in memory", [&] { return weights_in(source.model, weights); });
  return reading(kProgram, [&] { return contents_from(source, std::move(tensors), purpose); });
}

Summary summarize(const std::string& program) {
  return reading(program, [&] {
    const Model model = read_source(contents_of(program)).model;
    Summary summary{ports_of(model, model.inputs), ports_of(model, model.outputs)};
    count_ops(model.body, summary.op_counts);
    summary.unsupported = translate(model, Purpose::kInference).unsupported;
    return summary;
  });
}

std::vector<std::string> supported_ops() {
  std::vector<std::string> names{"if", "while"};
  for (const auto& [name, rule] : rules()) names.emplace_back(name);
  return names;
}

void write_files(const std::string& prefix, std::string_view text,
                 std::span<const Tensor> weights) {
  AtomicFile program(prefix + ".json");
  AtomicFile tensors(prefix + ".pdiparams");
  program.write(text.data(), std::ssize(text));
  write_weights(weights, tensors);
  AtomicFile::commit_together(std::array{&tensors, &program});
  note_saved({prefix, ".json"});
}

}  // namespace oarlock::program::paddle_format
