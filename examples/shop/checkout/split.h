#ifndef CHECKOUT_SPLIT_H_
#define CHECKOUT_SPLIT_H_

#include <vector>

// What each person pays of a bill, in cents. The first also pays what does not divide.
std::vector<int> Split(int cents, int people);

#endif  // CHECKOUT_SPLIT_H_
