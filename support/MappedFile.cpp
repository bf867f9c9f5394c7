#include "support/MappedFile.h"

#include "support/FileUses.h"
#include "support/MappingGuard.h"

#include <cerrno>
#include <cstring>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

namespace ingot {

Result<MappedFile> MappedFile::open(const std::filesystem::path &path) {
  std::error_code error;
  auto status = std::filesystem::status(path, error);
  if (error)
    return fail("cannot open {}: {}", path.string(), error.message());
  if (!std::filesystem::is_regular_file(status))
    return fail("cannot open {}: it is {}", path.string(),
                std::filesystem::is_directory(status) ? "a folder" : "not a regular file");

  int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0)
    return fail("cannot open {}: {}", path.string(), std::strerror(errno));
  MappedFile file;
  FileState state = stateOf(descriptor).value_or(FileState());
  file.size = state.size;
  void *address =
      file.size == 0 ? nullptr : mmap(nullptr, file.size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  int cause = errno;
  close(descriptor);
  if (address == MAP_FAILED)
    return fail("cannot map {}: {}", path.string(), std::strerror(cause));
  noteMapped(path, state);
  if (!address)
    return file;
  std::span bytes(static_cast<const std::byte *>(address), file.size);
  guardMapping(bytes, path, state);
  file.data = {bytes.data(), [address, bytes](const std::byte *) {
                 releaseMapping(bytes);
                 munmap(address, bytes.size());
               }};
  return file;
}

} // namespace ingot
