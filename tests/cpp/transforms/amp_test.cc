#include <gtest/gtest.h>
#include <oarlock/oarlock.h>

#include <thread>

#include "dispatch/mode.h"
#include "support/opaque_device.h"

namespace oarlock {
namespace {

TEST(AutoCast, HoldsForItsScopeAndThread) {
  const Tensor x = ones({2, 2});
  {
    const amp::AutoCast autocast({.dtype = kBFloat16, .black_list = {"tanh"}});
    const Tensor y = matmul(x, x);
    EXPECT_EQ(y.dtype(), kBFloat16);
    EXPECT_EQ(relu(y).dtype(), kBFloat16);
    EXPECT_EQ(tanh(y).dtype(), kFloat32);
    EXPECT_EQ(concat({x, y}, 0).dtype(), kFloat32);
    std::thread([&] { EXPECT_EQ(matmul(x, x).dtype(), kFloat32); }).join();
    {
      const amp::AutoCast off({.level = amp::Level::kO0});
      EXPECT_EQ(matmul(x, x).dtype(), kFloat32);
    }
    EXPECT_EQ(matmul(x, x).dtype(), kBFloat16);
  }
  EXPECT_EQ(matmul(x, x).dtype(), kFloat32);
  EXPECT_TRUE(ModeStack::is_empty());
  EXPECT_THROW(amp::AutoCast({.dtype = kFloat32}), Error);
}

TEST(GradScaler, TrainsOnADeviceAndSkipsOverflows) {
  const Place place = OpaqueDevice::instance().place;
  const Tensor weight = ones({1, 1}).to(place).set_stop_gradient(false);
  const Tensor on_host = ones({}).set_stop_gradient(false);
  optim::SGD sgd({weight, on_host}, {.learning_rate = 0.25});
  amp::GradScaler scaler;
  const auto step = [&] {
    const amp::AutoCast autocast;
    const Tensor y = matmul(ones({1, 1}).to(place), weight);
    EXPECT_EQ(y.dtype(), kFloat16);
    EXPECT_EQ(y.place(), place);
    scaler.scale(sum(y) + on_host).backward();
    const bool stepped = scaler.step(sgd);
    scaler.update();
    sgd.clear_grad();
    return stepped;
  };
  EXPECT_FALSE(step());  // 65536 does not fit float16.
  EXPECT_EQ(scaler.state().scale, 32768);
  EXPECT_TRUE(step());
  EXPECT_TRUE(step());
  EXPECT_EQ(weight.item(), 0.5);
  EXPECT_EQ(on_host.item(), 0.5);
}

}  // namespace
}  // namespace oarlock
