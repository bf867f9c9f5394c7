// The HIP device, running real code objects on the simulator.
#include "support/MappedFile.h"
#include "tests/runtime/driver/Expect.h"

#include <gmock/gmock.h>

#include <cstdlib>
#include <numeric>
#include <thread>

namespace ingot::test {
namespace {

using namespace driver;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

constexpr std::size_t mebibyte = 1 << 20;
constexpr std::size_t elements = 128;

class Hip : public testing::Test {
protected:
  void TearDown() override {
    for (const char *name : variables)
      unsetenv(name);
  }

  void set(const char *name, const char *value) {
    setenv(name, value, 1);
    variables.push_back(name);
  }

  std::vector<const char *> variables;
};

/// A device that can run `buffer[i] += amount` over a buffer that starts as 0, 1, 2, ...
struct Adder {
  Adder() {
    std::iota(words().begin(), words().end(), 0);
    must(device->copyToDevice(buffer.address(), host.bytes()));
  }

  std::span<int> words() const { return {static_cast<int *>(host.handle.get()), elements}; }

  Status add(int amount, LaunchShape shape = {.grid = {2, 1, 1}, .threads = 64}) {
    DeviceAddress address = buffer.address();
    std::array<void *, 3> arguments = {&address, &address, &amount};
    return device->launch(function, shape, arguments);
  }

  int last() const {
    must(device->copyToHost(host.bytes(), buffer.address()));
    must(device->synchronize());
    return words().back();
  }

  std::unique_ptr<Device> device = open("sim", {"gfx1100"});
  // The file is unmapped at once, so this works only if the device copies the image.
  Module module = must(device->loadModule(must(MappedFile::open(INGOT_KERNELS)).bytes()));
  Function function = must(device->findFunction(module, "add"));
  DeviceBuffer buffer = must(device->allocate(elements * sizeof(int)));
  PinnedBuffer host = must(device->allocatePinned(buffer.size));
};

TEST_F(Hip, LaunchesAndTimes) {
  Adder adder;
  Event start = must(adder.device->createEvent());
  Event end = must(adder.device->createEvent());
  must(adder.device->record(start));
  must(adder.add(1000));
  must(adder.device->record(end));
  EXPECT_GT(must(adder.device->elapsedMilliseconds(start, end)), 0);
  EXPECT_EQ(adder.last(), 1127);
}

TEST_F(Hip, FillsAndCopiesOnTheDevice) {
  Adder adder;
  DeviceAddress first = adder.buffer.address();
  must(adder.device->fill(first, 2, 2));
  must(adder.device->copyOnDevice(first + adder.buffer.size - 4, first, 4));
  EXPECT_EQ(adder.last(), 0x0202);
}

TEST_F(Hip, CountsEachReplayedLaunch) {
  Adder adder;
  must(adder.device->enableCounters());
  Graph graph = must(adder.device->capture([&] { return adder.add(10); }));
  EXPECT_TRUE(must(adder.device->takeCounters()).empty());
  must(adder.device->replay(graph));
  must(adder.device->replay(graph));
  std::vector<LaunchCounters> launches = must(adder.device->takeCounters());
  ASSERT_EQ(launches.size(), 2U);
  EXPECT_EQ(launches[1].kernel, "add");
  EXPECT_EQ(launches[1].instructions["global_load_b32"], elements / 32);
  EXPECT_THAT(
      launches[1].bytesLoaded,
      ElementsAre(Pair(adder.buffer.address(), ElementsAre(0, 0, elements * 4, 0, 0, 0, 0))));
  EXPECT_EQ(adder.last(), 147);
}

TEST_F(Hip, StaysUsableAfterARuinedCapture) {
  Adder adder;
  auto graph = adder.device->capture([&] {
    EXPECT_FALSE(adder.device->allocate(4).error().outOfMemory);
    return Status();
  });
  EXPECT_THAT(errorOf(graph), HasSubstr("ruined by an allocation"));
  EXPECT_EQ(adder.last(), 127);
}

TEST_F(Hip, ReportsAFailedReleaseAtTheNextWait) {
  Adder adder;
  Event event = must(adder.device->createEvent());
  auto graph = adder.device->capture([&] {
    event = {};
    return Status();
  });
  EXPECT_THAT(errorOf(graph), HasSubstr("ruined"));
  EXPECT_THAT(errorOf(adder.device->synchronize()), HasSubstr("destroying an event failed"));
}

TEST_F(Hip, FailedLaunchNamesItsKernel) {
  set("INGOT_SIM_FAIL_LAUNCH", "2");
  Adder adder;
  must(adder.add(1));
  EXPECT_THAT(errorOf(adder.add(1)), HasSubstr("launching kernel add failed with HIP error 719"));
  EXPECT_THAT(errorOf(adder.add(1, {.threads = 65})), HasSubstr("the kernel's bound is 64"));
  for (LaunchShape shape : {LaunchShape{.grid = {0, 1, 1}}, LaunchShape{.grid = {1, 65536, 1}},
                            LaunchShape{.grid = {1U << 26, 1, 1}, .threads = 64}})
    EXPECT_THAT(errorOf(adder.add(1, shape)), HasSubstr("cannot launch kernel add"));
}

TEST_F(Hip, SimulatorFaultReachesTheCaller) {
  Adder adder;
  must(adder.add(1, {.grid = {3, 1, 1}, .threads = 64}));
  EXPECT_THAT(errorOf(adder.device->synchronize()),
              AllOf(HasSubstr("error 700"), HasSubstr("add"), HasSubstr("global_load_b32")));
}

TEST_F(Hip, WaitsBeforeUnloading) {
  Adder adder;
  must(adder.add(5));
  adder.module = {};
  EXPECT_EQ(adder.last(), 132);
}

TEST_F(Hip, RefusesACutImageBeforeHipReadsIt) {
  std::unique_ptr<Device> device = open("sim", {"gfx1100"});
  MappedFile file = must(MappedFile::open(INGOT_KERNELS));
  EXPECT_THAT(errorOf(device->loadModule(file.bytes().first(10))), HasSubstr("not an ELF file"));
  for (std::size_t kept : {std::size_t(64), file.bytes().size() / 2, file.bytes().size() - 1})
    EXPECT_THAT(errorOf(device->loadModule(file.bytes().first(kept))), HasSubstr("cut short"));
}

TEST_F(Hip, SurvivesRunningOutOfMemory) {
  set("INGOT_SIM_MEMORY", "64");
  std::unique_ptr<Device> device = open("sim", {"gfx1100"});
  std::uint64_t freeBytes = must(device->freeMemoryBytes());
  EXPECT_TRUE(device->allocate(freeBytes + 1).error().outOfMemory);
  must(device->allocate(freeBytes));
  EXPECT_EQ(must(device->freeMemoryBytes()), freeBytes);
}

TEST_F(Hip, IntegratedMemoryLeavesRoomButIsNotBoundedByTheHost) {
  // 4 TiB, of which the simulator reports 63/64 as free.
  set("INGOT_SIM_DEVICES", "gfx1151:memory=4194304");
  std::unique_ptr<Device> device = open("sim", {"gfx1151"});
  EXPECT_EQ(must(device->freeMemoryBytes()), (4194304 / 64 * 63 - 4096) * mebibyte);
}

TEST_F(Hip, WorksFromAnotherThreadOnASecondGpu) {
  set("INGOT_SIM_DEVICES", "gfx942,gfx1100");
  Adder adder;
  std::thread([&] { EXPECT_EQ(errorOf(adder.add(3)), "no error"); }).join();
  EXPECT_EQ(adder.last(), 130);
}

TEST_F(Hip, SimulatorChangesProcessorOnlyWhenIdle) {
  std::unique_ptr<Device> device = open("sim", {"gfx1100"});
  std::vector<std::string> targets = {"gfx942"};
  EXPECT_THAT(errorOf(openDevice({.simulator = true}, targets)), HasSubstr("in use as gfx1100"));
  device.reset();
  EXPECT_EQ(open("sim", targets)->info().label(), "sim:gfx942");
}

} // namespace
} // namespace ingot::test
