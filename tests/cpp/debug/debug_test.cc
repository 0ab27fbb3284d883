// The debugging tools and the profiler, from C++.
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "oarlock/autograd.h"
#include "oarlock/debug.h"
#include "oarlock/jit.h"
#include "oarlock/nn.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/elementwise/activation.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/operators.h"
#include "oarlock/ops/reduce/sum.h"
#include "oarlock/profiler.h"
#include "oarlock/runtime.h"
#include "support/opaque_device.h"

namespace oarlock {
namespace {

namespace fs = std::filesystem;

// ccache's base_dir makes source paths relative to where the compiler ran, which is above the
// program. A stack can quote such a file only from there.
void enter_compilers_directory() {
  fs::path at = fs::read_symlink("/proc/self/exe").parent_path();
  while (at.has_relative_path() && !fs::exists(at / __FILE__)) at = at.parent_path();
  fs::current_path(at);
}

class DebugTest : public testing::Test {
 protected:
  void SetUp() override {
    fs::remove_all(directory_);
    if (fs::path(__FILE__).is_relative()) enter_compilers_directory();
  }
  void TearDown() override {
    set_flag("FLAGS_call_stack_level", int64_t{1});
    set_flag("FLAGS_check_nan_inf", false);
    set_flag("FLAGS_benchmark", false);
    fs::remove_all(directory_);
    fs::current_path(start_);
  }

  std::string read(const std::string& suffix) const {
    std::ostringstream text;
    for (const fs::path& path : fs::directory_iterator(directory_)) {
      if (path.string().ends_with(suffix)) text << std::ifstream(path).rdbuf();
    }
    return text.str();
  }

  const fs::path start_ = fs::current_path();
  const std::string directory_ = testing::TempDir() + "oarlock_debug_" + std::to_string(getpid());
};

testing::AssertionResult holds(const std::string& text, const std::string& part) {
  if (text.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "'" << part << "' is not in:\n" << text;
}

std::string error_of(const std::function<void()>& body) {
  try {
    body();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

// Without libbacktrace, a stack has no lines.
#ifdef OARLOCK_HAS_NATIVE_LINES
constexpr const char* kRootLine = "    return sqrt(abs(fc(x)) * 0);";
constexpr const char* kThisFile = "debug_test.cc:";
#else
constexpr const char* kRootLine = "oarlock_tests+0x";
constexpr const char* kThisFile = "oarlock_tests+0x";
#endif

struct Root : nn::Layer {
  nn::Linear& fc = add("fc", nn::Linear(2, 2));
  nn::Linear& spare = add("spare", nn::Linear(2, 2));

  Tensor forward(const Tensor& x) override {
    // The gradient of this root is not finite.
    return sqrt(abs(fc(x)) * 0);
  }
};

struct Pair : nn::Layer {
  Tensor operator()(const Tensor& x, const Tensor& y) const {
    const Observed observed(*this);
    return tanh(x + y);
  }
};

struct Net : nn::Layer {
  nn::Sequential& encoder = add("encoder", nn::Sequential(nn::Tanh(), Root()));
  Pair& pair = add("pair", Pair());

  Tensor forward(const Tensor& x) override { return sum(pair(encoder(x), x)); }
};

TEST_F(DebugTest, TheFirstNanIsReportedWithItsLayerAndLineAlsoInAStaticFunction) {
  Net net;
  const auto step = jit::to_static(
      [&](const std::vector<Tensor>& x) { return std::vector{net(x[0])}; }, {.full_graph = true});
  for (int i = 0; i < 3; ++i) step({ones({3, 2})});
  ASSERT_EQ(step.explain().skips, 1);
  set_flag("FLAGS_check_nan_inf", true);
  testing::internal::CaptureStdout();
  const std::string error = error_of([&] { step({ones({3, 2})})[0].backward(); });
  EXPECT_TRUE(holds(testing::internal::GetCapturedStdout(), "[PRECISION] [ERROR]"));
  EXPECT_TRUE(holds(error, "sqrt_grad: "));
  EXPECT_TRUE(holds(error, "Layer: Net.encoder.1\n"));
  EXPECT_TRUE(holds(error, kRootLine));
}

TEST_F(DebugTest, ADumpNamesTheParametersThatGotNoGradient) {
  set_flag("FLAGS_call_stack_level", int64_t{3});
  Net moved;
  Net net = std::move(moved);
  const Net other;
  { const Net gone; }
  backward({net(ones({3, 2}))}, {.dump_backward_graph_path = directory_});
  const std::string log = read("call_stack.log");
  EXPECT_TRUE(holds(log, "# The first NaN or Inf came from sqrt"));
  EXPECT_TRUE(holds(log, "# Net.encoder.1.spare.weight: It is not in the graph. No op used it."));
  EXPECT_TRUE(holds(log, "# Net#2.encoder.1.fc.bias: "));
  EXPECT_FALSE(holds(log, "Net#3"));
  EXPECT_TRUE(holds(log, "Layer: Net.pair\n"));
  EXPECT_TRUE(holds(read("graph.html"), "<svg"));
}

TEST_F(DebugTest, GuardsNarrowTheDumpAndTheLog) {
  const Tensor x = ones({1}).set_stop_gradient(false);
  Tensor y = cos(sin(x));
  {
    const debug::CaptureBackwardSubgraph region(directory_, /*with_values=*/true);
    const debug::BackwardVlogGuard log(3);
    y = y * 4;
  }
  testing::internal::CaptureStderr();
  grad({y}, {x});
  const std::string log = testing::internal::GetCapturedStderr();
  EXPECT_TRUE(holds(log, "node multiply"));
  EXPECT_FALSE(holds(log, "node cos"));
  EXPECT_TRUE(holds(read("grad_tensors.log"), "\n[4]\n"));
  EXPECT_TRUE(holds(read("backward_graph.dot"), "\"cos"));
  EXPECT_FALSE(holds(read("backward_graph.dot"), "\"sin"));
  EXPECT_TRUE(
      holds(error_of([] { debug::CaptureBackwardSubgraph("/dev/null/below"); }), "(External)"));
}

TEST_F(DebugTest, AFallbackIsLoggedAndValuesOnADeviceAreChecked) {
  const Tensor x = zeros({2}).to(OpaqueDevice::instance().place);
  const debug::VlogGuard log(std::map<std::string, int>{{"kernels", 3}});
  set_flag("FLAGS_check_nan_inf", true);
  testing::internal::CaptureStderr();
  testing::internal::CaptureStdout();
  EXPECT_TRUE(holds(error_of([&] { x / x; }), "num_nan=2"));
  testing::internal::GetCapturedStdout();
  EXPECT_TRUE(
      holds(testing::internal::GetCapturedStderr(),
            "kernel divide: plain on cpu for float32; falls back, as no kernel on opaque:0"));
}

TEST_F(DebugTest, BenchmarkWaitsAfterEachKernel) {
  OpaqueDevice& device = OpaqueDevice::instance();
  const Tensor x = ones({2}).to(device.place);
  device.finish();
  const int before = device.products_run;
  const Tensor y = x * x;
  EXPECT_EQ(device.products_run, before);
  set_flag("FLAGS_benchmark", true);
  const Tensor z = y * x;
  EXPECT_EQ(device.products_run, before + 2);
}

TEST_F(DebugTest, TextFlagsAreApartFromTheOthers) {
  for (const std::string& name : flag_names()) EXPECT_NO_THROW(get_flag(name));
  const std::string name = text_flag_names().front();
  EXPECT_EQ(get_text_flag(name), "");
  EXPECT_TRUE(holds(error_of([&] { get_flag(name); }), "holds text"));
  EXPECT_TRUE(holds(error_of([] { set_text_flag("FLAGS_benchmark", "1"); }), "holds a number"));
}

TEST_F(DebugTest, TheProfilerCountsByLayerAndLine) {
  using namespace profiler;
  Net net;
  int windows = 0;
  Profiler running({.scheduler = make_scheduler({.closed = 1, .ready = 1, .record = 2}),
                    .on_trace_ready = [&](const Profile&) { ++windows; },
                    .with_native_lines = true});
  running.start();
  for (int i = 0; i < 8; ++i) {
    RecordEvent event("mine \xff");
    net(ones({3, 2})).backward();
    event.end();
    running.step();
  }
  running.stop();
  EXPECT_EQ(windows, 2);
  const Profile& profile = running.profile();
  const std::vector<Row> layers = profile.rows(Table::kLayers);
  const auto fc = std::ranges::find(layers, "Net.encoder.1.fc", &Row::name);
  ASSERT_NE(fc, layers.end());
  EXPECT_EQ(fc->calls, 2);
  EXPECT_GT(std::min(fc->forward, fc->backward), 0);
  EXPECT_TRUE(holds(profile.summary({.tables = {Table::kLines}}), kThisFile));
  profile.export_chrome_tracing(directory_ + "/trace.json");
  EXPECT_TRUE(holds(read("trace.json"), "\"name\":\"mine \uFFFD\""));
}

}  // namespace
}  // namespace oarlock
