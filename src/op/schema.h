// The table of functions that language bindings offer. It knows nothing of Python: a row has a
// signature, a docstring and a thunk that reads C++ arguments from whoever calls.
//
//   const Exports kExports{
//       {"tanh", &tanh, "x, name=None, *, out=None", kFunction | kMethod, "Hyperbolic tangent."},
//   };
//
// The parameters map in order to those of the C++ function, except `name`, `out`, `device`,
// `requires_grad` and `pin_memory`, which the binding serves itself. A default is None, True,
// False, a number, a 'string' or a list of one integer. None reads as an undefined Tensor, an empty
// Dims or an empty optional, and is accepted only where it is the default.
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

namespace oarlock {

// Where a row appears in Python. Every row is in oarlock._C.
enum ExportFlag : uint32_t {
  kInternal = 0,
  kFunction = 1,    // oarlock.name
  kMethod = 2,      // Tensor.name
  kFunctional = 4,  // oarlock.nn.functional.name
  kBothWays = kFunction | kMethod,
  kInPlace = 8,  // Tensor.name_ as well, which writes the result over the tensor.
  kSpread = 16,  // The first list of integers may also be given as separate arguments.
};

// A parameter that is one integer, or a list that means something else.
struct IntOrList {
  bool is_list = false;
  Dims values;
};

// One call from a binding. A getter raises InvalidType if the argument is of another type.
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
  template <class T>
  std::optional<T> get(int i, std::type_identity<std::optional<T>> /*type*/) {
    if (is_none(i)) return std::nullopt;
    return get(i, std::type_identity<T>{});
  }

  virtual void give(Tensor result) = 0;
  virtual void give(std::vector<Tensor> results) = 0;

 protected:
  ~ForeignCall() = default;
};

// The Python spelling of each type, for stubs.
template <class T>
inline constexpr const char* kPythonType = nullptr;
template <class T>
inline constexpr const char* kPythonType<std::optional<T>> = kPythonType<T>;
#define OARLOCK_PYTHON_TYPE(type, spelling) \
  template <>                               \
  inline constexpr const char* kPythonType<type> = spelling
OARLOCK_PYTHON_TYPE(void, "None");
OARLOCK_PYTHON_TYPE(Tensor, "Tensor");
OARLOCK_PYTHON_TYPE(std::vector<Tensor>, "Sequence[Tensor]");
OARLOCK_PYTHON_TYPE(Operand, "TensorLike");
OARLOCK_PYTHON_TYPE(Scalar, "ScalarLike");
OARLOCK_PYTHON_TYPE(int64_t, "IntLike");
OARLOCK_PYTHON_TYPE(double, "FloatLike");
OARLOCK_PYTHON_TYPE(bool, "builtins.bool");
OARLOCK_PYTHON_TYPE(std::string_view, "str");
OARLOCK_PYTHON_TYPE(DType, "DTypeLike");
OARLOCK_PYTHON_TYPE(Dims, "IntsLike");
OARLOCK_PYTHON_TYPE(IntOrList, "IntsLike");
#undef OARLOCK_PYTHON_TYPE

// A composite may end in a view of its own temporary. Programs get a result of its own instead,
// logically row-major as a kernel's would be.
Tensor as_result(Tensor x);
std::vector<Tensor> as_result(std::vector<Tensor> tensors);

struct Export {
  using AnyFunction = void (*)();

  // `function` may be a captureless lambda with a `+` in front. One thunk serves all functions of
  // the same C++ signature.
  template <class Result, class... Args>
  Export(const char* name, Result (*function)(Args...), const char* parameters, uint32_t flags,
         const char* doc)
      : name(name),
        parameters(parameters),
        doc(doc),
        flags(flags),
        types(kTypes<Result, std::decay_t<Args>...>),
        function_(reinterpret_cast<AnyFunction>(function)),
        thunk_(&thunk<Result, Args...>) {}

  void operator()(ForeignCall& call) const { thunk_(function_, call); }

  const char* name;
  const char* parameters;
  const char* doc;
  uint32_t flags;
  std::span<const char* const> types;  // The result's, then each C++ parameter's.

 private:
  template <class... Types>
  static constexpr const char* kTypes[] = {kPythonType<Types>...};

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

// A static one adds its rows to the table.
struct Exports {
  Exports(std::initializer_list<Export> rows);
};
const std::vector<Export>& exported_functions();

}  // namespace oarlock
