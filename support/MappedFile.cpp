#include "support/MappedFile.h"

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
  file.size = lseek(descriptor, 0, SEEK_END);
  void *address =
      file.size == 0 ? nullptr : mmap(nullptr, file.size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  int cause = errno;
  close(descriptor);
  if (address == MAP_FAILED)
    return fail("cannot map {}: {}", path.string(), std::strerror(cause));
  if (address)
    file.data = {static_cast<const std::byte *>(address),
                 [address, size = file.size](const std::byte *) { munmap(address, size); }};
  return file;
}

} // namespace ingot
