// These pass with any number of ranks. tests/distributed runs them under mpiexec.
#include <gtest/gtest.h>

#include "oarlock/autograd.h"
#include "oarlock/distributed.h"
#include "oarlock/nn.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/operators.h"
#include "oarlock/ops/random.h"
#include "oarlock/ops/reduce/logic.h"
#include "oarlock/optim.h"

namespace oarlock::distributed {
namespace {

void expect_close(const Tensor& a, const Tensor& b) {
  EXPECT_TRUE(allclose(a, b, 1e-5, 1e-5).item<bool>()) << a << "\n" << b;
}

TEST(Distributed, TasksWriteTheirResultsWhenWaitedFor) {
  const int ranks = get_world_size();
  const Tensor x = full({3}, get_rank() + 1);
  const Tensor all = zeros({ranks, 3});
  Task gathering = all_gather({all}, x, {.sync_op = false});
  all_reduce(x, ReduceOp::kMax);
  gathering.wait();
  EXPECT_EQ(x.to_vector<int>(), std::vector<int>(3, ranks));
  expect_close(all, arange(1, ranks + 1, 1, kFloat32).unsqueeze(1).expand({ranks, 3}));
  EXPECT_EQ(all_gather_bytes(std::string(get_rank(), 'x')).back().size(), ranks - 1);
}

TEST(Distributed, AGroupRefusesOtherRanks) {
  const Group first = new_group({0});
  if (get_rank() == 0) {
    EXPECT_NO_THROW(barrier(first));
  } else {
    EXPECT_THROW(barrier(first), Error);
  }
}

template <class Norm>
nn::Sequential make_net(int64_t seed_value) {
  seed(seed_value);
  return nn::Sequential(nn::Conv2D(1, 2, 3), Norm(2), nn::Flatten(), nn::Linear(8, 1));
}

void train(nn::Sequential& net, const Tensor& x) {
  optim::SGD sgd(net.parameters(), {.learning_rate = 0.05});
  for (int step = 0; step < 4; ++step) {
    square(net(x) - 1).mean().backward();
    sgd.step();
    sgd.clear_grad();
  }
}

TEST(Distributed, TrainingEqualsOneProcess) {
  nn::Sequential plain = make_net<nn::BatchNorm2D>(0);
  const Tensor batches = normal({get_world_size(), 4, 1, 4, 4}, 0, 1);
  train(plain, batches.flatten(0, 1));
  nn::Sequential net = make_net<nn::SyncBatchNorm>(get_rank());
  const DataParallel parallel(net);
  train(net, batches[get_rank()]);
  const StateDict expected = plain.state_dict();
  for (const auto& [name, value] : net.state_dict()) expect_close(value, expected.at(name));
}

}  // namespace
}  // namespace oarlock::distributed
