// What all the workgroups of one launch share: arguments and the registers' first values.
#pragma once

#include "simulator/GridJob.h"
#include "simulator/machine/Wave.h"

#include <vector>

namespace ingot::sim {

class Grid {
public:
  Grid(const Kernel &kernel, const Launch &launch);
  Grid(const Grid &) = delete;
  Grid &operator=(const Grid &) = delete;

  const Kernel &kernel;
  const Launch &launch;

  unsigned wavesPerWorkgroup() const { return waveCount; }
  uint32_t ldsBytes() const { return kernel.staticLdsBytes + launch.dynamicLdsBytes; }
  /// The size of one wave's vector registers.
  size_t vectorWords() const { return registerCount * kernel.waveSize; }
  /// The arguments, the dispatch packet and the code object's image.
  std::array<std::span<const std::byte>, 3> readOnlyBuffers() const;

  /// Gives a wave the state that hardware would, and NaN in every other register.
  void initialize(Wave &wave, unsigned waveIndex, const WorkgroupId &id) const;

private:
  void buildArguments();
  void buildPacket();
  void buildUserScalars();
  void buildWorkItemIds();
  void setSystemScalars(Wave &wave, unsigned waveIndex, const WorkgroupId &id) const;

  unsigned workItems;
  unsigned waveCount;
  size_t registerCount;
  std::vector<std::byte> arguments;
  std::vector<std::byte> packet;
  std::vector<uint32_t> userScalars;
  /// For each of the first VGPRs, its value in every work-item.
  std::vector<std::vector<uint32_t>> workItemIds;
};

} // namespace ingot::sim
