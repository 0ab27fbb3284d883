// How a source file declares its public functions. Each is an export, a FunctionDef:
//
//   const Exports kMath{"tensor.math", {
//       {"tanh", &tanh, "x|input, name=None, *, out=None", kFunction | kMethod | kInPlace,
//        "The hyperbolic tangent.", {.also = "nn.functional.tanh"}},
//   }};
//
// The export gives the Python function, its method and in-place forms, help(), the type stub, and a
// call that saved programs can hold. Nothing here knows Python: an export reads its arguments from
// a ForeignCall, which the bindings and the interpreter of programs implement. Exports are parsed
// once, into the schemas of op/schema.h.
//
// A signature is written as in Python, with these additions:
//
//   axis|dim=None           `dim` is another keyword for `axis`.
//   k: whole_float          A special reading of the argument; see `Reading` in op/schema.h.
//   ... -> Pair(low, high)  The function's list of results is a named tuple.
//
// A default is None, True, False, a number, a 'string' or a [list]. The parameters map in order to
// those of the C++ function, except `name`, `out`, `device`, `requires_grad` and `pin_memory`,
// which the bindings serve. None reads as an undefined Tensor, an empty list or an empty optional,
// and is accepted only where it is the default.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "oarlock/tensor.h"
#include "op/literal.h"

namespace oarlock {

// Where a function appears in Python. Every one is also in the private module oarlock._C.
enum FunctionFlag : uint32_t {
  kInternal = 0,
  kFunction = 1,       // In its module and that module's package; from `tensor`, also in `oarlock`.
  kMethod = 2,         // Tensor.name. Without kFunction, it is not in `oarlock`.
  kInPlace = 4,        // `name_`, which writes the result over the first argument, beside `name`.
  kInPlaceMethod = 8,  // The same, but `name_` is neither in `oarlock` nor re-exported.
  kSpread = 16,        // The first list of integers may also be given as separate arguments.
  kNotStorable = 32,   // A saved program may not call it.
};

// A parameter that is one integer, or a list that means something else.
struct IntOrList {
  bool is_list = false;
  Dims values;
};

// The result of a function whose arguments decide how many tensors it returns.
struct TensorOrTuple {
  // NOLINTBEGIN(google-explicit-constructor): a function returns either as it is.
  TensorOrTuple(Tensor tensor) : tensor(std::move(tensor)) {}
  TensorOrTuple(std::vector<Tensor> tuple) : tuple(std::move(tuple)) {}
  // NOLINTEND(google-explicit-constructor)

  Tensor tensor;  // Undefined if the result is the tuple.
  std::vector<Tensor> tuple;
};

// One call from another language. A getter raises InvalidType if the argument is of another type.
// Wherever a number is wanted, a tensor of one element is accepted.
class ForeignCall {
 public:
  virtual bool is_none(int i) = 0;
  virtual const Tensor& get(int i, std::type_identity<Tensor>) = 0;
  virtual std::vector<Tensor> get(int i, std::type_identity<std::vector<Tensor>>) = 0;
  virtual Operand get(int i, std::type_identity<Operand>) = 0;
  virtual Scalar get(int i, std::type_identity<Scalar>) = 0;
  virtual int64_t get(int i, std::type_identity<int64_t>) = 0;
  virtual double get(int i, std::type_identity<double>) = 0;
  virtual bool get(int i, std::type_identity<bool>) = 0;
  virtual std::string_view get(int i, std::type_identity<std::string_view>) = 0;
  virtual DType get(int i, std::type_identity<DType>) = 0;
  virtual Dims get(int i, std::type_identity<Dims>) = 0;
  virtual IntOrList get(int i, std::type_identity<IntOrList>) = 0;
  virtual Literal get(int i, std::type_identity<Literal>) = 0;
  // A real number or a list of them.
  std::vector<double> get(int i, std::type_identity<std::vector<double>>);
  template <class T>
  std::optional<T> get(int i, std::type_identity<std::optional<T>> /*type*/) {
    if (is_none(i)) return std::nullopt;
    return get(i, std::type_identity<T>{});
  }
  // Raises InvalidType: argument i must be `wanted`, such as "an integer".
  [[noreturn]] virtual void refuse(int i, const char* wanted) const = 0;

  virtual void give(Tensor result) = 0;
  virtual void give(std::vector<Tensor> results) = 0;
  void give(TensorOrTuple result);

 protected:
  ~ForeignCall() = default;
};

// The types of parameters and results.
enum class ValueType : uint8_t {
  kNone,
  kTensor,
  kTensors,
  kOperand,
  kScalar,
  kInt,
  kFloat,
  kBoolean,
  kText,
  kDType,
  kInts,
  kIntOrList,
  kFloats,
  kLiteral,
  kTensorOrTuple,
};

struct CppType {
  ValueType type;
  bool is_optional = false;
};

// Not defined for other types, so an export that has one does not compile.
template <class T>
struct CppTypeOf;
template <class T>
struct CppTypeOf<std::optional<T>> {
  static constexpr CppType kValue{CppTypeOf<T>::kValue.type, true};
};
#define OARLOCK_VALUE_TYPE(Type, kType)                \
  template <>                                          \
  struct CppTypeOf<Type> {                             \
    static constexpr CppType kValue{ValueType::kType}; \
  }
OARLOCK_VALUE_TYPE(void, kNone);
OARLOCK_VALUE_TYPE(Tensor, kTensor);
OARLOCK_VALUE_TYPE(std::vector<Tensor>, kTensors);
OARLOCK_VALUE_TYPE(Operand, kOperand);
OARLOCK_VALUE_TYPE(Scalar, kScalar);
OARLOCK_VALUE_TYPE(int64_t, kInt);
OARLOCK_VALUE_TYPE(double, kFloat);
OARLOCK_VALUE_TYPE(bool, kBoolean);
OARLOCK_VALUE_TYPE(std::string_view, kText);
OARLOCK_VALUE_TYPE(DType, kDType);
OARLOCK_VALUE_TYPE(Dims, kInts);
OARLOCK_VALUE_TYPE(IntOrList, kIntOrList);
OARLOCK_VALUE_TYPE(std::vector<double>, kFloats);
OARLOCK_VALUE_TYPE(Literal, kLiteral);
OARLOCK_VALUE_TYPE(TensorOrTuple, kTensorOrTuple);
#undef OARLOCK_VALUE_TYPE

// A composite may end in a view of its own temporary. Its caller gets an independent tensor
// instead, logically row-major as a kernel's result would be.
Tensor as_result(Tensor x);
std::vector<Tensor> as_result(std::vector<Tensor> tensors);
TensorOrTuple as_result(TensorOrTuple result);

// What only a few exports need.
struct FunctionOptions {
  // Other names, separated by ", ". A plain one ("mod") goes wherever the function's own does. A
  // dotted one is a path from `oarlock`: "linalg.matmul", or ".conv2d" for the top level.
  const char* also = "";
  // Makes this export a second signature of another function. A call takes this signature if its
  // argument in the position of the parameter `selected_by` has that parameter's type (integer,
  // bool or Tensor), or if it uses that parameter's keyword and the other function has no such
  // keyword.
  const char* overload_of = "";
  const char* selected_by = "";
};

struct FunctionDef {
  // `name` is unique, and saved programs spell it. Python's name is the part after the last dot, so
  // "sparse.add" can exist beside "add". `function` may be a captureless lambda with `+` in front.
  template <class Result, class... Args>
  FunctionDef(const char* name, Result (*function)(Args...), const char* signature, uint32_t flags,
              const char* doc, FunctionOptions options = {})
      : name(name),
        signature(signature),
        doc(doc),
        flags(flags),
        options(options),
        types(kTypes<Result, std::decay_t<Args>...>),
        function_(reinterpret_cast<AnyFunction>(function)),
        thunk_(&thunk<Result, Args...>) {}

  void operator()(ForeignCall& call) const { thunk_(function_, call); }

  const char* name;
  const char* signature;
  const char* doc;
  uint32_t flags;
  FunctionOptions options;
  std::span<const CppType> types;  // The result's, then each C++ parameter's.

 private:
  using AnyFunction = void (*)();

  template <class... Types>
  static constexpr CppType kTypes[] = {CppTypeOf<Types>::kValue...};

  // One instance serves all functions of the same C++ type.
  template <class Result, class... Args>
  static void thunk(AnyFunction erased, ForeignCall& call) {
    const auto function = reinterpret_cast<Result (*)(Args...)>(erased);
    const auto invoke = [&]<size_t... I>(std::index_sequence<I...>) {
      return function(call.get(I, std::type_identity<std::decay_t<Args>>{})...);
    };
    if constexpr (std::is_void_v<Result>) {
      invoke(std::index_sequence_for<Args...>{});
    } else {
      call.give(as_result(invoke(std::index_sequence_for<Args...>{})));
    }
  }

  AnyFunction function_;
  void (*thunk_)(AnyFunction, ForeignCall&);
};

// A static instance registers its exports.
struct Exports {
  // `module` is where Paddle defines the functions, such as "tensor.math".
  Exports(const char* module, std::initializer_list<FunctionDef> defs);
  // For exports that no module has: internal functions, and some methods.
  Exports(std::initializer_list<FunctionDef> defs) : Exports("", defs) {}
};

}  // namespace oarlock
