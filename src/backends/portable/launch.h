// Launching a portable kernel. A kernel's source is only its body: each argument is named once,
// here, and the declarations are printed the first time that such arguments are seen.
#pragma once

#include <string>

#include "backends/plugin/device.h"
#include "backends/portable/axes.h"
#include "core/function_ref.h"

namespace oarlock::portable {

using plugin::RegisterPortable;

inline constexpr int64_t kLanes = OARLOCK_GROUP_SIZE;
inline constexpr int64_t kMostArgumentCells = 1024 / 8;
inline constexpr DTypeSet kReals = kAllDTypes & ~kComplexes;
inline constexpr DTypeSet kAnyFloats = kFloats | kHalves;

// A constant: its address stands for its text.
struct Source {
  const char* name;
  const char* body;
  const char* helpers = "";
};

// The type that holds a dtype's values in a kernel: I32, I64, float or double.
const char* register_type(DType dtype);

// Elements as a kernel reaches them, counted from `first`.
struct Operand {
  void* first = nullptr;  // A handle, or an address on the host.
  DType dtype = kFloat32;
  int host_count = 0;  // Not 0 for numbers on the host.
};

// Names and texts are literals, or live as long as the process.
class Launch {
 public:
  Launch(Place place, const Source& source);

  // Gives the body name(i), set_name(i, value), name_t (the register type), name_is_real and
  // has_name. `i` is an offset from the first element. An undefined tensor reads as zeros.
  Launch& tensor(const char* name, const Tensor& x);
  Launch& operand(const char* name, Operand x);
  Launch& integer(const char* name, int64_t value);
  Launch& real(const char* name, double value);
  // Each value of these three makes another kernel.
  Launch& constant(const char* name, int64_t value);
  Launch& text(const char* name, const char* replacement);
  Launch& variant(int64_t value);
  // Gives name(index, offsets), which adds each operand's offset of that element to an array.
  enum class Walk : uint8_t {
    kShared,    // One kernel serves most shapes.
    kInALoop,   // A single axis gets a kernel of its own, with no branch.
    kConstant,  // The sizes and strides are compiled in.
  };
  Launch& axes(const char* name, const Axes& axes, Walk walk = Walk::kShared);
  // Lets the body use BAD_INDEX and its kin.
  Launch& may_raise(const char* op);

  void run(int64_t groups);
  // The body runs once for each `i` in [0, count), and has no barrier.
  void for_each(int64_t count);
  // For a body that is printed. What it depends on must be among the variants.
  void for_each(int64_t count, FunctionRef<std::string()> print_body);

  Place place() const { return device_.place; }

 private:
  struct Parameter {
    enum class Kind : uint8_t {
      kBuffer,
      kNumbers,
      kAbsent,
      kInteger,
      kReal,
      kConstant,
      kText,
      kAxes,
      kConstantAxes,
      kFaults
    };
    Kind kind;
    const char* name;
    int64_t detail;
    int key;  // Its position in the key, its first cell, and its buffer.
    int cell;
    int buffer;
  };

  void add(Parameter::Kind kind, const char* name, int64_t detail);
  std::string declaration_of(const Parameter& parameter) const;
  std::string print(const std::string& body) const;
  void submit(int64_t groups, FunctionRef<std::string()> print_body);

  plugin::PluginDevice& device_;
  const Source& source_;
  SmallVector<Parameter, 24> parameters_;
  plugin::KernelKey key_;
  SmallVector<void*, 12> buffers_;
  SmallVector<int64_t, 48> cells_;
  Tensors uploaded_;
  const char* raising_op_ = nullptr;
  int fault_cell_ = 0;
};

// The least power of two that is at least `count`, within [1, most].
int64_t power_of_two(int64_t count, int64_t most = kLanes);

// Uninitialised memory. With strides, they must leave no gaps.
Tensor scratch(Place place, const Shape& shape, DType dtype);
Tensor scratch(Place place, const Shape& shape, const Dims& strides, DType dtype);
// `x`, or its copy on the device if it is on the host.
Tensor resident(const Tensor& x, Place place);

}  // namespace oarlock::portable
