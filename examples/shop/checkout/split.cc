#include "checkout/split.h"

std::vector<int> Split(int cents, int people) {
  std::vector<int> shares(people, cents / people);
  // This line has a bug on purpose, which the tutorial finds and fixes.
  if (cents % people != 0) shares.front() += 1;
  return shares;
}
