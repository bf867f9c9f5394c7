// Reads the caller's memory through a system call, which reports a bad address as an error.
#include "simulator/hip/HostMemory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

namespace ingot::sim::hip {

std::optional<std::vector<std::byte>> readHostMemory(const void *first, std::size_t bytes) {
  // In pieces, so that an absurd length from a damaged header ends at the first unmapped page.
  constexpr std::size_t pieceBytes = 1 << 18;
  int file = memfd_create("ingot-sim", MFD_CLOEXEC);
  std::vector<std::byte> copy;
  bool readable = file >= 0;
  while (readable && copy.size() < bytes) {
    std::size_t offset = copy.size();
    auto size = static_cast<ssize_t>(std::min(pieceBytes, bytes - offset));
    copy.resize(offset + size);
    readable = pwrite(file, static_cast<const std::byte *>(first) + offset, size, 0) == size &&
               pread(file, &copy[offset], size, 0) == size;
  }
  if (file >= 0)
    close(file);
  return readable ? std::optional(std::move(copy)) : std::nullopt;
}

} // namespace ingot::sim::hip
