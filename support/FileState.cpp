#include "support/FileState.h"

#include <xxhash.h>

#include <fstream>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <vector>

namespace fs = std::filesystem;

namespace ingot {
namespace {

/// Hashing this much takes a few milliseconds.
constexpr int64_t alwaysHashedBytes = 32 << 20;

int64_t toNanoseconds(const timespec &time) {
  // A file may claim any year.
  return static_cast<int64_t>(static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec);
}

FileState describe(const struct stat &status) {
  return {.identity = {status.st_dev, status.st_ino},
          .isRegular = S_ISREG(status.st_mode),
          .size = status.st_size,
          .modifiedAt = toNanoseconds(status.st_mtim),
          .changedAt = toNanoseconds(status.st_ctim)};
}

/// Whether a write to the file would have moved its time of change.
bool tracksChanges(const fs::path &file, const FileState &state) {
  // A round time comes from no clock: FAT, SquashFS and SFTP give the time of modification again.
  constexpr int64_t exFatTick = 10'000'000;
  struct statfs system = {};
  if (state.changedAt % exFatTick == 0 || statfs(file.c_str(), &system) != 0)
    return false;
  // A FUSE driver may do that at any precision, and tmpfs misses writes through a mapping.
  if (system.f_type == FUSE_SUPER_MAGIC)
    return state.changedAt != state.modifiedAt;
  return system.f_type != TMPFS_MAGIC;
}

/// It does not map the file, which on tmpfs would give memory to its holes.
uint64_t hashOf(const fs::path &file) {
  std::ifstream stream(file, std::ios::binary);
  std::vector<char> piece(1 << 18);
  uint64_t hash = 0;
  while (stream.read(piece.data(), std::ssize(piece)).gcount() > 0)
    hash = XXH3_64bits_withSeed(piece.data(), stream.gcount(), hash);
  return hash;
}

} // namespace

std::optional<FileState> stateOf(const fs::path &file) {
  struct stat status = {};
  return stat(file.c_str(), &status) == 0 ? std::optional(describe(status)) : std::nullopt;
}

std::optional<FileState> stateOf(int descriptor) {
  struct stat status = {};
  return fstat(descriptor, &status) == 0 ? std::optional(describe(status)) : std::nullopt;
}

tl::unexpected<Error> failAsChanged(const fs::path &file, const FileState &before) {
  std::optional<FileState> now = stateOf(file);
  if (!now)
    return fail("{} was removed while it was being read", file.string());
  if (now->identity == before.identity && now->size < before.size)
    return fail("{} was cut short while it was being read, from {} bytes to {}", file.string(),
                before.size, now->size);
  return fail("{} changed while it was being read; try again when nothing writes to it",
              file.string());
}

std::string stampOf(const fs::path &file) {
  std::optional<FileState> state = stateOf(file);
  if (!state || !state->isRegular)
    return "none\n";
  // The device is left out, since its number can differ from one mount to the next.
  std::string version = state->size > alwaysHashedBytes && tracksChanges(file, *state)
                            ? fmt::format("{} {}", state->identity.inode, state->changedAt)
                            : fmt::format("{:016x}", hashOf(file));
  std::error_code ignored;
  return fmt::format("{} {} {} {}\n", fs::canonical(file, ignored).string(), state->size,
                     state->modifiedAt, version);
}

} // namespace ingot
