// Fills in the lists and the optional tables of a header.
#pragma once

#include <memory>
#include <vector>

namespace ingot {

template <class T>
std::unique_ptr<T> boxed(T value) {
  return std::make_unique<T>(std::move(value));
}

template <class T>
T &append(std::vector<std::unique_ptr<T>> &list, T value = {}) {
  return *list.emplace_back(boxed(std::move(value)));
}

} // namespace ingot
