// How requests share the budget.
#include "runtime/server/MemoryBudget.h"

#include <gtest/gtest.h>

#include <atomic>
#include <thread>
#include <vector>

namespace ingot::server {
namespace {

constexpr size_t total = 6400;

/// Adds requests of this size until one is refused.
void fill(MemoryBudget &budget, size_t bytes, std::vector<Charge> &charges) {
  while (ApiResult<Charge> charge = Charge(budget).hold(bytes, ""))
    charges.push_back(std::move(*charge));
}

TEST(MemoryBudget, LargeRequestsLeaveRoomForSmallOnesAndThoseForReplies) {
  MemoryBudget budget(total);
  std::vector<Charge> charges;
  fill(budget, 400, charges);
  EXPECT_EQ(budget.heldBytes(), total / 4 * 3);
  fill(budget, 50, charges);
  EXPECT_EQ(budget.heldBytes(), total / 16 * 15);
  // The size of its prompt does not count against a request that is under way.
  EXPECT_TRUE(charges.front().addToReply(100));
  EXPECT_FALSE(charges.front().addToReply(1));
  charges.clear();
  EXPECT_EQ(budget.heldBytes(), 0);
}

TEST(MemoryBudget, ARefusalSaysWhetherWaitingHelps) {
  MemoryBudget budget(total);
  Charge first = Charge(budget).hold(total / 2, "").value();
  EXPECT_EQ(Charge(budget).add(total / 2, "").error().code, "memory_full");
  EXPECT_EQ(first.another().add(total / 2, "").error().code, neverFits);
  EXPECT_EQ(Charge(budget).borrow(total / 2, "").error().code, "memory_full");
  EXPECT_EQ(Charge(budget).borrow(total, "").error().code, neverFits);
  EXPECT_EQ(budget.heldBytes(), total / 2);
}

TEST(MemoryBudget, LoansThatDoNotFitTogetherTakeTurns) {
  MemoryBudget budget(total);
  std::atomic<int> granted = 0;
  std::vector<std::jthread> threads(8);
  for (std::jthread &thread : threads)
    thread = std::jthread([&] {
      for (int round = 0; round < 100; ++round) {
        ApiResult<Charge> loan = Charge(budget).borrow(total / 2, "");
        std::this_thread::yield();
        granted += loan && budget.heldBytes() == total / 2;
      }
    });
  threads.clear();
  EXPECT_EQ(granted, 800);
}

} // namespace
} // namespace ingot::server
