// What a test sets and reads in the mock of NVIDIA's driver.
#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

namespace ingot::test {

struct MockCuda {
  /// Calls that return the given code and do nothing.
  std::map<std::string, int> failures;

  /// In order, without cuCtxSetCurrent and cuGetErrorName.
  std::vector<std::string> calls;
  /// Handles, allocations and contexts that have not been released.
  int liveObjects = 0;
  std::string loadedText;
  /// The latest launch: its grid, block and dynamic shared memory, and its first argument.
  std::array<unsigned, 7> launchShape = {};
  int launchArgument = 0;
};

MockCuda &mockCuda();

} // namespace ingot::test
