// The serializer, on `kernel` IR that no lowering has made.
#include "artifact/Expression.h"
#include "codegen/serialize/EntryPoints.h"

#include <gmock/gmock.h>
#include <mlir/Parser/Parser.h>

namespace ingot {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// `entry` may launch `@touch` on one buffer.
Result<schema::TargetT> serialize(const std::string &entry) {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  context.loadDialect<kernel::KernelDialect>();
  auto module = mlir::parseSourceString<mlir::ModuleOp>(
      R"(!f = !kernel.buffer<f32>
         module attributes {kernel.target = #kernel.target<name = "g", waveSize = 32, ldsBytes = 0>} {
           kernel.func @touch other threads(32) { ^bb0(%buffer: !f): })" +
          entry + "}",
      &context);
  if (!module)
    return fail("the test's module is invalid");
  Weights weights;
  graph::Constants constants;
  WeightTable table(weights, constants);
  schema::TargetT target;
  INGOT_TRY(serializeEntryPoints(*module, /*firstKernel=*/5, table, target));
  return target;
}

std::string errorOf(const std::string &steps, const std::string &arenas = "arenas()") {
  Result<schema::TargetT> target =
      serialize(R"(kernel.entry_point "e" dimensions("n") { kernel.variant "v" limits {} )" +
                arenas + "{" + steps + "}}");
  return target ? "" : target.error().message;
}

TEST(Serialize, WritesAnEntryPointOfAnyNameToItsRank) {
  Result<schema::TargetT> target = serialize(R"(
    kernel.entry_point "draft" rank(1) dimensions("m", "n") {
      %a = kernel.input "a" bytes(4) : !f
      %b = kernel.input "b" bytes(64 * "n") : !f
      kernel.variant "few" limits {n = 8} arenas(128 * "m", 256 * "n") {
        %part = kernel.view %b at(8 * "n") : !f -> !f
        %spare = kernel.scratch bytes(128 * "n") at(128 * "n") arena(1) : !f
        kernel.launch @touch grid(floordiv("n" + 3, 4) + min("m", 2), 1, 1) (%part) : !f
        kernel.launch @touch grid(floordiv("n" + 2, 4), 1, 1) (%spare) : !f
      }
      kernel.variant "any" limits {n = 9} arenas() { ^bb0: }
    })");
  ASSERT_TRUE(target) << target.error().message;
  ASSERT_EQ(target->ranks.size(), 2);
  const schema::EntryPointT &entry = *target->ranks[1]->entry_points.at(0);
  EXPECT_EQ(entry.name, "draft");
  EXPECT_THAT(entry.dimensions, ElementsAre("m", "n"));
  EXPECT_TRUE(entry.variants.at(1)->limits.empty());

  auto at = [](const auto &expression) {
    return artifact::evaluate(expression.get(), std::array<int64_t, 2>{3, 5}).value_or(-1);
  };
  const schema::VariantT &few = *entry.variants[0];
  EXPECT_EQ(few.limits.at(0)->dimension, 1);
  EXPECT_EQ(at(few.scratch_bytes), 128 * 3 + 256 * 5);
  const schema::LaunchT &first = *few.launches.at(0), &second = *few.launches.at(1);
  EXPECT_EQ(first.kernel, 5);
  EXPECT_EQ(at(first.grid[0]), 2 + 2);
  EXPECT_EQ(first.arguments[0]->kind, schema::ArgumentKind::Input);
  EXPECT_EQ(first.arguments[0]->index, 1);
  EXPECT_EQ(at(first.arguments[0]->value), 8 * 5);
  EXPECT_EQ(at(second.grid[0]), 1);
  EXPECT_EQ(at(second.arguments[0]->value), 128 * 3 + 128 * 5);
}

TEST(Serialize, RefusesWhatAnArtifactCannotHold) {
  EXPECT_EQ(errorOf(R"(%n = kernel.size("n"))"), "");
  EXPECT_THAT(errorOf("%one = arith.constant 1 : i32"),
              HasSubstr("no form for this arith.constant"));
  EXPECT_THAT(errorOf(R"(%f = kernel.fault "bad" ())"), HasSubstr("no form for this kernel.fault"));
  EXPECT_THAT(errorOf(R"(%m = kernel.size("m"))"), HasSubstr("'m' is no dimension"));
  EXPECT_THAT(errorOf(R"(%n = kernel.size("n"))", ""), HasSubstr("run kernel-plan-memory first"));
}

} // namespace
} // namespace ingot
