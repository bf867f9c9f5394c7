#include "support/OutputFile.h"

#include "support/FileUses.h"

#include <cerrno>
#include <cstring>
#include <fcntl.h>
#include <unistd.h>
#include <utility>

namespace fs = std::filesystem;

namespace ingot {

/// The descriptor of this process that a name such as /dev/stdout stands for.
static std::optional<int> descriptorNamedBy(fs::path path) {
  std::error_code ignored;
  // A loop of links does not exist, so this ends.
  while (fs::exists(path, ignored) && fs::is_symlink(path, ignored)) {
    if (fs::equivalent(path.parent_path(), "/proc/self/fd", ignored))
      return std::stoi(path.filename());
    path = path.parent_path() / fs::read_symlink(path, ignored);
  }
  return std::nullopt;
}

void OutputFile::Discard::operator()(std::FILE *file) const {
  forgetOutput(file);
  if (file != stdout)
    std::fclose(file);
  if (!temporary.empty())
    unlink(temporary.c_str());
}

tl::unexpected<Error> OutputFile::failWithErrno() const {
  return fail("cannot write {}: {}", path.string(), std::strerror(errno));
}

fs::path OutputFile::temporaryName() const {
  return fmt::format("{}.{}.part", path.string(), getpid());
}

Result<OutputFile> OutputFile::create(const fs::path &path) {
  INGOT_TRY(checkOutput(path));
  OutputFile file;
  file.path = path;
  std::error_code ignored;
  if (path == "-") {
    file.stream.reset(stdout);
  } else if (fs::exists(path, ignored) && !fs::is_regular_file(path, ignored)) {
    file.stream.reset(std::fopen(path.c_str(), "wbe"));
  } else if (std::optional<int> descriptor = descriptorNamedBy(path)) {
    // A new file in its place would lose what else is written there, before and after.
    file.stream.reset(fdopen(fcntl(*descriptor, F_DUPFD_CLOEXEC, 0), "wb"));
  } else {
    // Write through a link instead of replacing it.
    if (fs::is_symlink(path, ignored) && fs::exists(path, ignored))
      file.path = fs::canonical(path, ignored);
    fs::path folder = fs::absolute(file.path, ignored).parent_path();
    int unnamed = open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    file.isUnnamed = unnamed >= 0;
    if (file.isUnnamed)
      file.stream.reset(fdopen(unnamed, "wb"));
    else
      file.stream = {std::fopen(file.temporaryName().c_str(), "wbe"),
                     Discard{file.temporaryName()}};
  }
  if (!file.stream)
    return file.failWithErrno();
  noteOutput(file.stream.get(), path);
  return file;
}

Status OutputFile::write(std::span<const std::byte> bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), stream.get()) != bytes.size())
    return failWithErrno();
  written += bytes.size();
  return {};
}

Status OutputFile::sync() {
  if (std::fflush(stream.get()) != 0 || (fdatasync(fileno(stream.get())) != 0 && errno != EINVAL))
    return failWithErrno();
  return {};
}

Status OutputFile::overwrite(uint64_t offset, std::span<const std::byte> bytes) {
  if (std::fflush(stream.get()) != 0)
    return failWithErrno();
  int descriptor = fileno(stream.get());
  if ((fcntl(descriptor, F_GETFL) & O_APPEND) ||
      std::cmp_greater(lseek(descriptor, 0, SEEK_CUR), written))
    return fail("cannot write {}: this output needs a file to itself", path.string());
  if (pwrite(descriptor, bytes.data(), bytes.size(), offset) != std::ssize(bytes))
    return failWithErrno();
  return {};
}

/// A link cannot replace a file, so an existing one is replaced by a rename.
Status OutputFile::name() {
  auto linkTo = [source =
                     fmt::format("/proc/self/fd/{}", fileno(stream.get()))](const fs::path &name) {
    return linkat(AT_FDCWD, source.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
  };
  if (linkTo(path))
    return {};
  if (errno != EEXIST)
    return failWithErrno();
  unlink(temporaryName().c_str());
  if (!linkTo(temporaryName()))
    return failWithErrno();
  stream.get_deleter().temporary = temporaryName();
  return {};
}

Status OutputFile::commit() {
  if (std::fflush(stream.get()) != 0)
    return failWithErrno();
  if (isUnnamed)
    INGOT_TRY(name());
  fs::path &temporary = stream.get_deleter().temporary;
  if (!temporary.empty() && std::rename(temporary.c_str(), path.c_str()) != 0)
    return failWithErrno();
  temporary.clear();
  stream.reset();
  return {};
}

Status writeFile(const fs::path &path, std::string_view contents) {
  INGOT_ASSIGN(OutputFile file, OutputFile::create(path));
  INGOT_TRY(file.write(contents));
  return file.commit();
}

} // namespace ingot
