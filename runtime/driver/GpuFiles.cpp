#include "runtime/driver/GpuFiles.h"

#include <fmt/core.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <fcntl.h>
#include <grp.h>
#include <set>
#include <sys/stat.h>
#include <unistd.h>

namespace fs = std::filesystem;

namespace ingot::driver {
namespace {

std::string adviseOnGroup(const fs::path &file) {
  struct stat status = {};
  constexpr mode_t readWrite = S_IRGRP | S_IWGRP;
  if (stat(file.c_str(), &status) != 0 || (status.st_mode & readWrite) != readWrite ||
      status.st_gid == 0)
    return "Give it to a group that may read and write it, usually render, and join that group";
  group entry = {};
  group *found = nullptr;
  std::array<char, 16384> text = {};
  getgrgid_r(status.st_gid, &entry, text.data(), text.size(), &found);
  return fmt::format("Run `sudo usermod -aG {} $USER` and log in again; a container needs "
                     "--group-add {}",
                     found ? found->gr_name : std::to_string(status.st_gid), status.st_gid);
}

/// It opens the file as ROCm does, because a container's rules show in no mode bit.
std::string explainOpening(const fs::path &file) {
  if (int descriptor = open(file.c_str(), O_RDWR | O_CLOEXEC); descriptor >= 0) {
    close(descriptor);
    return "";
  }
  int error = errno;
  std::string advice = "See what `sudo dmesg` says of amdgpu";
  if (error == EACCES)
    advice = adviseOnGroup(file);
  else if (error == EPERM)
    advice = fmt::format("A container needs --device {}", file.native());
  return fmt::format("\n  cannot open {}: {}. {}", file.native(), std::strerror(error), advice);
}

bool isAbsent(const fs::path &file) {
  std::error_code ignored;
  return fs::status(file, ignored).type() == fs::file_type::not_found;
}

} // namespace

std::string explainGpuFiles(const fs::path &deviceFolder) {
  fs::path kfd = deviceFolder / "kfd";
  fs::path dri = deviceFolder / "dri";
  // Under WSL, ROCm goes through this file and has neither of the others.
  if (isAbsent(kfd) && !isAbsent(deviceFolder / "dxg"))
    return explainOpening(deviceFolder / "dxg");
  if (isAbsent(kfd))
    return fmt::format("\n  {0} does not exist. Load the kernel's driver with `sudo modprobe "
                       "amdgpu`; a container needs --device {0} --device {1}",
                       kfd.native(), dri.native());

  std::set<fs::path> renderNodes;
  std::error_code error;
  for (fs::directory_iterator entry(dri, error), end; entry != end; entry.increment(error))
    if (entry->path().filename().native().starts_with("renderD"))
      renderNodes.insert(entry->path());
  std::string text = explainOpening(kfd);
  for (const fs::path &node : renderNodes)
    text += explainOpening(node);
  if (renderNodes.empty())
    text += fmt::format("\n  {0} has no render node. A container needs --device {0}", dri.native());
  return text;
}

} // namespace ingot::driver
