// The host's memory, read from a made-up tree of Linux's files.
#include "runtime/memory/HostMemory.h"
#include "tests/harness/SampleArtifact.h"

#include <gtest/gtest.h>

#include <fstream>

namespace ingot::testing {
namespace {

class HostMemoryTest : public ::testing::Test {
protected:
  ~HostMemoryTest() override {
    std::error_code error;
    std::filesystem::remove_all(root, error);
  }

  void write(const std::string &name, const std::string &text) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text << '\n';
  }

  TemporaryFile file;
  std::filesystem::path root = file.path.string() + ".root";
};

TEST_F(HostMemoryTest, IsWhatLinuxCallsAvailable) {
  EXPECT_EQ(availableHostBytes(root), std::nullopt);
  write("proc/meminfo", "MemTotal:  900 kB\nMemFree:  10 kB\nMemAvailable:  500 kB");
  EXPECT_EQ(availableHostBytes(root), 500 * 1024);
}

TEST_F(HostMemoryTest, TheTightestControlGroupCountsWithoutItsFileCache) {
  write("proc/meminfo", "MemAvailable:  500 kB");
  write("proc/self/cgroup", "0::/outer/inner");
  write("sys/fs/cgroup/outer/inner/memory.max", "max");
  EXPECT_EQ(availableHostBytes(root), 500 * 1024);
  write("sys/fs/cgroup/outer/memory.max", "9000");
  write("sys/fs/cgroup/outer/memory.current", "5000");
  write("sys/fs/cgroup/outer/memory.stat", "anon 3800\ninactive_file 1000\nactive_file 200");
  EXPECT_EQ(availableHostBytes(root), 5200);
}

TEST_F(HostMemoryTest, AContainerWithVersion1SeesItsGroupAtTheMount) {
  write("proc/self/cgroup", "5:cpu,cpuacct:/docker/a\n4:memory:/docker/a");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9000");
  write("sys/fs/cgroup/memory/memory.usage_in_bytes", "2000");
  EXPECT_EQ(availableHostBytes(root), 7000);
}

TEST_F(HostMemoryTest, ACarveOutIsAsLargeAsTheListedVideoMemory) {
  constexpr uint64_t gibibyte = uint64_t{1} << 30;
  EXPECT_FALSE(isCarveOut(96 * gibibyte, root));
  write("sys/class/drm/card0/device/mem_info_vram_total", std::to_string(gibibyte / 2));
  EXPECT_FALSE(isCarveOut(96 * gibibyte, root));
  write("sys/class/drm/card1/device/mem_info_vram_total", std::to_string(96 * gibibyte));
  EXPECT_TRUE(isCarveOut(96 * gibibyte, root));
  EXPECT_FALSE(isCarveOut(64 * gibibyte, root));
}

} // namespace
} // namespace ingot::testing
