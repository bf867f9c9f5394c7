#include "support/OutputFile.h"

#include <cerrno>
#include <cstring>
#include <unistd.h>

namespace fs = std::filesystem;

namespace ingot {

void OutputFile::Discard::operator()(std::FILE *file) const {
  if (file != stdout)
    std::fclose(file);
  if (!temporary.empty())
    unlink(temporary.c_str());
}

tl::unexpected<Error> OutputFile::failWithErrno() const {
  return fail("cannot write {}: {}", path.string(), std::strerror(errno));
}

Result<OutputFile> OutputFile::create(const fs::path &path) {
  OutputFile file;
  file.path = path;
  std::error_code ignored;
  if (path == "-") {
    file.stream.reset(stdout);
  } else if (fs::exists(path, ignored) && !fs::is_regular_file(path, ignored)) {
    file.stream.reset(std::fopen(path.c_str(), "wbe"));
  } else {
    // Write through a link instead of replacing it.
    if (fs::is_symlink(path, ignored) && fs::exists(path, ignored))
      file.path = fs::canonical(path, ignored);
    fs::path temporary = fmt::format("{}.{}.part", file.path.string(), getpid());
    file.stream = {std::fopen(temporary.c_str(), "wbe"), Discard{temporary}};
  }
  if (!file.stream)
    return file.failWithErrno();
  return file;
}

Status OutputFile::write(std::span<const std::byte> bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), stream.get()) != bytes.size())
    return failWithErrno();
  written += bytes.size();
  return {};
}

Status OutputFile::overwrite(uint64_t offset, std::span<const std::byte> bytes) {
  if (std::fflush(stream.get()) != 0 ||
      pwrite(fileno(stream.get()), bytes.data(), bytes.size(), offset) != std::ssize(bytes))
    return failWithErrno();
  return {};
}

Status OutputFile::commit() {
  if (std::fflush(stream.get()) != 0)
    return failWithErrno();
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
