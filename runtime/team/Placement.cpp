#include "runtime/team/Placement.h"

#include "runtime/decoder/DecoderProgram.h"

namespace ingot {

Result<Placement> Placement::open(const schema::HeaderT &header,
                                  const driver::DeviceRequest &request, driver::Cluster *cluster) {
  std::vector<std::string> targets;
  targets.reserve(header.targets.size());
  for (const auto &target : header.targets)
    targets.push_back(target->name);

  Placement placement{.cluster = cluster};
  if (cluster) {
    INGOT_ASSIGN(placement.owned.emplace_back(),
                 driver::openNthDevice(request, targets, driver::Cluster::localRank()));
  } else {
    INGOT_ASSIGN(placement.owned, driver::openDevices(request, targets, countRanks(header)));
  }
  size_t rank = cluster ? cluster->rank() : 0;
  bool hasCollectives = header.decoder && header.decoder->split == schema::Split::Tensor;
  for (const driver::OpenedDevice &opened : placement.owned) {
    placement.seats.push_back({opened.device.get(), opened.target, rank++});
    if (hasCollectives && opened.device->info().vendor != placement.device().info().vendor)
      return fail(
          "--tensor-parallel cannot join AMD's GPUs with NVIDIA's; choose others with --device, "
          "or compile with --layer-split");
  }
  return placement;
}

} // namespace ingot
