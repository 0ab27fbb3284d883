// Kernels at sizes that threads share, so that the sanitizers see them. Each is compared with the
// same function in float64 on one thread, where other algorithms run.
#include <gtest/gtest.h>

#include <functional>

#include "core/thread_limit.h"
#include "oarlock/autograd.h"
#include "oarlock/jit.h"
#include "oarlock/ops.h"
#include "oarlock/runtime.h"

namespace oarlock {
namespace {

using Tensors = std::vector<Tensor>;
using Function = std::function<Tensor(const Tensors&)>;

Tensors value_and_gradients(const Function& function, const Tensors& operands) {
  const Tensor y = function(operands);
  Tensors results = grad({sum(y * y)}, operands);
  results.push_back(y.detach());
  return results;
}

class KernelsOnThreads : public testing::Test {
 protected:
  KernelsOnThreads() {
    seed(0);
    set_num_threads(3);
  }
  ~KernelsOnThreads() override { set_num_threads(before_); }

  // Eagerly, and as a static function.
  static void expect_right(const std::vector<Shape>& shapes, const Function& function) {
    Tensors narrow;
    Tensors wide;
    for (const Shape& shape : shapes) {
      narrow.push_back(randn(shape));
      wide.push_back(cast(narrow.back(), kFloat64));
      narrow.back().set_stop_gradient(false);
      wide.back().set_stop_gradient(false);
    }
    const auto run = [&](const Tensors& operands) {
      return value_and_gradients(function, operands);
    };
    const Tensors wanted = [&] {
      const ThreadLimit one(1);
      return run(wide);
    }();
    for (const Tensors& got : {run(narrow), jit::StaticFunction(run)(narrow)}) {
      for (size_t i = 0; i < got.size(); ++i) {
        EXPECT_LT(max(abs(got[i] - wanted[i])).item<double>(),
                  1e-4 * max(abs(wanted[i])).item<double>())
            << "result " << i;
      }
    }
  }

 private:
  int before_ = get_num_threads();
};

TEST_F(KernelsOnThreads, Winograd) {
  expect_right({{1, 33, 21, 23}, {35, 33, 3, 3}, {35}},
               [](const Tensors& t) { return conv2d(t[0], t[1], t[2], {.padding = 1}); });
}

TEST_F(KernelsOnThreads, AMobileBlock) {
  expect_right(
      {{2, 3, 37, 41}, {19, 3, 3, 3}, {19, 1, 5, 5}, {35, 19, 1, 1}}, [](const Tensors& t) {
        const Tensor stem = conv2d(t[0], t[1], {}, {.stride = 2, .padding = 1});
        const Tensor ones_by_channel = ones({19}, stem.dtype());
        const Tensor normal =
            batch_norm(stem, ones_by_channel * 0, ones_by_channel, {}, {}, {.training = true});
        return conv2d(conv2d(silu(normal), t[2], {}, {.padding = 2, .groups = 19}), t[3]);
      });
}

TEST_F(KernelsOnThreads, ATransposedConvolution) {
  expect_right({{1, 17, 19, 21}, {17, 9, 4, 4}}, [](const Tensors& t) {
    return conv2d_transpose(t[0], t[1], {}, {.stride = 2, .padding = 1});
  });
}

TEST_F(KernelsOnThreads, UnevenPools) {
  expect_right({{2, 9, 53, 71}}, [](const Tensors& t) {
    return adaptive_max_pool2d(t[0], 7) + adaptive_avg_pool2d(t[0], 7);
  });
}

TEST_F(KernelsOnThreads, AMaskAndAVectorTimesAMatrix) {
  expect_right({{1, 521}, {521, 523}},
               [](const Tensors& t) { return matmul(t[0], t[1]) + mean(t[1][t[1] > 0]); });
}

TEST_F(KernelsOnThreads, AnLstmCell) {
  expect_right({{131, 5}, {148, 5}, {148, 37}, {131, 37}}, [](const Tensors& t) {
    return rnn_cell(RnnKind::kLstm, t[0], {t[1], t[2]}, {t[3], t[3]}).h;
  });
}

TEST_F(KernelsOnThreads, BandsOfGatheredRows) {
  const Tensor rows = randint(0, 50, {1100});
  expect_right({{50, 33}, {33, 33}, {33}}, [&](const Tensors& t) {
    return matmul(tanh(linear(t[0][rows], t[1], t[2]) / 6), t[1]);
  });
}

}  // namespace
}  // namespace oarlock
