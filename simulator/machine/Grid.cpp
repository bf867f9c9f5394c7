// Sets up arguments and initial registers, following "Initial Kernel Execution State" in LLVM's
// AMDGPUUsage.
#include "simulator/machine/Grid.h"

#include "simulator/Descriptor.h"
#include "simulator/machine/Fault.h"

#include <algorithm>
#include <cstring>

namespace ingot::sim {
namespace {

constexpr uint32_t unset = ~0U;

std::optional<uint64_t> hiddenValue(std::string_view kind, const Launch &launch) {
  for (unsigned axis = 0; axis < 3; ++axis) {
    if (kind.back() != "xyz"[axis])
      continue;
    std::string_view stem = kind.substr(0, kind.size() - 1);
    if (stem == "hidden_block_count_")
      return launch.grid[axis];
    if (stem == "hidden_group_size_")
      return launch.block[axis];
    if (stem == "hidden_remainder_" || stem == "hidden_global_offset_")
      return 0;
  }
  if (kind == "hidden_grid_dims") {
    auto spans = [&](unsigned axis) { return launch.grid[axis] > 1 || launch.block[axis] > 1; };
    return spans(2) ? 3 : spans(1) ? 2 : 1;
  }
  if (kind == "hidden_dynamic_lds_size")
    return launch.dynamicLdsBytes;
  return std::nullopt;
}

/// hsa_kernel_dispatch_packet_t, as far as kernels read it.
struct DispatchPacket {
  uint16_t header;
  uint16_t dimensions;
  uint16_t workgroupSize[3];
  uint16_t reserved;
  uint32_t gridSize[3];
  uint32_t scratchBytes;
  uint32_t ldsBytes;
  uint64_t kernelObject;
  uint64_t kernargAddress;
};

} // namespace

Grid::Grid(const Kernel &kernel, const Launch &launch)
    : kernel(kernel), launch(launch),
      workItems(launch.block[0] * launch.block[1] * launch.block[2]),
      waveCount((workItems + kernel.waveSize - 1) / kernel.waveSize) {
  RegisterLimits limits = registerLimits(kernel);
  registerCount = spareRegisters + limits.vectors + limits.accumulators;
  if (bitField(kernel.descriptor.rsrc1, 15, 12) != 0 ||
      bitField(kernel.descriptor.rsrc1, 19, 18) != 3 || bitField(kernel.descriptor.rsrc1, 26, 26))
    fault("the simulator implements only rounding to nearest, with f16 denormals and infinities");
  buildArguments();
  buildPacket();
  buildUserScalars();
  buildWorkItemIds();
}

std::array<std::span<const std::byte>, 3> Grid::readOnlyBuffers() const {
  return {arguments, packet, kernel.owner->loadedImage()};
}

void Grid::buildArguments() {
  // Compilers widen scalar loads of arguments up to the 64 bytes that one can read.
  arguments.assign(kernel.kernargBytes / 64 * 64 + 64, std::byte{0xff});
  if (launch.arguments.size() < kernel.explicitBytes)
    fault("it got {} bytes of arguments, expected {}", launch.arguments.size(),
          kernel.explicitBytes);
  std::copy_n(launch.arguments.begin(), kernel.explicitBytes, arguments.begin());
  for (const KernelArgument &argument : kernel.hiddenArguments)
    if (std::optional<uint64_t> value = hiddenValue(argument.kind, launch))
      std::memcpy(&arguments[argument.offset], &*value, std::min<size_t>(argument.size, 8));
}

void Grid::buildPacket() {
  DispatchPacket fields{.dimensions = 3,
                        .scratchBytes = kernel.scratchBytes,
                        .ldsBytes = ldsBytes(),
                        .kernargAddress = reinterpret_cast<uint64_t>(arguments.data())};
  for (unsigned axis = 0; axis < 3; ++axis) {
    fields.workgroupSize[axis] = launch.block[axis];
    fields.gridSize[axis] = launch.grid[axis] * launch.block[axis];
  }
  packet.resize(64);
  std::memcpy(packet.data(), &fields, sizeof fields);
}

void Grid::buildUserScalars() {
  const KernelDescriptor &descriptor = kernel.descriptor;
  auto add = [&](Property property, std::initializer_list<uint32_t> words) {
    if (hasProperty(descriptor, property))
      userScalars.insert(userScalars.end(), words);
  };
  auto addPointer = [&](Property property, const void *pointer) {
    auto address = reinterpret_cast<uint64_t>(pointer);
    add(property, {static_cast<uint32_t>(address), static_cast<uint32_t>(address >> 32)});
  };
  add(Property::PrivateSegmentBuffer, {0, 0, ~0U, addThreadIdBit});
  addPointer(Property::DispatchPointer, packet.data());
  add(Property::QueuePointer, {unset, unset});
  addPointer(Property::KernargPointer, arguments.data());
  add(Property::DispatchId, {0, 0});
  add(Property::FlatScratchInit, {0, 0});
  add(Property::PrivateSegmentSize, {kernel.scratchBytes});

  size_t firstPreloaded = bitField(descriptor.kernargPreload, 15, 7);
  for (size_t index = 0; index < preloadedWords(descriptor); ++index) {
    size_t offset = (firstPreloaded + index) * 4;
    if (offset >= arguments.size())
      fault("its descriptor preloads more arguments than it has");
    std::memcpy(&userScalars.emplace_back(), &arguments[offset], 4);
  }
  userScalars.resize(bitField(descriptor.rsrc2, 5, 1), unset);
}

void Grid::buildWorkItemIds() {
  Family family = kernel.owner->processor().family;
  bool isPacked = family != Family::CDNA1 && family != Family::RDNA2;
  unsigned axes = std::min(bitField(kernel.descriptor.rsrc2, 12, 11) + 1, 3U);
  workItemIds.assign(isPacked ? 1 : axes,
                     std::vector<uint32_t>(waveCount * kernel.waveSize, unset));
  for (unsigned item = 0; item < workItems; ++item) {
    unsigned rest = item;
    workItemIds[0][item] = 0;
    for (unsigned axis = 0; axis < axes; ++axis) {
      unsigned coordinate = rest % launch.block[axis];
      rest /= launch.block[axis];
      if (isPacked)
        workItemIds[0][item] |= coordinate << (10 * axis);
      else
        workItemIds[axis][item] = coordinate;
    }
  }
}

void Grid::setSystemScalars(Wave &wave, unsigned waveIndex, const WorkgroupId &id) const {
  if (kernel.owner->processor().family == Family::RDNA4) {
    wave.scalars[Ttmp0 + 7] = id[1] | id[2] << 16;
    wave.scalars[Ttmp0 + 8] = waveIndex << 25;
    wave.scalars[Ttmp0 + 9] = id[0];
    return;
  }
  uint32_t rsrc2 = kernel.descriptor.rsrc2;
  uint32_t *next = wave.scalars + userScalars.size();
  for (unsigned axis = 0; axis < 3; ++axis)
    if (bitField(rsrc2, 7 + axis, 7 + axis))
      *next++ = id[axis];
  if (bitField(rsrc2, 10, 10))
    *next++ = (waveIndex == 0 ? 1U << 31 : 0) | waveCount;
  // Each wave has scratch memory of its own, so its offset is zero.
  if (hasProperty(kernel.descriptor, Property::PrivateSegmentBuffer) && bitField(rsrc2, 0, 0))
    *next = 0;
}

void Grid::initialize(Wave &wave, unsigned waveIndex, const WorkgroupId &id) const {
  unsigned lanes = kernel.waveSize;
  wave.lanes = lanes;
  wave.allLanes = ~uint64_t{0} >> (64 - lanes);
  wave.state = Wave::State::Running;
  wave.scc = wave.signalledBarrier = false;
  wave.flushDenormals = bitField(kernel.descriptor.rsrc1, 17, 16) == 0;

  std::ranges::fill(wave.scalars, unset);
  std::ranges::copy(userScalars, wave.scalars);
  setSystemScalars(wave, waveIndex, id);
  unsigned activeLanes = std::min(lanes, workItems - waveIndex * lanes);
  wave.setScalarPair(Exec, ~uint64_t{0} >> (64 - activeLanes));

  std::fill_n(wave.vectors, vectorWords(), unset);
  for (size_t index = 0; index < workItemIds.size(); ++index)
    std::copy_n(&workItemIds[index][waveIndex * lanes], lanes,
                wave.vectors + (spareRegisters + index) * lanes);
  wave.scratchBytes = kernel.scratchBytes;
  std::fill_n(wave.scratch, size_t{kernel.scratchBytes} * lanes, std::byte{0xff});
}

} // namespace ingot::sim
