#include "runtime/memory/HostMemory.h"

#include <algorithm>
#include <fstream>
#include <sstream>

namespace ingot {
namespace {

namespace fs = std::filesystem;

/// The files of the memory controller, as the kernel's admin guide names them.
struct Controller {
  const char *mount;
  std::initializer_list<const char *> limits;
  const char *usage;
  /// In `memory.stat`: the cache of files, which counts as used but gives way.
  std::initializer_list<const char *> caches;
};

const Controller version1 = {.mount = "sys/fs/cgroup/memory",
                             .limits = {"memory.limit_in_bytes"},
                             .usage = "memory.usage_in_bytes",
                             .caches = {"total_active_file", "total_inactive_file"}};
const Controller version2 = {.mount = "sys/fs/cgroup",
                             .limits = {"memory.max", "memory.high"},
                             .usage = "memory.current",
                             .caches = {"active_file", "inactive_file"}};

/// Empty also for a limit of `max`.
std::optional<uint64_t> readNumber(std::istream &&text) {
  uint64_t number = 0;
  return text >> number ? std::optional(number) : std::nullopt;
}

/// The number on the line that starts with `name`.
std::optional<uint64_t> readEntry(const fs::path &path, std::string_view name) {
  std::ifstream file(path);
  for (std::string key, rest; file >> key && std::getline(file, rest);)
    if (key == name)
      return readNumber(std::istringstream(rest));
  return std::nullopt;
}

void lower(std::optional<uint64_t> &least, uint64_t bytes) {
  least = std::min(least.value_or(bytes), bytes);
}

void applyLimits(const Controller &controller, const fs::path &folder,
                 std::optional<uint64_t> &available) {
  uint64_t used = readNumber(std::ifstream(folder / controller.usage)).value_or(0);
  for (const char *cache : controller.caches)
    used -= std::min(used, readEntry(folder / "memory.stat", cache).value_or(0));
  for (const char *name : controller.limits)
    if (std::optional<uint64_t> limit = readNumber(std::ifstream(folder / name)))
      lower(available, *limit - std::min(*limit, used));
}

} // namespace

std::optional<uint64_t> availableHostBytes(const fs::path &root) {
  std::optional<uint64_t> available;
  if (std::optional<uint64_t> kibibytes = readEntry(root / "proc/meminfo", "MemAvailable:"))
    available = *kibibytes << 10;

  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string id, names, group; std::getline(groups, id, ':') &&
                                     std::getline(groups, names, ':') &&
                                     std::getline(groups, group);) {
    if (!names.empty() && ("," + names + ",").find(",memory,") == std::string::npos)
      continue;
    // Every ancestor's limit holds too. A container may see only its own group, at the mount.
    const Controller &controller = names.empty() ? version2 : version1;
    fs::path folder = root / controller.mount;
    applyLimits(controller, folder, available);
    for (const fs::path &name : fs::path(group).relative_path())
      applyLimits(controller, folder /= name, available);
  }
  return available;
}

bool isCarveOut(uint64_t gpuBytes, const fs::path &root) {
  // amdgpu gives an integrated GPU either the carve-out, which it lists as VRAM, or the host's
  // memory. The size tells which, but for what the driver keeps to itself.
  std::error_code error;
  for (const auto &card : fs::directory_iterator(root / "sys/class/drm", error)) {
    uint64_t listed =
        readNumber(std::ifstream(card.path() / "device/mem_info_vram_total")).value_or(0);
    if (gpuBytes <= listed && gpuBytes > listed - listed / 32)
      return true;
  }
  return false;
}

} // namespace ingot
