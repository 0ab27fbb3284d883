// A stopwatch that reports made-up times decides every choice here.
#include "dispatch/autotune.h"

#include <gtest/gtest.h>

#include <random>
#include <thread>

#include "backends/cpu/gemm/library.h"
#include "dispatch/apply.h"
#include "oarlock/autograd.h"
#include "oarlock/autograd/custom_function.h"
#include "oarlock/autotune.h"
#include "oarlock/device.h"
#include "oarlock/ops/conv.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/creation/from_host.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/linalg.h"
#include "oarlock/ops/operators.h"
#include "oarlock/ops/shape/transpose.h"
#include "oarlock/runtime.h"
#include "op/kernel.h"
#include "support/opaque_device.h"

namespace oarlock {
namespace {

using Floats = std::vector<float>;

double library_seconds = 0;  // Beside the plain kernel's 1.
std::atomic<int> trials = 0;

double made_up_time(const Kernel& kernel, FunctionRef<void()> run) {
  run();
  ++trials;
  return kernel.library == Library::kPlain ? 1 : library_seconds;
}

void infer_like_input(OpCall& call) { call.add_output(call.in(0).shape(), kFloat32); }

// Its result tells which kernel ran. The library's takes up to 5,000 elements, expects to win on
// 100, and fails on 13.
constexpr float kByPlain = 1;
constexpr float kByLibrary = 2;
const OpDef kProbe{.name = "test_probe", .infer = infer_like_input, .vjp = NoRule::kOutsideGraph};

void probe_by_plain(const OpCall& call) { *call.output<float>() = kByPlain; }
void probe_by_library(const OpCall& call) {
  if (call.in(0).numel() == 13) fail(ErrorKind::kExternal, {}, "unlucky");
  *call.output<float>() = kByLibrary;
}

float probe(const Tensor& x, const Dims& attrs = {}) {
  return apply(kProbe, {x}, attrs).to_vector<float>()[0];
}
float probe(int64_t size) { return probe(zeros({size})); }

// Adds 1 to its operand, in place.
const OpDef kCount{
    .name = "test_count",
    .infer = infer_like_input,
    .writes = input(0),
    .vjp = NoRule::kOutsideGraph,
};
void count(const OpCall& call) {
  for (int64_t i = 0; i < call.in(0).numel(); ++i) {
    call.output<float>()[i] = ++call.written<float>(0)[i];
  }
}

const OpDef kTwice{
    .name = "test_twice",
    .kind = OpKind::kElementwise,
    .infer = infer_like_input,
    .vjp = NoRule::kOutsideGraph,
};
void twice(const OpCall& call) {
  for (int64_t i = 0; i < call.in(0).numel(); ++i) {
    call.output<float>()[i] = 2 * call.input<float>(0)[i];
  }
}

const RegisterKernels kKernels{
    {"test_probe", dtypes(kFloat32), probe_by_plain},
    {.op = "test_probe",
     .dtypes = dtypes(kFloat32),
     .run = probe_by_library,
     .library = Library::kOneDnn,
     .accepts = [](const OpCall& call) { return call.in(0).numel() <= 5000; },
     .expects_to_win = [](const OpCall& call) { return call.in(0).numel() == 100; }},
    {"test_count", dtypes(kFloat32), count},
    {.op = "test_count", .dtypes = dtypes(kFloat32), .run = count, .library = Library::kOneDnn},
    {"test_twice", dtypes(kFloat32), twice},
    {.op = "test_twice", .dtypes = dtypes(kFloat32), .run = twice, .library = Library::kOneDnn},
};

void finish_step() { exp(ones({1}).set_stop_gradient(false)).backward(); }
size_t choice_count() { return autotune_status().choices.size(); }

class Autotune : public testing::Test {
 protected:
  void SetUp() override {
    library_seconds = 0.5;
    trials = 0;
    set_stopwatch(made_up_time);
    set_flag("FLAGS_use_onednn", true);
    set_autotune_range(0, 10);
    set_autotune_enabled(true);
  }

  void TearDown() override {
    set_stopwatch(nullptr);
    set_flag("FLAGS_use_onednn", used_onednn_);
    set_autotune_range(1, 10);
    set_autotune_enabled(false);
  }

 private:
  FlagValue used_onednn_ = get_flag("FLAGS_use_onednn");
};

TEST_F(Autotune, NothingIsTimedWhileItIsOff) {
  set_autotune_enabled(false);
  EXPECT_EQ(probe(1), kByPlain);
  EXPECT_EQ(probe(100), kByLibrary);
  EXPECT_EQ(trials, 0);
}

TEST_F(Autotune, TheFasterKernelWinsWhateverWasExpected) {
  EXPECT_EQ(probe(1), kByLibrary);
  library_seconds = 2;
  EXPECT_EQ(probe(100), kByPlain);

  const std::vector<KernelChoice> choices = autotune_status().choices;
  ASSERT_EQ(choices.size(), 2);
  EXPECT_EQ(choices[0].winner, "onednn");
  EXPECT_EQ(choices[1].op, "test_probe");
  EXPECT_EQ(choices[1].shapes, std::vector<Shape>{{100}});
  EXPECT_EQ(choices[1].winner, "plain");
  EXPECT_EQ(choices[1].seconds, (std::map<std::string, double>{{"onednn", 2}, {"plain", 1}}));
}

TEST_F(Autotune, TheUsualKernelWinsANearTie) {
  library_seconds = 0.98;
  EXPECT_EQ(probe(1), kByPlain);
  library_seconds = 1.02;
  EXPECT_EQ(probe(100), kByLibrary);
}

TEST_F(Autotune, ASlowFirstRunDoesNotCount) {
  set_stopwatch([](const Kernel& kernel, FunctionRef<void()> run) {
    const double seconds = made_up_time(kernel, run);
    return trials <= 2 && kernel.library != Library::kPlain ? 100 : seconds;
  });
  EXPECT_EQ(probe(1), kByLibrary);
}

TEST_F(Autotune, TimesOnlyInTheWindowAndKeepsTheWinners) {
  set_autotune_range(1, 3);
  Floats kernels;
  for (int step = 0; step < 5; ++step) {
    kernels.push_back(probe(step + 1));
    finish_step();
  }
  EXPECT_EQ(kernels, (Floats{kByPlain, kByLibrary, kByLibrary, kByPlain, kByPlain}));
  trials = 0;
  library_seconds = 2;
  EXPECT_EQ(probe(2), kByLibrary);
  EXPECT_EQ(trials, 0);
}

TEST_F(Autotune, ShapesStridesAttributesAndThreadsAreTimedApartAndOnce) {
  const int threads = get_num_threads();
  for (int repeat = 0; repeat < 2; ++repeat) {
    trials = 0;
    probe(zeros({2, 3}));
    probe(zeros({3, 2}));
    probe(transpose(zeros({2, 3}), {1, 0}));
    probe(zeros({2, 3}), {7});
    set_num_threads(threads + 1);
    probe(zeros({2, 3}));
    set_num_threads(threads);
    EXPECT_EQ(choice_count(), 5);
    EXPECT_EQ(trials > 0, repeat == 0);
  }
}

TEST_F(Autotune, OneDnnStaysOffWhenSwitchedOff) {
  EXPECT_EQ(probe(1), kByLibrary);
  set_flag("FLAGS_use_onednn", false);
  trials = 0;
  EXPECT_EQ(probe(1), kByPlain);
  EXPECT_EQ(probe(2), kByPlain);
  EXPECT_EQ(trials, 0);
  set_flag("FLAGS_use_onednn", true);
  EXPECT_EQ(probe(2), kByLibrary);
}

TEST_F(Autotune, AKernelThatDeclinesOrFailsIsNotChosen) {
  EXPECT_EQ(probe(5001), kByPlain);
  EXPECT_EQ(probe(13), kByPlain);
  EXPECT_EQ(choice_count(), 0);
}

TEST_F(Autotune, OperandsOnADeviceAreTimedOnlyOnceTheyReachTheHost) {
  EXPECT_EQ(probe(zeros({4}).to(OpaqueDevice::instance().place)), kByLibrary);
  EXPECT_EQ(choice_count(), 1);
}

TEST_F(Autotune, AnAccumulatingKernelTakesEffectOnce) {
  const Tensor x = to_tensor({1.F, 5.F}, {2});
  EXPECT_EQ(apply(kCount, {x}).to_vector<float>(), (Floats{2, 6}));
  EXPECT_EQ(x.to_vector<float>(), (Floats{2, 6}));
  EXPECT_EQ(choice_count(), 1);
}

TEST_F(Autotune, AResultMayReplaceItsOperand) {
  const Tensor x = to_tensor({1.F, 2.F, 3.F, 4.F}, {4});
  apply_into(kTwice, x, {x});
  const Tensor odd = make_alias(x, {{2}, {-2}, 3});
  apply_into(kTwice, odd, {odd});
  EXPECT_EQ(x.to_vector<float>(), (Floats{2, 8, 6, 16}));
  EXPECT_EQ(choice_count(), 2);
}

TEST_F(Autotune, KeepsABoundedNumberOfChoicesAndNoTensors) {
  const int64_t allocated = memory_stats().allocated_bytes;
  const auto most = static_cast<int64_t>(kMostKernelChoices);
  for (int64_t i = 0; i < most; ++i) ASSERT_EQ(probe(zeros({200}), {i}), kByLibrary);
  trials = 0;
  EXPECT_EQ(probe(zeros({200}), {most}), kByPlain);
  EXPECT_EQ(probe(zeros({200}), {0}), kByLibrary);
  EXPECT_EQ(trials, 0);
  EXPECT_EQ(choice_count(), kMostKernelChoices);
  EXPECT_EQ(memory_stats().allocated_bytes, allocated);
}

// Each thread's stopwatch favours another kernel, and all time the call before any finishes.
TEST_F(Autotune, ThreadsThatTimeOneCallAgreeOnTheWinner) {
  constexpr int kThreads = 4;
  static thread_local double own_seconds = 0;
  set_stopwatch([](const Kernel& kernel, FunctionRef<void()> run) {
    made_up_time(kernel, run);
    while (trials < kThreads) std::this_thread::yield();
    return kernel.library == Library::kPlain ? 1 : own_seconds;
  });
  Floats kernels(kThreads);
  std::vector<std::thread> threads;
  threads.reserve(kThreads);
  for (int i = 0; i < kThreads; ++i) {
    threads.emplace_back([&, i] {
      own_seconds = i % 2 == 0 ? 0.5 : 2;
      kernels[i] = probe(1);
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(kernels, Floats(kThreads, probe(1)));
  EXPECT_EQ(choice_count(), 1);
}

// Tuning gives the libraries calls that they would otherwise never see.
class TunedLibrary : public Autotune {
 protected:
  int64_t pick(const Dims& options) {
    return options[static_cast<int>(random_() % options.size())];
  }

  // Small integers, whose sums are exact in any order, in one of several layouts.
  Tensor operand(Shape shape, DType dtype) {
    Dims order;
    for (int i = 0; i < shape.size(); ++i) order.push_back(i);
    if (pick({0, 1}) == 1) std::shuffle(order.begin(), order.end(), random_);
    Dims strides(shape);
    int64_t size = pick({1, 1, 1, 2});
    for (int i = shape.size() - 1; i >= 0; --i) {
      const auto axis = static_cast<int>(order[i]);
      strides[axis] = pick({0, 1, 1, 1, 1, 1, 1, 1}) * size;
      size *= shape[axis] + pick({0, 0, 0, 1});
    }
    Floats values(size);
    for (float& value : values) value = static_cast<float>(pick({-2, -1, 0, 1, 2}));
    return make_alias(to_tensor(values, {size}).astype(dtype), {shape, strides})
        .set_stop_gradient(false);
  }

  // Compares the result and its gradients with the untuned ones, and notes the libraries' wins.
  void compare(const std::vector<Tensor>& operands, FunctionRef<Tensor()> function) {
    set_autotune_enabled(false);
    const Tensor g = operand(function().shape(), operands[0].dtype()).detach();
    const auto results = [&] {
      const Tensor y = function();
      std::vector<Floats> all = {y.astype(kFloat32).to_vector<float>()};
      for (const Tensor& gradient : grad({y}, operands, {.grad_outputs = {g}})) {
        all.push_back(gradient.astype(kFloat32).to_vector<float>());
      }
      return all;
    };
    const std::vector<Floats> expected = results();
    set_autotune_enabled(true);
    EXPECT_EQ(results(), expected)
        << to_string(operands[0].shape()) << " and " << to_string(operands[1].shape());
    for (const KernelChoice& choice : autotune_status().choices) {
      if (choice.winner != "plain") ++wins[choice.op];
    }
  }

  void compare_products(DType dtype) {
    const Dims sides = {1, 1, 2, 5, 33};
    for (int i = 0; i < 150; ++i) {
      const int64_t m = pick(sides);
      const int64_t n = pick(sides);
      const int64_t k = pick(sides);
      const std::vector<Shape> lefts = {{k}, {m, k}, {3, m, k}, {2, 1, m, k}};
      const std::vector<Shape> rights = {{k}, {k, n}, {3, k, n}};
      const Tensor x = operand(lefts[pick({0, 1, 2, 3})], dtype);
      const Tensor y = operand(rights[pick({0, 1, 2})], dtype);
      const Tensor weight = operand({k, n}, dtype);
      const Tensor bias = operand({n}, dtype);
      compare({x, y}, [&] { return matmul(x, y); });
      compare({x, weight, bias}, [&] { return linear(x, weight, bias); });
    }
    EXPECT_GE(wins["matmul"], 300);
    EXPECT_EQ(wins["linear"], 150);
  }

  std::map<std::string, int> wins;

 private:
  std::mt19937 random_{0};
};

TEST_F(TunedLibrary, OneDnnMultipliesAnyOperands) {
  if (!cpu::has_float_gemm_library()) GTEST_SKIP() << "needs oneDNN";
  compare_products(kFloat32);
  wins.clear();
  compare_products(kFloat16);
}

TEST_F(TunedLibrary, OpenBlasMultipliesAnyOperands) {
  if (!cpu::has_double_gemm_library()) GTEST_SKIP() << "needs OpenBLAS";
  compare_products(kFloat64);
}

TEST_F(TunedLibrary, OneDnnConvolvesAnyGeometry) {
  if (!cpu::has_float_gemm_library()) GTEST_SKIP() << "needs oneDNN";
  for (int i = 0; i < 300; ++i) {
    const int64_t groups = pick({1, 1, 2, 16});
    const Dims channels = groups < 16 ? Dims{1, 3, 8, 17} : Dims{1, 1, 2};
    Shape x_shape = {pick({1, 2}), groups * pick(channels)};
    Shape weight_shape = {groups * pick(channels), x_shape[1] / groups};
    Dims stride;
    Dims padding;
    Dims dilation;
    for (int64_t axes = pick({1, 2}); axes > 0; --axes) {
      const int64_t before = pick({0, 0, 1, 2, 4});
      const int64_t after = pick({0, 0, 1, 2, 4});
      weight_shape.push_back(pick({1, 2, 3, 4}));
      stride.push_back(pick({1, 1, 2, 3}));
      dilation.push_back(pick({1, 1, 2, 3}));
      padding.push_back(before);
      padding.push_back(after);
      const int64_t span = (weight_shape.back() - 1) * dilation.back() + 1;
      x_shape.push_back(std::max<int64_t>(span - before - after, 1) + pick({0, 1, 4, 9}));
    }
    SCOPED_TRACE(fmt::format("stride {}, padding {}, dilation {}", stride, padding, dilation));
    const Tensor x = operand(x_shape, kFloat32);
    const Tensor weight = operand(weight_shape, kFloat32);
    const Tensor bias = operand({weight_shape[0]}, kFloat32);
    compare({x, weight, bias}, [&] {
      return (x.ndim() == 3 ? conv1d : conv2d)(x, weight, bias,
                                               {stride, padding, dilation, groups});
    });
  }
  for (const char* op : {"conv", "conv_input_grad", "conv_weight_grad"}) EXPECT_GT(wins[op], 0);
}

}  // namespace
}  // namespace oarlock
