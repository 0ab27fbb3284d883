#include "op/registry.h"

#include <gtest/gtest.h>

#include <cstdio>
#include <cstdlib>

#include "backends/plugin/kernels.h"
#include "oarlock/ops/creation/filled.h"
#include "op/kernel.h"

namespace oarlock {
namespace {

void infer_nothing(OpCall& /*call*/) {}
void run_nothing(const OpCall& /*call*/) {}

// An op states a rule, or why it has none.
static_assert(!std::is_default_constructible_v<GradientRule>);
static_assert(!std::is_constructible_v<GradientRule, std::nullptr_t>);

// Each fault is made in a fresh process, before or after its first op, and must raise `message`.
void expect_fault(void (*make_fault)(), bool after_first_op, const char* message) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto attempt = [&] {
    try {
      if (after_first_op) ones({1});
      make_fault();
      ones({1});
    } catch (const Error& error) {
      std::fputs(error.what(), stderr);
      std::_Exit(1);
    }
    std::_Exit(0);
  };
  EXPECT_EXIT(attempt(), testing::ExitedWithCode(1), message);
}

TEST(Registry, FindsOpsByNameAndByAlias) {
  EXPECT_EQ(find_op("no_such_op"), nullptr);
  const OpDef* sum = find_op("sum");
  ASSERT_NE(sum, nullptr);
  EXPECT_STREQ(sum->name, "sum");
  EXPECT_TRUE(OpHandle("sum").is(*sum));
  EXPECT_EQ(ops_selected_by("reduce_sum"), std::vector{sum});
  EXPECT_EQ(ops_selected_by("matmul"), (std::vector{find_op("matmul"), find_op("linear")}));
}

class RegistryDeathTest : public testing::TestWithParam<bool> {};
INSTANTIATE_TEST_SUITE_P(BeforeAndAfterTheFirstOp, RegistryDeathTest, testing::Bool());

TEST_P(RegistryDeathTest, RefusesASecondOpOfOneName) {
  expect_fault(
      [] {
        [[maybe_unused]] static const OpDef kSecond{.name = "add", .vjp = NoRule::kOutsideGraph};
      },
      GetParam(), "two ops are named 'add'");
}

TEST_P(RegistryDeathTest, RefusesAKernelForAnUnknownOp) {
  expect_fault(
      [] {
        register_kernel({"tahn", kFloats, run_nothing});
      },
      GetParam(), "a kernel names the op 'tahn', which does not exist");
}

TEST_P(RegistryDeathTest, RefusesAPortableKernelForAnUnknownOp) {
  expect_fault(
      [] {
        const plugin::RegisterPortable added{{"tahn", kFloats, run_nothing}};
      },
      GetParam(), "a portable kernel names the op 'tahn'");
}

TEST_P(RegistryDeathTest, RefusesAHandleOfAnUnknownOp) {
  expect_fault([] { const OpHandle handle("tahn"); }, GetParam(), "a handle names the op 'tahn'");
}

TEST(RegistryCheckDeathTest, RefusesAnOpThatLacksItsKernel) {
  expect_fault(
      [] {
        [[maybe_unused]] static const OpDef kBare{
            .name = "bare", .infer = infer_nothing, .vjp = NoRule::kOutsideGraph};
      },
      /*after_first_op=*/false, "the op 'bare' has no CPU kernel");
}

}  // namespace
}  // namespace oarlock
