// Typed access to protobuf fields. The library only asserts that a field has the type that is asked
// for, and a file may break that.
#pragma once

#include <protozero/pbf_reader.hpp>
#include <string_view>

#include "core/check.h"

namespace oarlock::program::paddle_format {

class Message {
 public:
  explicit Message(std::string_view bytes) : reader_(bytes.data(), bytes.size()) {}

  // Moves to the next field, past this one if it was not read.
  bool next() {
    if (std::exchange(is_unread_, true)) reader_.skip();
    return reader_.next();
  }
  uint32_t field() const { return reader_.tag(); }

  int64_t integer() { return expect(Wire::varint).get_int64(); }
  float real32() { return expect(Wire::fixed32).get_float(); }
  double real64() { return expect(Wire::fixed64).get_double(); }
  std::string_view bytes() {
    const protozero::data_view view = expect(Wire::length_delimited).get_view();
    return {view.data(), view.size()};
  }

 private:
  using Wire = protozero::pbf_wire_type;

  protozero::pbf_reader& expect(Wire wire) {
    check(reader_.wire_type() == wire, {}, "it is damaged: field {} has the wrong type", field());
    is_unread_ = false;
    return reader_;
  }

  protozero::pbf_reader reader_;
  bool is_unread_ = false;
};

}  // namespace oarlock::program::paddle_format
