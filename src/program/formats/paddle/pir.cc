// The keys are abbreviated: "#" is a name or a kind, with its dialect's number in front, "%" a
// value, "A" attributes, "I" operands, "O" results, "OA" their flags, "TT" a type and "D" data.
#include "program/formats/paddle/pir.h"

#include <algorithm>
#include <limits>
#include <unordered_map>

#include "core/check.h"
#include "program/formats/json_access.h"

namespace oarlock::program::paddle_format {
namespace {

constexpr int64_t kNewestVersion = 4;  // That of Paddle 3.3.

int64_t integer(const Json& json) {
  check(json.is_number_integer(), {}, "expected an integer, not a {}", json.type_name());
  return json.get<int64_t>();
}

std::optional<DType> dtype_of_type(const Json& type) {
  constexpr std::array<std::string_view, kDTypeCount> kNames = {
      "0.t_bool", "0.t_ui8",  "0.t_i8",  "0.t_i16", "0.t_i32", "0.t_i64",
      "0.t_f16",  "0.t_bf16", "0.t_f32", "0.t_f64", "0.t_c64", "0.t_c128"};
  const auto* found = std::ranges::find(kNames, text(type.at("#")));
  if (found == kNames.end()) return std::nullopt;
  return static_cast<DType>(found - kNames.begin());
}

Type read_type(const Json& json) {
  const std::string& kind = text(json.at("#"));
  if (kind == "0.t_vec") {
    return {.kind = Type::Kind::kList, .count = static_cast<int>(list(json.at("D")).size())};
  }
  if (kind == "1.t_dense_tensor_array") return {.kind = Type::Kind::kArray};
  if (kind != "0.t_dtensor") return {};
  Type type{.dtype = dtype_of_type(json.at("D").at(0))};
  const Json::array_t& sizes = list(json.at("D").at(1));
  check(sizes.size() <= kMaxRank, {}, "a shape has more than {} axes", kMaxRank);
  for (const Json& size : sizes) type.shape.push_back(std::max<int64_t>(integer(size), -1));
  return type;
}

Json read_attribute(const Json& json) {
  if (json.contains("VD")) {
    const std::string& name = text(json["VD"]);
    if (name == "NaN") return std::numeric_limits<double>::quiet_NaN();
    check(name == "INF" || name == "-INF", {}, "'{}' is no number", name);
    return (name == "INF" ? 1 : -1) * std::numeric_limits<double>::infinity();
  }
  const std::string& kind = text(json.at("#"));
  const Json& data = json.at("D");
  if (kind == "1.a_scalar") return data.at(1);
  if (kind == "1.a_dtype" && text(data).starts_with("Undefined")) return nullptr;
  if (kind != "0.a_array") return data;
  Json items = Json::array();
  for (const Json& item : list(data)) items.push_back(read_attribute(item));
  return items;
}

class Reader {
 public:
  Model read(const Json& program) {
    model_.body = region(program.at("regions").at(0), 0);
    std::ranges::sort(model_.weights, {}, &NamedVariable::name);
    for (auto& [column, output] : outputs_) model_.outputs.push_back(std::move(output));
    return std::move(model_);
  }

 private:
  Region region(const Json& json, int depth) {
    check(depth <= kDeepestRegion, {}, "control flow is nested more than {} deep", kDeepestRegion);
    check(list(json.at("blocks")).size() == 1, {}, "a region must have one block");
    const Json& block = json["blocks"][0];
    Region region;
    for (const Json& item : list(block.at("args"))) {
      region.parameters.push_back(define(item.at("#"), item.at("TT"), depth));
    }
    for (const Json& item : list(block.at("ops"))) {
      if (item.at("#") == "p") {
        add_weight(item, region);
      } else if (Operation found = operation(item, depth); found.name == "yield") {
        region.yields = found.operands;
      } else if (depth > 0 || !add_input_or_output(found)) {
        region.operations.push_back(std::move(found));
      }
    }
    return region;
  }

  // "A" ends in the name, and "OA" is: persistable, stop_gradient, trainable.
  void add_weight(const Json& json, Region& region) {
    const auto is_set = [&](int flag) { return integer(json["OA"].at(flag)) != 0; };
    const int variable = define(json.at("O").at("%"), json.at("O").at("TT"), 0);
    const std::string& name = text(json.at("A").at(3));
    check(variable != kNoVariable, {}, "the weight '{}' has no value", name);
    // No file holds it, and no rule reads it.
    if (name.ends_with("dropout_state__non_persistable")) {
      region.operations.push_back({.name = "create_array", .results = {variable}});
    } else {
      model_.weights.push_back({name, variable});
      model_.variables[variable].stop_gradient = json.contains("OA") && is_set(1);
    }
  }

  bool add_input_or_output(const Operation& op) {
    if (op.name == "data" || op.name == "feed") {
      check(op.results.size() == 1 && op.results[0] != kNoVariable, {}, "an input has no value");
      model_.inputs.push_back({text(op.attributes.at("name")), op.results[0]});
      return true;
    }
    if (op.name != "fetch") return false;
    check(op.operands.size() == 1, {}, "an output has no value");
    outputs_.emplace(integer(op.attributes.at("col")),
                     NamedVariable{text(op.attributes.at("name")), op.operands[0]});
    return true;
  }

  Operation operation(const Json& json, int depth) {
    const std::string& name = text(json.at("#"));
    Operation op;
    if (name.starts_with("0.")) {
      op.name = "builtin." + name.substr(2);
    } else {
      op.name = name.starts_with("1.") || name.starts_with("2.") ? name.substr(2) : name;
    }
    op.spelling = op.name;
    for (const Json& item : list(json.at("I"))) op.operands.push_back(use(item.at("%")));
    for (const Json& item : list(json.at("A"))) {
      op.attributes[text(item.at("N"))] = read_attribute(item.at("AT"));
    }
    if (json.contains("regions")) {
      for (const Json& item : list(json["regions"])) op.regions.push_back(region(item, depth + 1));
    }
    for (const Json& item : list(json.at("O"))) {
      op.results.push_back(define(item.at("%"), item.at("TT"), depth));
    }
    if (json.contains("OA")) read_flags(json["OA"], op.results);
    return op;
  }

  void read_flags(const Json& flags, const std::vector<int>& results) {
    for (const Json& flag : list(flags)) {
      if (flag.at("N") != "stop_gradient") continue;
      const Json values = read_attribute(flag.at("AT"));
      for (size_t i = 0; i < std::min(results.size(), list(values).size()); ++i) {
        if (results[i] != kNoVariable)
          model_.variables[results[i]].stop_gradient = values[i] == true;
      }
    }
  }

  int define(const Json& id, const Json& type, int depth) {
    if (integer(id) == 0) return kNoVariable;
    const int variable = static_cast<int>(model_.variables.size());
    check(variables_.emplace(integer(id), variable).second, {}, "value {} is made twice",
          integer(id));
    model_.variables.push_back({read_type(type), depth});
    return variable;
  }

  int use(const Json& id) const {
    if (integer(id) == 0) return kNoVariable;
    const auto found = variables_.find(integer(id));
    check(found != variables_.end(), {}, "value {} is used before it is made", integer(id));
    return found->second;
  }

  Model model_;
  std::unordered_map<int64_t, int> variables_;
  std::multimap<int64_t, NamedVariable> outputs_;
};

}  // namespace

Model read_pir(const Json& root) {
  check(root.contains("base_code") && root["base_code"].at("magic") == "pir", {},
        "it is JSON, but no program of Paddle's");
  const int64_t version = integer(root["base_code"].at("version"));
  check(version <= kNewestVersion, {},
        "it has format version {}, which is newer than Paddle 3.3's {}; upgrade Oarlock", version,
        kNewestVersion);
  return Reader().read(root.at("program"));
}

}  // namespace oarlock::program::paddle_format
