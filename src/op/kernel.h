// The kernel table. A kernel names its op, so backends need not see the ops' definitions.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "op/op.h"

namespace oarlock {

using DTypeSet = uint32_t;
template <class... Types>
constexpr DTypeSet dtypes(Types... types) {
  return ((1U << static_cast<int>(types)) | ...);
}
constexpr bool contains(DTypeSet set, DType dtype) { return (set & dtypes(dtype)) != 0; }
inline constexpr DTypeSet kFloats = dtypes(kFloat32, kFloat64);
inline constexpr DTypeSet kHalves = dtypes(kFloat16, kBFloat16);
inline constexpr DTypeSet kComplexes = dtypes(kComplex64, kComplex128);
inline constexpr DTypeSet kIntegers = dtypes(kUInt8, kInt8, kInt16, kInt32, kInt64);
inline constexpr DTypeSet kAllDTypes = (1U << kDTypeCount) - 1;

// On each place, a vendor library's kernel is preferred to the plain one.
enum class Library : uint8_t { kOneDnn, kOpenBlas, kPlain };
inline constexpr std::array kLibraries = {Library::kOneDnn, Library::kOpenBlas, Library::kPlain};
const char* library_name(Library library);

// How elements are stored. Channels-last is no layout, only strides.
enum class Layout : uint8_t { kDense };

namespace cpu {
struct Loop;
}

struct Kernel {
  const char* op;
  DTypeSet dtypes;
  // Runs for empty tensors too.
  void (*run)(const OpCall&);
  // Inputs that may have any strides. The others arrive contiguous.
  ValueSet strided = 0;
  // Also serves float16 and bfloat16, on float32 copies of the 16-bit operands and results.
  bool widens_halves = false;
  Library library = Library::kPlain;
  // If given, says whether this kernel takes a call. It sees shapes, before any conversion.
  bool (*accepts)(const OpCall&) = nullptr;
  // If given, the kernel gets only the calls on which this expects it to be the fastest, unless
  // autotuning finds otherwise. It is asked first, so it spares `accepts` from loading a library.
  bool (*expects_to_win)(const OpCall&) = nullptr;
  Place place = {};
  Layout layout = Layout::kDense;
  // A kernel that refuses some values must have this, so that a static function can raise the error
  // at its line. It reads only the `checked` inputs, which arrive contiguous.
  void (*check_values)(const OpCall&) = nullptr;
  ValueSet checked = 0;
  const cpu::Loop* loop = nullptr;  // What an element-wise kernel runs; it can then be fused.
};

struct KernelList {
  std::vector<Kernel> kernels;  // The most preferred first.
  // By dtype: the CPU's kernel, if it has no rival and takes operands as they are.
  std::array<void (*)(const OpCall&), kDTypeCount> unconditional = {};
  bool checks_values = false;  // Some kernel does.

  bool has_several_libraries() const {
    return !kernels.empty() && kernels.front().library != kernels.back().library;
  }
};
const KernelList& look_up_kernels(const OpDef& op);
inline const KernelList& kernels_of(const OpDef& op) {
  const KernelList* list = op.kernels.load(std::memory_order_acquire);
  return list != nullptr ? *list : look_up_kernels(op);
}

// Kernels are registered before their op first runs, usually by a static RegisterKernels. A kernel
// for an op that does not exist is an error (registry.h).
void register_kernel(const Kernel& kernel);
struct RegisterKernels {
  RegisterKernels(std::initializer_list<Kernel> kernels) {
    for (const Kernel& kernel : kernels) register_kernel(kernel);
  }
};

// The kernel for an inferred call: one on its place, else the CPU's, else a NotFound error.
const Kernel& find_kernel(const OpCall& call);
// That library's kernel on the call's place, whether it expects to win or not. Null if it has none.
const Kernel* find_kernel_of(Library library, const OpCall& call);
// Which kernel `chosen` is, and why each that ranks before it did not get the call.
std::string explain_choice(const OpCall& call, const Kernel& chosen, bool was_timed);
bool has_cpu_kernel(std::string_view op);

// Calls body(T{}) with T = float or double.
template <class Body>
void visit_float(DType dtype, const Body& body) {
  if (dtype == kFloat32) {
    body(float{});
  } else {
    body(double{});
  }
}

}  // namespace oarlock
