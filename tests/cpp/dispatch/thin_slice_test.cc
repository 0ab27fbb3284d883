// One small program, with a view write and a second derivative, run in every way there is.
#include <gtest/gtest.h>

#include "dispatch/execute.h"
#include "oarlock/autograd.h"
#include "oarlock/jit.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/creation/from_host.h"
#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/elementwise/activation.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/linalg.h"
#include "oarlock/ops/operators.h"
#include "oarlock/runtime.h"
#include "support/opaque_device.h"

namespace oarlock {
namespace {

Tensor loss_of(const Tensor& x, const Tensor& w) {
  const Tensor hidden = tanh(matmul(x, w) + 0.5);
  const Tensor mixed = hidden * hidden - x / 3;
  mixed[{kEllipsis, 0}].multiply_(exp(x[1]));
  return (mixed.transpose({1, 0}).reshape({4}) * arange(1.0, 5.0)).sum();
}

// The loss, its gradient, and the gradient of that one's sum.
std::vector<Tensor> derivatives(const std::vector<Tensor>& inputs) {
  const Tensor x = inputs[0].detach().set_stop_gradient(false);
  const Tensor loss = loss_of(x, inputs[1]);
  const Tensor first = grad({loss}, {x}, {.create_graph = true})[0];
  return {loss, first, grad({first.sum()}, {x})[0]};
}

std::vector<Tensor> sample(double shift, DType dtype = kFloat32) {
  return {(to_tensor({0.1, -0.4, 0.7, 0.3}, {2, 2}) + shift).astype(dtype),
          to_tensor({0.5, -1.0, 0.25, 0.75}, {2, 2}).astype(dtype)};
}

void expect_same(const std::vector<Tensor>& got, const std::vector<Tensor>& want) {
  ASSERT_EQ(got.size(), want.size());
  for (size_t i = 0; i < got.size(); ++i)
    EXPECT_EQ(got[i].to_vector<float>(), want[i].to_vector<float>());
}

TEST(ThinSlice, BothDerivativesMatchFiniteDifferences) {
  constexpr double kStep = 1e-5;
  const std::vector<Tensor> at = derivatives(sample(0, kFloat64));
  const std::vector<Tensor> up = derivatives(sample(kStep, kFloat64));
  const std::vector<Tensor> down = derivatives(sample(-kStep, kFloat64));
  EXPECT_NEAR(at[1].sum().item(), (up[0] - down[0]).item() / (2 * kStep), 1e-7);
  EXPECT_LT(abs(at[2] - (up[1] - down[1]) / (2 * kStep)).max().item(), 1e-7);
}

TEST(ThinSlice, AStaticFunctionEqualsEagerOnEveryPlace) {
  for (const Place place : {Place{}, OpaqueDevice::instance().place}) {
    for (const bool full_graph : {false, true}) {
      const jit::StaticFunction function(derivatives, {full_graph});
      for (const double shift : {0.0, 0.25, -0.5, 1.0, 0.75}) {
        const std::vector<Tensor> inputs = sample(shift);
        expect_same(function({inputs[0].to(place), inputs[1]}), derivatives(inputs));
      }
      EXPECT_EQ(function.explain().replays, 4);
    }
  }
}

TEST(ThinSlice, OpaqueDeviceEqualsTheHostAndLeaksNothing) {
  OpaqueDevice& device = OpaqueDevice::instance();
  const int64_t fallbacks = fallback_count();
  const int products = device.products_run;
  {
    const std::vector<Tensor> inputs = sample(0);
    const std::vector<Tensor> results = derivatives({inputs[0].to(device.place), inputs[1]});
    for (const Tensor& result : results) EXPECT_EQ(result.place(), device.place);
    expect_same(results, derivatives(inputs));
  }
  EXPECT_GT(device.products_run, products);
  EXPECT_GT(fallback_count(), fallbacks);
  device.finish();
  EXPECT_EQ(device.buffer_count(), 0);
}

TEST(Dispatch, ADeviceKernelWaitsUntilItsResultIsRead) {
  OpaqueDevice& device = OpaqueDevice::instance();
  const Tensor x = to_tensor({2.0F, 3.0F}).to(device.place);
  const int products = device.products_run;
  const Tensor y = x * to_tensor({4.0F, 5.0F});
  EXPECT_EQ(device.products_run, products);
  EXPECT_EQ(y.to_vector<float>(), (std::vector{8.0F, 15.0F}));
  EXPECT_EQ(device.products_run, products + 1);
}

TEST(Dispatch, GradientsReturnToThePlaceOfTheLeaf) {
  const Tensor x = to_tensor({2.0F, 3.0F}).set_stop_gradient(false);
  (x * to_tensor({4.0F, 5.0F}).to(OpaqueDevice::instance().place)).sum().backward();
  EXPECT_TRUE(x.grad().place().is_cpu());
  EXPECT_EQ(x.grad().to_vector<float>(), (std::vector{4.0F, 5.0F}));
}

TEST(Dispatch, WithoutFallbackAMissingKernelNamesItsKey) {
  const Tensor x = ones({2}).to(OpaqueDevice::instance().place);
  set_flag("FLAGS_enable_api_kernel_fallback", false);
  std::string message;
  try {
    tanh(x);
  } catch (const Error& error) {
    message = error.what();
  }
  set_flag("FLAGS_enable_api_kernel_fallback", true);
  EXPECT_EQ(
      message,
      "(NotFound) tanh: no kernel has the key (opaque:0, dense, float32); the CPU has one, but "
      "FLAGS_enable_api_kernel_fallback is off");
}

}  // namespace
}  // namespace oarlock
