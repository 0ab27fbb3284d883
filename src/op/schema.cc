#include "op/schema.h"

namespace oarlock {
namespace {

std::vector<Export>& table() {
  static std::vector<Export> rows;
  return rows;
}

}  // namespace

Exports::Exports(std::initializer_list<Export> rows) {
  table().insert(table().end(), rows.begin(), rows.end());
}

const std::vector<Export>& exported_functions() { return table(); }

}  // namespace oarlock
