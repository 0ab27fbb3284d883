// Modes that are defined outside the library. ForwardMode shows how to write a transform.
#include "dispatch/mode.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <thread>

#include "dispatch/apply.h"
#include "graph/vjp.h"
#include "oarlock/amp.h"
#include "oarlock/autograd.h"
#include "oarlock/autograd/custom_function.h"
#include "oarlock/autograd/hooks.h"
#include "oarlock/autograd/saved_tensors.h"
#include "oarlock/debug.h"
#include "oarlock/jit.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/elementwise/activation.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/linalg.h"
#include "oarlock/ops/operators.h"
#include "oarlock/ops/shape/slicing.h"

namespace oarlock {
namespace {

using Function = std::function<Tensor(const Tensor&)>;
using Names = std::vector<std::string>;

// Carries tangents through real element-wise ops. Such an op's Jacobian is diagonal, and so its own
// transpose: the gradient rule, given an operand's tangent, returns that operand's term.
class ForwardMode final : public Mode {
 public:
  ForwardMode() : Mode(Level::kTransform, /*differentiates=*/true) {}

  void set_tangent(const Tensor& x, const Tensor& tangent) {
    duals_[x.impl().storage.get()] = {x, tangent};
  }
  Tensor tangent_of(const Tensor& x) const {
    const auto found = duals_.find(x.impl().storage.get());
    return found == duals_.end() ? Tensor() : found->second.tangent;
  }

  void run(OpCall& call, CallKind kind) override {
    pass_on(call, kind);
    const int count = call.inputs.size();
    Tensor total;
    for (int i = 0; i < count; ++i) {
      Tensor tangent = tangent_of(call.in(i));
      if (!tangent.defined()) continue;
      check(kind == CallKind::kApply && call.op.kind == OpKind::kElementwise &&
                call.op.vjp != nullptr,
            call.op.name, "a tangent would be lost");
      SmallVector<bool, 8> needed;
      for (int j = 0; j < count; ++j) needed.push_back(j == i);
      Tensors terms(count);
      Vjp context(call, &tangent, needed.data(), terms.data());
      call.op.vjp(context);
      total = total.defined() ? total + terms[i] : terms[i];
    }
    if (total.defined()) set_tangent(call.out(), total);
  }
  std::optional<int64_t> key() const override { return std::nullopt; }

 private:
  struct Dual {
    Tensor primal;  // Held, so that no other storage gets its address.
    Tensor tangent;
  };
  // By storage, since a rule reads aliases of the values that were saved.
  std::map<const Storage*, Dual> duals_;
};

Function derivative(const Function& f) {
  return [f](const Tensor& x) {
    ForwardMode mode;
    const Tensor own = clone(x);
    mode.set_tangent(own, ones_like(x));
    const ModeScope scope(mode);
    return mode.tangent_of(f(own));
  };
}

Function gradient(const Function& f) {
  return [f](const Tensor& x) {
    const Tensor leaf = x.detach().set_stop_gradient(false);
    return grad({f(leaf)}, {leaf})[0];
  };
}

// Turns sin(x) into two calls, for factor * sin(x).
class ScaledSines final : public Mode {
 public:
  explicit ScaledSines(int factor) : Mode(Level::kTransform), factor_(factor) {}

  void run(OpCall& call, CallKind kind) override {
    if (std::string_view(call.op.name) != "sin") return pass_on(call, kind);
    call.add_output(sin(call.in(0)) * factor_);
  }
  std::optional<int64_t> key() const override { return factor_; }

 private:
  int factor_;
  ModeScope scope_{*this};
};

// Lists the calls that reach it.
class CallLog final : public Mode {
 public:
  explicit CallLog(Level level = Level::kTransform) : Mode(level) {}

  void run(OpCall& call, CallKind kind) override {
    constexpr std::array kPrefixes = {"", "into ", "rule "};
    names_.push_back(std::string(kPrefixes[static_cast<int>(kind)]) + call.op.name);
    pass_on(call, kind);
  }
  std::optional<int64_t> key() const override { return std::nullopt; }
  void see_host_read(const Tensor& /*x*/) override { names_.emplace_back("read"); }
  void see_detach(const Tensor& /*x*/, const Tensor& /*alias*/) override {
    names_.emplace_back("detach");
  }

  Names take() { return std::exchange(names_, {}); }

 private:
  Names names_;
  ModeScope scope_{*this};
};

constexpr double kX = 0.7;
Tensor number(double value = kX) { return full({1}, value, kFloat64); }
void expect_value(const Tensor& x, double expected) {
  ASSERT_TRUE(x.defined());
  EXPECT_NEAR(x.item<double>(), expected, 1e-12);
}

Tensor sine(const Tensor& x) { return sin(x); }
// Its rules read an input, an output and two operands.
Tensor wave(const Tensor& x) { return sin(x) * exp(x); }

TEST(Modes, RulesGiveTangentsWithoutNodes) {
  const uint64_t nodes = latest_sequence();
  expect_value(derivative(wave)(number()), std::exp(kX) * (std::sin(kX) + std::cos(kX)));
  EXPECT_EQ(latest_sequence(), nodes);
  EXPECT_TRUE(ModeStack::is_empty());
}

TEST(Modes, ForwardModeNestsInItself) {
  expect_value(derivative(derivative(wave))(number()), 2 * std::exp(kX) * std::cos(kX));
  expect_value(derivative(derivative(derivative(sine)))(number()), -std::cos(kX));
  // If the two confused their tangents, this would be 2.
  const Function outer = [](const Tensor& x) {
    return x * derivative([&](const Tensor& y) { return x + y; })(number(3));
  };
  expect_value(derivative(outer)(number()), 1);
}

// The usual path of silu's rule is a fused op that has no rule.
TEST(Modes, RulesDoNotFuseUnderAModeThatDifferentiates) {
  const Function f = [](const Tensor& x) { return silu(x); };
  const double s = 1 / (1 + std::exp(-kX));
  const double second = s * (1 - s) * (2 + kX * (1 - 2 * s));
  expect_value(derivative(gradient(f))(number()), second);
  expect_value(gradient(derivative(f))(number()), second);
  const NoGrad no_grad;
  expect_value(derivative(derivative(f))(number()), second);

  // A mode does not see the rules that it runs itself, so those may fuse.
  const Tensor x = number();
  CallLog log;
  derivative(f)(x);
  EXPECT_EQ(log.take().back(), "silu_grad");
}

TEST(Modes, ATransformsOpsReachOnlyThoseBelowIt) {
  const Tensor x = number();
  CallLog below;
  const ScaledSines scaled(3);
  CallLog above;
  const Tensor y = sin(x);
  EXPECT_EQ(above.take(), (Names{"sin"}));
  EXPECT_EQ(below.take(), (Names{"sin", "multiply"}));
  expect_value(y, 3 * std::sin(kX));
}

TEST(Modes, TransformsNestInEitherOrder) {
  const Function scaled_sine = [](const Tensor& x) {
    const ScaledSines scaled(3);
    return sin(x);
  };
  expect_value(derivative(scaled_sine)(number()), 3 * std::cos(kX));
  // Below the forward mode, only the sine in the rule of cos is scaled.
  const ScaledSines scaled(3);
  expect_value(derivative(sine)(number()), std::cos(kX));
  expect_value(derivative([](const Tensor& x) { return cos(x); })(number()), -3 * std::sin(kX));
}

TEST(Modes, LevelsComeBeforeTheOrderOfEntry) {
  const Tensor x = ones({2, 2});
  const amp::AutoCast autocast({.dtype = kBFloat16});
  const ScaledSines scaled(2);
  CallLog log(Mode::Level::kAnalysis);
  matmul(sin(x), x);
  EXPECT_EQ(log.take(), (Names{"sin", "multiply", "copy", "copy", "matmul"}));
}

TEST(Modes, TheySeeEveryKindOfCall) {
  const Tensor x = ones({1});
  const Tensor y = ones({1});
  CallLog log;
  x.add_(y);
  x.detach().item<float>();
  EXPECT_EQ(log.take(), (Names{"into add", "detach", "read"}));
  split(concat({x, y}, 0), 2, 0);
  const Names names = log.take();
  EXPECT_EQ(Names(names.end() - 2, names.end()), (Names{"rule concat", "split"}));
}

TEST(Modes, APassSeesTheModesOfItsOwnThreadAndTime) {
  const Tensor x = number().set_stop_gradient(false);
  const auto slope = [&](const Tensor& y) { return grad({y}, {x})[0]; };
  const Tensor before = cos(x);
  Tensor during;
  {
    const ScaledSines scaled(3);
    during = cos(x);
    expect_value(slope(before), -3 * std::sin(kX));
    std::thread([&] { expect_value(slope(before), -std::sin(kX)); }).join();
  }
  expect_value(slope(during), -std::sin(kX));
}

TEST(Modes, ScopesEndInAnyOrderAndAfterErrors) {
  std::optional<ScaledSines> first(std::in_place, 2);
  std::optional<ScaledSines> second(std::in_place, 5);
  expect_value(sin(number()), 10 * std::sin(kX));
  EXPECT_THROW(ModeScope{*first}, Error);
  first.reset();
  EXPECT_THROW(derivative([](const Tensor& x) { return x.sum(); })(number()), Error);
  EXPECT_THROW(number() + ones({2}) + ones({3}), Error);
  expect_value(sin(number()), 5 * std::sin(kX));
  second.reset();
  EXPECT_TRUE(ModeStack::is_empty());
  EXPECT_FALSE(may_be_differentiated({number()}));
}

jit::StaticFunction compiled(const Function& f) {
  return jit::to_static([f](const std::vector<Tensor>& x) { return std::vector{f(x[0])}; },
                        {.full_graph = true});
}

TEST(Modes, TheirKeysKeepTracesApart) {
  const jit::StaticFunction f = compiled(sine);
  for (const int factor : {1, 2, 3}) {
    std::optional<ScaledSines> scaled;
    if (factor > 1) scaled.emplace(factor);
    const int64_t skips = f.explain().skips;
    for (int i = 0; i < 4; ++i) expect_value(f({number(i)})[0], factor * std::sin(i));
    EXPECT_GT(f.explain().skips, skips);
  }
}

TEST(Modes, OneWithoutAKeySeesEveryOpOfAStaticFunction) {
  const jit::StaticFunction f = compiled(wave);
  const Function call = [&](const Tensor& x) { return f({x})[0]; };
  for (int i = 0; i < 4; ++i) {
    call(number(i));
    gradient(call)(number(i));
  }
  const int64_t skips = f.explain().skips;
  EXPECT_GT(skips, 0);
  for (int i = 0; i < 4; ++i) {
    expect_value(derivative(call)(number(i)), std::exp(i) * (std::sin(i) + std::cos(i)));
  }
  EXPECT_EQ(f.explain().skips, skips);

  // The compiled backward must give way too.
  const Tensor x = number().set_stop_gradient(false);
  const Tensor y = call(x);
  CallLog log;
  grad({y}, {x});
  EXPECT_EQ(std::ranges::count(log.take(), "cos"), 1);
}

TEST(Modes, AutocastSurvivesAHookThatEntersAndLeavesIt) {
  const Tensor x = ones({2, 2}).set_stop_gradient(false);
  const SavedTensorHooks hooks([](const Tensor& saved) -> UnpackTensor {
    const amp::AutoCast inner({.dtype = kFloat16});
    EXPECT_EQ(matmul(ones({1, 1}), ones({1, 1})).dtype(), kFloat16);
    return [saved] { return saved; };
  });
  const amp::AutoCast outer({.dtype = kBFloat16});
  for (int i = 0; i < 2; ++i) EXPECT_EQ(matmul(x, x).dtype(), kBFloat16);
}

}  // namespace
}  // namespace oarlock
