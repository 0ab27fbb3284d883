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

std::vector<Schema> parse_rows() {
  std::ranges::sort(rows(), {}, [](const Row& row) { return std::string_view(row.def.name); });
  std::vector<Schema> table;
  table.reserve(rows().size());
  for (const Row& row : rows()) {
    check(table.empty() || table.back().name != row.def.name, row.def.name,
          "two rows have this name; qualify one, as in 'sparse.add'");
    table.push_back(parse_schema(row.def, row.module));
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
