#include "backends/portable/elementwise.h"

#include <algorithm>
#include <bit>

namespace oarlock::portable {
namespace {

// From this size on, a lane takes four neighbours with one load.
constexpr int64_t kFewestWideElements = 1 << 16;
constexpr int kWidth = 4;

const Source kChainSource{"elementwise", "", kFormulaHelpers};
const auto* const kOperandNames = [] {
  auto* names = new std::array<std::string, Chain::kMostOperands>;
  for (int k = 0; k < Chain::kMostOperands; ++k) (*names)[k] = fmt::format("v{}", k);
  return names;
}();

// The dtype that a formula computes in.
DType computed_as(DType key) {
  return is_half(key) ? kFloat32 : is_integer(key) && key != kInt64 ? kInt32 : key;
}

// As convert() of core/element.h, between register types.
std::string converted(const std::string& x, DType from, DType to) {
  if (from == to) return x;
  if (to == kBool) return fmt::format("(I32)({} != 0)", x);
  if (is_half(to)) {
    const bool is_float = is_floating(from) && from != kFloat64;
    return fmt::format("from_{0}(to_{0}({1}({2})))", to, is_float ? "" : "narrow_for_half", x);
  }
  const char* narrow = to == kUInt8 ? "(U8)" : to == kInt8 ? "(I8)" : to == kInt16 ? "(I16)" : "";
  if (is_floating(to) || !is_floating(from)) {
    return fmt::format("({}){}{}", register_type(to), narrow, x);
  }
  return to == kInt64
             ? fmt::format("(fabs({0}) < 9223372036854775808.0f ? (I64){0} : -LARGEST_I64 - 1)", x)
             : fmt::format("(I32){1}(fabs({0}) < 2147483648.0f ? (I32){0} : -2147483647 - 1)", x,
                           narrow);
}

class Printer {
 public:
  // `wide` has a bit for each operand that is loaded four elements at a time.
  Printer(const Chain& chain, std::span<const Operand> operands, uint64_t wide)
      : chain_(chain), operands_(operands), wide_(wide), is_read_(operands.size()) {
    for (const Chain::Step& step : chain.steps) {
      for (const int value : step.values) {
        if (value >= 0) is_read_[value] = true;
      }
    }
  }

  std::string print() const {
    std::string before = fmt::format("I64 at[{}] = {{0}};\nwalk(i, at);\n", operands_.size());
    std::string loads;
    std::string stores;
    std::string after;
    for (int k = 0; k < std::ssize(operands_); ++k) {
      const bool is_wide = has_axis(wide_, k);
      if (is_wide) {
        before += fmt::format(
            "typedef struct ALIGNED({1}) {{ v{0}_s e[{2}]; }} v{0}_w;\n"
            "GLOBAL v{0}_w* const p{0} = (GLOBAL v{0}_w*)(v{0}_at + at[{0}]);\nv{0}_w w{0}{3};\n",
            k, kWidth * item_size(operands_[k].dtype), kWidth,
            is_read_[k] ? fmt::format(" = *p{}", k) : "");
        if (is_read_[k]) loads += fmt::format("const v{0}_t x{0} = v{0}_load(w{0}.e[j]);\n", k);
      } else if (is_read_[k]) {
        before += fmt::format("const v{0}_t x{0} = v{0}(at[{0}]);\n", k);
      }
      if (chain_.stored[k] == Chain::kNotWritten) continue;
      const std::string value = name_of(chain_.stored[k]);
      stores += is_wide ? fmt::format("w{0}.e[j] = v{0}_store({1});\n", k, value)
                        : fmt::format("set_v{0}(at[{0}], {1});\n", k, value);
      if (is_wide) after += fmt::format("*p{0} = w{0};\n", k);
    }
    std::string steps;
    for (int k = 0; k < chain_.steps.size(); ++k) steps += print_step(k);
    if (wide_ == 0) return before + steps + stores;
    return fmt::format("{}#pragma unroll\nfor (int j = 0; j < {}; ++j) {{\n{}{}{}}}\n{}", before,
                       kWidth, loads, steps, stores, after);
  }

 private:
  static std::string name_of(int value) {
    return value >= 0 ? fmt::format("x{}", value) : fmt::format("r{}", ~value);
  }
  DType dtype_of(int value) const {
    return value >= 0 ? operands_[value].dtype : chain_.steps[~value].result;
  }

  std::string print_step(int k) const {
    const Chain::Step& step = chain_.steps[k];
    const Formula& formula = *step.formula;
    const DType dtype = formula.is_copy() ? dtype_of(step.values[0]) : computed_as(step.key);
    std::string text = fmt::format(
        "{0} r{1};\n{{\n#undef F\n#define F(name) name##_{2}\ntypedef {2} T;\ntypedef {3} U;\n",
        register_type(step.result), k, register_type(dtype), dtype == kInt64 ? "U64" : "U32");
    for (char name = 'a'; const int value : step.values) {
      text += fmt::format("const T {} = {};\n", name++,
                          converted(name_of(value), dtype_of(value), dtype));
    }
    const DType result = formula.gives_bool ? kBool : dtype;
    return text + fmt::format("const {} y = {};\nr{} = {};\n}}\n", register_type(result),
                              formula.of(dtype), k, converted("y", result, step.result));
  }

  const Chain& chain_;
  std::span<const Operand> operands_;
  uint64_t wide_;
  std::vector<bool> is_read_;
};

// The operands that can be loaded four elements at a time, if the others repeat along the innermost
// axis; else none.
uint64_t wide_operands(std::span<const Operand> operands, const Axes& axes) {
  if (axes.count < kFewestWideElements || axes.sizes[0] % kWidth != 0) return 0;
  uint64_t wide = 0;
  for (int k = 0; k < axes.operand_count; ++k) {
    if (axes.stride(0, k) == 0) continue;
    const Operand& x = operands[k];
    bool fits = axes.stride(0, k) == 1 && x.host_count == 0 &&
                plugin::offset_of(x.first) % (kWidth * item_size(x.dtype)) == 0;
    for (int axis = 1; axis < axes.rank(); ++axis) fits &= axes.stride(axis, k) % kWidth == 0;
    if (!fits) return 0;
    wide |= uint64_t{1} << k;
  }
  return wide;
}

void run_formula(const Tensor& out, const Formula& formula, DType key, Inputs inputs) {
  if (out.numel() == 0) return;
  Chain chain{{{&formula, key, out.dtype(), {}}}, {~0}};
  SmallVector<Operand, 4> operands = {{host_data(out), out.dtype()}};
  SmallVector<Dims, 4> strides = {out.strides()};
  Tensors uploaded;
  for (int i = 0; i < inputs.size(); ++i) {
    const bool stays = !inputs[i].place().is_cpu() || is_host_number(inputs[i]);
    if (!stays) uploaded.push_back(resident(inputs[i], out.place()));
    const Tensor& x = stays ? inputs[i] : uploaded.back();
    const int64_t host_count = x.place().is_cpu() ? extent_of(x.shape(), x.strides()).end : 0;
    operands.push_back({host_data(x), x.dtype(), static_cast<int>(host_count)});
    strides.push_back(broadcast_strides(x, out.ndim()));
    chain.steps[0].values.push_back(i + 1);
    chain.stored.push_back(Chain::kNotWritten);
  }
  run_chain(out.place(), chain, operands, Axes(out.shape(), strides, Axes::Order::kOfFirstOperand),
            false);
}

void formula_kernel(const OpCall& call) {
  run_formula(call.out(), *formula_of(call.op.name), call.dtype, call.inputs);
}

[[maybe_unused]] const bool kRegistered = [] {
  for (const Formula& formula : formulas()) {
    const DTypeSet taken = (formula.of_reals != nullptr ? kAnyFloats : 0) |
                           (formula.of_integers != nullptr ? kIntegers : 0) |
                           (formula.of_bools != nullptr ? dtypes(kBool) : 0);
    const RegisterPortable added{{formula.op, taken, formula_kernel, kAllInputs}};
  }
  return true;
}();

}  // namespace

void run_chain(Place place, const Chain& chain, std::span<const Operand> operands, Axes axes,
               bool has_one_shape) {
  const uint64_t wide = wide_operands(operands, axes);
  if (wide != 0) {
    axes.count /= kWidth;
    axes.sizes[0] /= kWidth;
    for (int k = 0; k < axes.operand_count; ++k) axes.stride(0, k) *= kWidth;
  }
  Launch launch(place, kChainSource);
  launch.variant(static_cast<int64_t>(wide)).variant(chain.steps.size());
  const char* raising_op = nullptr;
  for (const Chain::Step& step : chain.steps) {
    launch.variant(std::bit_cast<int64_t>(step.formula) << 8 |
                   static_cast<int>(computed_as(step.key)) << 4 | static_cast<int>(step.result));
    for (const int value : step.values) launch.variant(value);
    if (step.formula->may_raise(step.key)) raising_op = step.formula->op;
  }
  for (int k = 0; k < std::ssize(operands); ++k) {
    launch.operand((*kOperandNames)[k].c_str(), operands[k]).variant(chain.stored[k]);
  }
  if (raising_op != nullptr) launch.may_raise(raising_op);
  launch.axes("walk", axes, has_one_shape ? Launch::Walk::kConstant : Launch::Walk::kShared);
  launch.for_each(axes.count, [&] { return Printer(chain, operands, wide).print(); });
}

void compute_into(const Tensor& destination, std::string_view op, Inputs inputs) {
  run_formula(destination, *formula_of(op), destination.dtype(), inputs);
}

Tensor with_strides(Place place, const Tensor& x, const Dims& strides) {
  if (x.place() == place && same_strides(x.shape(), x.strides(), strides)) return x;
  Tensor copy = scratch(place, x.shape(), strides, x.dtype());
  copy_into(copy, x);
  return copy;
}

}  // namespace oarlock::portable
