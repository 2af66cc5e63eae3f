#include "checkout/split.h"

#include <cstdlib>
#include <numeric>
#include <random>
#include <vector>

#include "gtest/gtest.h"

namespace {

// Bazel sets the seed when it runs a test more than once.
int RandomBill() {
  const char* seed = std::getenv("TEST_RANDOM_SEED");
  std::mt19937 random(seed ? std::atoi(seed) : 0);
  return random() % 10000;
}

TEST(SplitTest, SharesAreEqual) { EXPECT_EQ(Split(900, 3), (std::vector<int>{300, 300, 300})); }

TEST(SplitTest, FirstPaysTheOddCent) { EXPECT_EQ(Split(901, 2), (std::vector<int>{451, 450})); }

TEST(SplitTest, SharesAddUp) {
  const int bill = RandomBill();
  const std::vector<int> shares = Split(bill, 4);
  const int paid = std::accumulate(shares.begin(), shares.end(), 0);
  EXPECT_EQ(paid, bill);
}

}  // namespace
