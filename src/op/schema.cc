// The table of all functions.
#include "op/schema.h"

#include <algorithm>

#include "core/check.h"

namespace oarlock {
namespace {

struct Row {
  FunctionDef def;
  const char* module;
};

std::vector<Row>& rows() {
  static std::vector<Row> registered;
  return registered;
}

const Schema* find_in(const std::vector<Schema>& table, std::string_view name) {
  const auto found = std::ranges::lower_bound(table, name, {}, &Schema::name);
  return found != table.end() && found->name == name ? &*found : nullptr;
}

// BEGIN OLD TABLES
// What the rows do not state yet.
void complete(Schema& schema) {
  constexpr std::pair<std::string_view, std::string_view> kAliases[] = {
      {"input", "x"},           {"tensors", "x"},
      {"other", "y"},           {"exponent", "y"},
      {"dim", "axis"},          {"size", "shape"},
      {"keepdims", "keepdim"},  {"start_dim", "start_axis"},
      {"end_dim", "stop_axis"}, {"mat2", "y"},
      {"eps", "epsilon"},       {"target", "label"},
      {"dims", "repeat_times"}, {"end", "stop"},
      {"steps", "num"},         {"n", "num_rows"},
      {"m", "num_columns"},     {"dims", "axis"},
  };
  const std::string_view name = schema.name;
  if (!schema.module.empty()) return;
  for (const auto& [alias, meaning] : kAliases) {
    if (name == "max" || name == "min" || name == "sort" || name == "split") break;
    if (schema.find(alias) >= 0 || schema.find(meaning) < 0) continue;
    if (name == "gather" && alias == "dim") continue;
    schema.parameters[schema.find(meaning)].aliases.push_back(alias);
  }
  const auto read = [&](std::string_view function, int i, Reading reading) {
    if (name == function) schema.parameters[i].reading = reading;
  };
  read("linspace", 2, Reading::kWholeFloat);
  read("topk", 1, Reading::kWholeFloat);
  read("full", 1, Reading::kNumericText);
  read("hstack", 0, Reading::kArrays);
  read("vstack", 0, Reading::kArrays);
  read("fill_", 1, Reading::kNoGrad);
  read("vector_norm", 1, Reading::kNoGrad);
  read("smooth_l1_loss", 3, Reading::kNoGrad);
  const auto overload = [&](std::string_view row, std::string_view of, int selected_by) {
    if (name != row) return;
    schema.overload_of = of;
    schema.selected_by = selected_by;
  };
  overload("gather_along_dim", "gather", 1);
  overload("index_select_along_dim", "index_select", 1);
  overload("sum_with_keepdim_first", "sum", 2);
  overload("transpose_two_dims", "transpose", 2);
}
// END OLD TABLES

std::vector<Schema> parse_rows() {
  std::ranges::sort(rows(), {}, [](const Row& row) { return std::string_view(row.def.name); });
  std::vector<Schema> table;
  table.reserve(rows().size());
  for (const Row& row : rows()) {
    check(table.empty() || table.back().name != row.def.name, row.def.name,
          "two rows have this name; qualify one, as in 'sparse.add'");
    table.push_back(parse_schema(row.def, row.module));
    complete(table.back());
  }
  for (const Schema& schema : table) {
    check(schema.overload_of.empty() || find_in(table, schema.overload_of) != nullptr, schema.name,
          "is an overload of '{}', which has no row", schema.overload_of);
  }
  return table;
}

}  // namespace

Exports::Exports(const char* module, std::initializer_list<FunctionDef> defs) {
  for (const FunctionDef& def : defs) rows().push_back({def, module});
}

bool Parameter::has_keyword(std::string_view keyword) const {
  return name == keyword || std::ranges::count(aliases, keyword) > 0;
}

int Schema::find(std::string_view keyword) const {
  for (int i = 0; i < std::ssize(parameters); ++i) {
    if (parameters[i].has_keyword(keyword)) return i;
  }
  return -1;
}

const std::vector<Schema>& schemas() {
  static const auto& table = *new auto(parse_rows());  // Usable until the process ends.
  return table;
}

const Schema* find_schema(std::string_view name) { return find_in(schemas(), name); }

}  // namespace oarlock
