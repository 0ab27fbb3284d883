// Plain data of no fixed type: None, a number, a string, or a list of these.
//
// It holds the defaults of a schema, and arguments that come in several forms, such as a padding
// that is 'same', 1 or [[0, 0], [1, 2]].
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "oarlock/tensor.h"

namespace oarlock {

struct Literal {
  enum class Kind : uint8_t { kNone, kNumber, kText, kList };

  bool is_none() const { return kind == Kind::kNone; }
  bool is_number() const { return kind == Kind::kNumber; }
  bool is_integer() const { return is_number() && !is_inexact(number.dtype()); }  // Or a bool.
  bool is_text() const { return kind == Kind::kText; }
  bool is_list() const { return kind == Kind::kList; }

  Kind kind = Kind::kNone;
  Scalar number = 0;
  std::string text = {};
  std::vector<Literal> items = {};
};

// Limits the size of one literal while it is read. A range, a view, or lists that share their items
// can stand for more than memory holds.
class LiteralBudget {
 public:
  static constexpr int kMaxDepth = 8;
  static constexpr int64_t kMaxItems = 1 << 16;

  // `parameter` is for errors.
  explicit LiteralBudget(std::string_view parameter) : parameter_(parameter) {}

  // Raises InvalidArgument once the total is above kMaxItems.
  void spend(int64_t items);
  // Raises InvalidArgument if a list inside `depth` others is too deep.
  void check_depth(int depth) const;
  // The values of `x` as nested lists. A tensor of one element gives a number, whatever its rank.
  Literal read(const Tensor& x);

 private:
  std::string_view parameter_;
  int64_t left_ = kMaxItems;
};

// Python's spelling, for messages. A long list is cut short.
std::string to_string(const Literal& literal);

}  // namespace oarlock
