#include "backends/portable/launch.h"

#include <algorithm>
#include <bit>

#include "backends/plugin/binaries.h"
#include "backends/portable/prelude.h"
#include "core/element.h"

namespace oarlock::portable {
namespace {

// Fewer axes are padded to this many, so that most shapes share a kernel.
constexpr int kUsualRank = 4;

const char* stored_type(DType dtype) {
  constexpr std::array kNames = {"U8",  "U8",  "I8",  "I16",   "I32",
                                 "I64", "U16", "U16", "float", "double"};
  return kNames.at(static_cast<size_t>(dtype));
}

std::string common_declarations(const char* name, DType dtype, bool is_present) {
  return fmt::format("typedef {1} {0}_t;\n#define {0}_is_real {2:d}\n#define has_{0} {3:d}\n", name,
                     register_type(dtype), is_floating(dtype), is_present);
}

std::string buffer_declarations(const char* name, DType dtype, int buffer, int cell) {
  const bool converts = is_half(dtype);
  return fmt::format(
      "typedef {1} {0}_s;\nGLOBAL {0}_s* const {0}_at = buffer{2} + cells.at[{3}];\n"
      "#define {0}_load(s) {4}(s)\n#define {0}_store(v) {5}(v)\n"
      "#define {0}(i) {0}_load({0}_at[i])\n#define set_{0}(i, v) {0}_at[i] = {0}_store(v)\n",
      name, stored_type(dtype), buffer, cell,
      converts || dtype == kBool ? fmt::format("from_{}", dtype) : fmt::format("({}_t)", name),
      converts ? fmt::format("to_{}", dtype) : fmt::format("({}_s)", name));
}

// `number(k)` is the rank, and then for each axis its size and its strides.
std::string walk_declaration(const char* name, int rank, int operands,
                             FunctionRef<std::string(int)> number) {
  std::string text = fmt::format("#define {}(index, offsets) {{ I64 rest_ = (index);", name);
  for (int axis = 0; axis < rank; ++axis) {
    const int first = 1 + axis * (1 + operands);
    // The last takes all that is left, and if it is only padding, its strides are 0.
    text += axis + 1 == rank ? " \\\n  { const I64 here_ = rest_;"
                             : fmt::format(
                                   " \\\n  if ({0} < {1}) {{ const I64 next_ = {0} + 1 < {1} ? "
                                   "over(rest_, {2}) : 0, "
                                   "here_ = rest_ - next_ * {2}; rest_ = next_;",
                                   axis, number(0), number(first));
    for (int k = 0; k < operands; ++k) {
      text += fmt::format(" offsets[{}] += here_ * {};", k, number(first + 1 + k));
    }
    text += " }";
  }
  return text + " }\n";
}

}  // namespace

const char* register_type(DType dtype) {
  if (is_floating(dtype)) return dtype == kFloat64 ? "double" : "float";
  return dtype == kInt64 ? "I64" : "I32";
}

Launch::Launch(Place place, const Source& source)
    : device_(plugin::PluginDevice::at(place)), source_(source) {
  key_.push_back(std::bit_cast<int64_t>(&source));
}

void Launch::add(Parameter::Kind kind, const char* name, int64_t detail) {
  parameters_.push_back({kind, name, detail, key_.size(), cells_.size(), buffers_.size()});
  key_.push_back(std::bit_cast<int64_t>(name) * 16 + static_cast<int>(kind));
  key_.push_back(detail);
}

Launch& Launch::tensor(const char* name, const Tensor& x) {
  if (!x.defined()) {
    add(Parameter::Kind::kAbsent, name, 0);
    return *this;
  }
  if (x.numel() == 0) return operand(name, {nullptr, x.dtype()});
  if (!x.place().is_cpu()) return operand(name, {host_data(x), x.dtype()});
  if (is_host_number(x)) {
    const auto count = static_cast<int>(extent_of(x.shape(), x.strides()).end);
    return operand(name, {host_data(x), x.dtype(), count});
  }
  uploaded_.push_back(transfer(x, place()));
  return tensor(name, uploaded_.back());
}

Launch& Launch::operand(const char* name, Operand x) {
  if (const plugin::Capture* capture = x.host_count > 0 ? device_.capture() : nullptr) {
    for (const plugin::Capture::Numbers& numbers : capture->numbers) {
      if (host_data(numbers.original) == x.first) return tensor(name, numbers.mirror);
    }
  }
  const int64_t item = item_size(x.dtype);
  add(x.host_count > 0 ? Parameter::Kind::kNumbers : Parameter::Kind::kBuffer, name,
      x.host_count * kDTypeCount + static_cast<int>(x.dtype));
  for (int i = 0; i < x.host_count; ++i) {
    const Scalar value = load_scalar(static_cast<char*>(x.first) + i * item, x.dtype);
    cells_.push_back(is_floating(x.dtype) ? std::bit_cast<int64_t>(value.to_double())
                                          : value.to_int());
  }
  if (x.host_count == 0) {
    buffers_.push_back(x.first);
    cells_.push_back(plugin::offset_of(x.first) / item);
  }
  return *this;
}

Launch& Launch::integer(const char* name, int64_t value) {
  add(Parameter::Kind::kInteger, name, 0);
  cells_.push_back(value);
  return *this;
}

Launch& Launch::real(const char* name, double value) {
  add(Parameter::Kind::kReal, name, 0);
  cells_.push_back(std::bit_cast<int64_t>(value));
  return *this;
}

Launch& Launch::constant(const char* name, int64_t value) {
  add(Parameter::Kind::kConstant, name, value);
  return *this;
}

Launch& Launch::text(const char* name, const char* replacement) {
  add(Parameter::Kind::kText, name, std::bit_cast<int64_t>(replacement));
  return *this;
}

Launch& Launch::variant(int64_t value) {
  key_.push_back(value);
  return *this;
}

Launch& Launch::axes(const char* name, const Axes& axes, Walk walk) {
  const bool are_constant = walk == Walk::kConstant;
  const int least_rank = walk == Walk::kInALoop && axes.rank() <= 1 ? 1 : kUsualRank;
  const int rank = are_constant ? axes.rank() : std::max(axes.rank(), least_rank);
  add(are_constant ? Parameter::Kind::kConstantAxes : Parameter::Kind::kAxes, name,
      int64_t{axes.operand_count} << 8 | rank);
  const auto put = [&](int64_t value) {
    are_constant ? key_.push_back(value) : cells_.push_back(value);
  };
  put(axes.rank());
  for (int axis = 0; axis < rank; ++axis) {
    put(axis < axes.rank() ? axes.sizes[axis] : 1);
    for (int k = 0; k < axes.operand_count; ++k) put(axis < axes.rank() ? axes.stride(axis, k) : 0);
  }
  return *this;
}

Launch& Launch::may_raise(const char* op) {
  raising_op_ = op;
  fault_cell_ = cells_.size();
  add(Parameter::Kind::kFaults, "faults", 0);
  cells_.push_back(0);
  buffers_.push_back(nullptr);
  return *this;
}

std::string Launch::declaration_of(const Parameter& parameter) const {
  const char* name = parameter.name;
  const int64_t detail = parameter.detail;
  const auto dtype = static_cast<DType>(detail % kDTypeCount);
  const std::string cell = fmt::format("cells.at[{}]", parameter.cell);
  switch (parameter.kind) {
    case Parameter::Kind::kBuffer:
      return common_declarations(name, dtype, true) +
             buffer_declarations(name, dtype, parameter.buffer, parameter.cell);
    case Parameter::Kind::kNumbers:
      return common_declarations(name, dtype, true) +
             fmt::format("#define {0}(i) (({0}_t){1}(cells.at[{2}{3}]))\n", name,
                         is_floating(dtype) ? "as_double" : "", parameter.cell,
                         detail / kDTypeCount > 1 ? " + (i)" : "");
    case Parameter::Kind::kAbsent:
      return common_declarations(name, kFloat32, false) +
             fmt::format("#define {0}(i) 0\n#define set_{0}(i, v)\n", name);
    case Parameter::Kind::kInteger:
      return fmt::format("const I64 {} = {};\n", name, cell);
    case Parameter::Kind::kReal:
      return fmt::format("const double {} = as_double({});\n", name, cell);
    case Parameter::Kind::kConstant:
      return fmt::format("#define {} {}\n", name, detail);
    case Parameter::Kind::kText: {
      std::string replacement = std::bit_cast<const char*>(detail);
      std::ranges::replace(replacement, '\n', ' ');
      return fmt::format("#define {} {}\n", name, replacement);
    }
    case Parameter::Kind::kFaults:
      return fmt::format("GLOBAL I64* const faults = buffer{};\nconst I64 fault_op = {};\n",
                         parameter.buffer, cell);
    default:
      return walk_declaration(name, detail & 0xff, detail >> 8, [&](int k) {
        return parameter.kind == Parameter::Kind::kAxes
                   ? fmt::format("cells.at[{}]", parameter.cell + k)
                   : fmt::format("(I64){}", key_[parameter.key + 2 + k]);
      });
  }
}

std::string Launch::print(const std::string& body) const {
  std::string signature;
  std::string declarations;
  for (const Parameter& parameter : parameters_) {
    const bool is_record = parameter.kind == Parameter::Kind::kFaults;
    if (is_record || parameter.kind == Parameter::Kind::kBuffer) {
      const auto dtype = is_record ? kInt64 : static_cast<DType>(parameter.detail);
      signature += fmt::format("GLOBAL {}* buffer{}, ", stored_type(dtype), parameter.buffer);
    }
    declarations += declaration_of(parameter);
  }
  return fmt::format(
      "{}{}\ntypedef struct {{ I64 at[{}]; }} Cells;\nKERNEL oarlock_{}({}const Cells cells) "
      "{{\n{}{}\n}}\n",
      kPrelude, source_.helpers, cells_.size(), source_.name, signature, declarations, body);
}

void Launch::submit(int64_t groups, FunctionRef<std::string()> print_body) {
  if (groups == 0) return;
  if (buffers_.size() + cells_.size() > kMostArgumentCells) {
    fail(ErrorKind::kUnimplemented, {},
         "the operands have too many strided axes for {}; make them contiguous", device_.name());
  }
  plugin::PluginDevice::Lock guard = device_.lock();
  auto found = device_.compiled.find(key_);
  if (found == device_.compiled.end()) {
    guard.unlock();
    const std::string name = fmt::format("oarlock_{}", source_.name);
    void* built = plugin::build_kernel(device_, print(print_body()), name.c_str());
    guard.lock();
    found = device_.compiled.emplace(key_, built).first;
  }
  plugin::Context& context = device_.context();
  SmallVector<void*, 12> memories;
  for (void* handle : buffers_) {
    // The record of faults also stands in for an operand with no elements.
    void* memory = device_.use(handle, context);
    memories.push_back(memory != nullptr ? memory : device_.fault_memory());
  }
  if (raising_op_ != nullptr) cells_[fault_cell_] = device_.expect_faults(raising_op_);
  if (plugin::Capture* capture = device_.capture()) capture->kernel_names.push_back(source_.name);
  ++device_.counts.launches;
  device_.require(
      device_.table.launch(device_.native, context.stream, found->second, groups, memories.data(),
                           memories.size(), cells_.data(), cells_.size()),
      "launch a kernel");
}

void Launch::run(int64_t groups) {
  submit(groups, [&] { return std::string(source_.body); });
}

void Launch::for_each(int64_t count) {
  for_each(count, [&] { return std::string(source_.body); });
}

void Launch::for_each(int64_t count, FunctionRef<std::string()> print_body) {
  integer("count", count).submit(ceil_div(count, kLanes), [&] {
    return "const I64 i = GROUP * LANES + LANE;\nif (i >= count) return;\n" + print_body();
  });
}

int64_t power_of_two(int64_t count, int64_t most) {
  return static_cast<int64_t>(
      std::bit_ceil(static_cast<uint64_t>(std::clamp<int64_t>(count, 1, most))));
}

Tensor scratch(Place place, const Shape& shape, DType dtype) {
  Tensor x = make_meta(shape, dtype);
  allocate(x, place);
  return x;
}

Tensor scratch(Place place, const Shape& shape, const Dims& strides, DType dtype) {
  Tensor x = make_meta(Geometry{shape, strides}, dtype);
  allocate(x, place);
  return x;
}

Tensor resident(const Tensor& x, Place place) {
  return x.defined() && x.place() != place ? transfer(x, place) : x;
}

}  // namespace oarlock::portable
