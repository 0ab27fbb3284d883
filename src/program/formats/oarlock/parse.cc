#include "program/formats/oarlock/parse.h"

#include <algorithm>
#include <limits>
#include <unordered_map>

#include "core/check.h"
#include "core/shape.h"
#include "io/json_tree.h"
#include "program/formats/json_access.h"
#include "program/formats/oarlock/vocabulary.h"
#include "program/passes/editor.h"

namespace oarlock::program::oarlock_format {
namespace {

using Json = nlohmann::json;
using Kind = Argument::Kind;

const Json* optional_field(const Json& object, const char* key) {
  check(object.is_object(), {}, "expected an object with '{}', not {}", key, object.type_name());
  const auto found = object.find(key);
  return found == object.end() ? nullptr : &*found;
}

const Json& field(const Json& object, const char* key) {
  const Json* found = optional_field(object, key);
  check(found != nullptr, {}, "'{}' is missing", key);
  return *found;
}

// A field that a later release adds may change the result, so it must not be ignored.
void allow_only(const Json& object, std::initializer_list<std::string_view> keys) {
  for (const auto& [key, value] : object.get_ref<const Json::object_t&>()) {
    check(std::ranges::count(keys, key) > 0, {}, "the field '{}' is unknown", key);
  }
}

int64_t integer(const Json& json) {
  check(
      json.is_number_integer() && !(json.is_number_unsigned() && json.get<uint64_t>() > INT64_MAX),
      {}, "expected a 64-bit integer, not {}", json.dump());
  return json.get<int64_t>();
}

double real(const Json& json) {
  if (json.is_number()) return json.get<double>();
  const std::string& name = text(field(json, "float"));
  if (name == "nan") return std::numeric_limits<double>::quiet_NaN();
  check(name == "inf" || name == "-inf", {}, "'{}' is no float", name);
  return (name == "inf" ? 1 : -1) * std::numeric_limits<double>::infinity();
}

Scalar number(const Json& json) {
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_integer()) return integer(json);
  if (!json.contains("complex")) return real(json);
  const Json::array_t& parts = list(json["complex"]);
  check(parts.size() == 2, {}, "a complex number has two parts");
  return std::complex<double>(real(parts[0]), real(parts[1]));
}

Shape shape(const Json& json, int64_t smallest) {
  check(list(json).size() <= kMaxRank, {}, "a shape has more than {} axes", kMaxRank);
  Shape sizes;
  for (const Json& size : list(json)) {
    sizes.push_back(integer(size));
    check(sizes.back() >= smallest, {}, "{} is no size", sizes.back());
  }
  return sizes;
}

// The structure is the nest in which Python returns the outputs. C++ only validates it.
void check_structure(const Json& json, int64_t output_count) {
  if (json.is_number()) {
    check(integer(json) >= 0 && integer(json) < output_count, {}, "there is no output {}",
          integer(json));
    return;
  }
  check(json.is_object() && json.size() == 1, {}, "the structure of the outputs is malformed");
  const std::string& kind = json.begin().key();
  if (kind == "literal") return;
  check(kind == "dict" ? json.front().is_object()
                       : (kind == "list" || kind == "tuple") && json.front().is_array(),
        {}, "the structure of the outputs has a malformed '{}'", kind);
  for (const Json& item : json.front()) check_structure(item, output_count);
}

// The position in Definition::tensors of each name of a stored tensor.
using Positions = std::unordered_map<std::string, int>;

class GraphParser {
 public:
  explicit GraphParser(const Positions& stored) : stored_(stored) {}

  Graph parse(const Json& json) {
    allow_only(json, {"inputs", "default_dtype", "body", "structure"});
    Graph graph;
    for (const Json& input : list(field(json, "inputs"))) {
      allow_only(input, {"name", "shape", "dtype"});
      graph.inputs.push_back({text(field(input, "name")),
                              shape(field(input, "shape"), Input::kFree),
                              dtype_from_name(text(field(input, "dtype")))});
    }
    graph.default_dtype = dtype_from_name(text(field(json, "default_dtype")));
    check(is_floating(graph.default_dtype), {}, "the default dtype must be a floating one");
    graph.body = block(field(json, "body"));
    check(graph.body.parameters.size() == graph.inputs.size(), {},
          "a graph needs one parameter for each input");
    check_structure(field(json, "structure"), std::ssize(graph.body.outputs));
    graph.slot_count = static_cast<int>(in_scope_.size());
    find_last_uses(graph);
    for_each_block(graph.body, [&](const Block& block) {
      for (const Step& step : block.steps) {
        const bool is_grad = step.function->name == "autograd.grad";
        graph.differentiates |= is_grad || (step.graph && step.graph->differentiates);
        graph.needs_recording |=
            !step.grad_enabled && (is_grad || (step.graph && step.graph->needs_recording));
      }
    });
    return graph;
  }

 private:
  Block block(const Json& json) {
    allow_only(json, {"parameters", "steps", "outputs"});
    const auto first_slot = std::ssize(in_scope_);
    Block block;
    for (const Json& id : list(field(json, "parameters"))) block.parameters.push_back(define(id));
    for (const Json& item : list(field(json, "steps"))) block.steps.push_back(step(item));
    for (const Json& item : list(field(json, "outputs"))) block.outputs.push_back(argument(item));
    std::fill(in_scope_.begin() + first_slot, in_scope_.end(), false);
    return block;
  }

  Step step(const Json& json) {
    allow_only(json, {"call", "args", "out", "grad", "blocks", "graph", "results"});
    const std::string& name = text(field(json, "call"));
    const auto found = vocabulary().find(name);
    check(found != vocabulary().end(), {},
          "this release has no function '{}'; a newer one may have written the file", name);
    Step step{&found->second, arguments(found->second, field(json, "args"))};
    if (const Json* out = optional_field(json, "out")) step.out = argument(*out);
    if (const Json* grad = optional_field(json, "grad")) step.grad_enabled = grad->get<bool>();
    if (const Json* blocks = optional_field(json, "blocks")) {
      for (const Json& item : list(*blocks)) step.blocks.push_back(block(item));
    }
    check(std::ssize(step.blocks) == step.function->block_count, {}, "'{}' has {} blocks, not {}",
          name, step.function->block_count, step.blocks.size());
    if (name == "control.graph") {
      step.graph = std::make_shared<Graph>(GraphParser(stored_).parse(field(json, "graph")));
    }
    for (const Json& id : list(field(json, "results"))) {
      step.results.push_back(id.is_null() ? Step::kIgnored : define(id));
    }
    return step;
  }

  std::vector<Argument> arguments(const Function& function, const Json& json) {
    for (const auto& [key, value] : json.get_ref<const Json::object_t&>()) {
      check(std::ranges::count(function.parameters, key, &Parameter::name) > 0, {},
            "'{}' has no parameter '{}' in this release; a newer one may have written the file",
            function.name, key);
    }
    std::vector<Argument> arguments;
    for (const Parameter& parameter : function.parameters) {
      const std::string name(parameter.name);
      if (const Json* given = optional_field(json, name.c_str())) {
        arguments.push_back(argument(*given));
      } else if (parameter.default_value) {
        arguments.push_back(argument_of(*parameter.default_value));
      } else {
        fail(ErrorKind::kInvalidArgument, {}, "'{}' lacks its '{}'", function.name, name);
      }
    }
    return arguments;
  }

  Argument argument(const Json& json) {
    if (json.is_null()) return {};
    if (json.is_string()) return {.kind = Kind::kText, .text = text(json)};
    if (json.is_array()) return sequence(Kind::kList, json);
    if (json.contains("value")) return {Kind::kValue, use(json["value"])};
    if (json.contains("tensor")) {
      const auto found = stored_.find(text(json["tensor"]));
      check(found != stored_.end(), {}, "the table has no tensor {}", json["tensor"].dump());
      return {Kind::kStored, found->second};
    }
    if (json.contains("slice")) {
      check(list(json["slice"]).size() == 3, {}, "a slice has three parts");
      return sequence(Kind::kSlice, json["slice"]);
    }
    return {.kind = Kind::kNumber, .number = number(json)};
  }

  Argument sequence(Kind kind, const Json& json) {
    Argument result{kind};
    for (const Json& item : list(json)) result.items.push_back(argument(item));
    return result;
  }

  int define(const Json& id) {
    const int slot = static_cast<int>(in_scope_.size());
    check(slot_of_.emplace(integer(id), slot).second, {}, "value {} is made twice", integer(id));
    in_scope_.push_back(true);
    return slot;
  }

  int use(const Json& id) {
    const auto found = slot_of_.find(integer(id));
    check(found != slot_of_.end() && in_scope_[found->second], {},
          "value {} is used where it does not exist", integer(id));
    return found->second;
  }

  const Positions& stored_;
  std::unordered_map<int64_t, int> slot_of_;
  std::vector<bool> in_scope_;  // By slot.
};

Graph graph_or_refusal(const Json& json, const Positions& positions) {
  const Json* refusal = optional_field(json, "refusal");
  if (refusal == nullptr) return GraphParser(positions).parse(json);
  allow_only(json, {"refusal"});
  return {.refusal = text(*refusal)};
}

Method method(const Json& json, const Positions& positions) {
  Method method{graph_or_refusal(field(json, "eval"), positions)};
  if (const Json* train = optional_field(json, "train")) {
    method.train = graph_or_refusal(*train, positions);
  }
  return method;
}

StoredTensor stored_tensor(const Json& json) {
  allow_only(json, {"names", "role", "stop_gradient", "shape", "dtype", "learning_rate",
                    "need_clip", "l1_decay", "l2_decay"});
  StoredTensor tensor;
  for (const Json& name : list(field(json, "names"))) tensor.names.push_back(text(name));
  check(!tensor.names.empty(), {}, "a tensor has no name");
  constexpr std::array<std::string_view, 3> kRoles = {"parameter", "buffer", "constant"};
  const auto* role = std::ranges::find(kRoles, text(field(json, "role")));
  check(role != kRoles.end(), {}, "the role of '{}' is unknown", tensor.names[0]);
  tensor.role = static_cast<StoredTensor::Role>(role - kRoles.begin());
  tensor.stop_gradient = field(json, "stop_gradient").get<bool>();
  tensor.shape = shape(field(json, "shape"), 0);
  tensor.dtype = dtype_from_name(text(field(json, "dtype")));
  for (const char* option : {"learning_rate", "l1_decay", "l2_decay"}) {
    check(!json.contains(option) || json[option].is_number(), {}, "'{}' is no number", option);
  }
  return tensor;
}

// Names are paths in a tree of layers, with the tensors at its leaves.
Positions positions_of(const std::vector<StoredTensor>& tensors) {
  Positions positions;
  for (int i = 0; i < std::ssize(tensors); ++i) {
    for (const std::string& name : tensors[i].names) {
      check(!name.empty() && name.front() != '.' && name.back() != '.' &&
                std::ranges::count(name, '.') < kDeepestNest,
            {}, "'{}' is no name for a tensor", name);
      check(positions.emplace(name, i).second, {}, "two tensors are named '{}'", name);
    }
  }
  for (const auto& [name, position] : positions) {
    for (size_t dot = name.find('.'); dot != std::string::npos; dot = name.find('.', dot + 1)) {
      check(!positions.contains(name.substr(0, dot)), {}, "'{}' lies inside another tensor", name);
    }
  }
  return positions;
}

}  // namespace

std::shared_ptr<const Definition> parse(std::string_view source) try {
  // Python parses the text too. Its parser, unlike ours, refuses a byte-order mark and a null byte.
  check(source.starts_with('{') && source.find('\0') == std::string_view::npos, {},
        "the program is not a JSON object");
  const JsonTree tree(source, "the program");
  const Json& json = tree.root;
  allow_only(json, {"tensors", "eval", "train", "methods"});
  auto definition = std::make_shared<Definition>();
  for (const Json& item : list(field(json, "tensors"))) {
    definition->tensors.push_back(stored_tensor(item));
  }
  const Positions positions = positions_of(definition->tensors);
  definition->methods.emplace(kForward, method(json, positions));
  if (const Json* others = optional_field(json, "methods")) {
    for (const auto& [name, item] : others->get_ref<const Json::object_t&>()) {
      allow_only(item, {"eval", "train"});
      check(definition->methods.emplace(name, method(item, positions)).second, {},
            "two methods are named '{}'", name);
    }
  }
  definition->text = source;
  return definition;
} catch (const Json::exception& error) {
  fail(ErrorKind::kInvalidArgument, {}, "the program is malformed: {}", error.what());
}

}  // namespace oarlock::program::oarlock_format
