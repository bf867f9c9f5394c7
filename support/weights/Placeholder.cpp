#include "support/weights/Placeholder.h"

#include <algorithm>
#include <cctype>

namespace ingot {

Result<MappedFile> openDownloaded(const std::filesystem::path &path) {
  INGOT_ASSIGN(MappedFile file, MappedFile::open(path));
  if (file.bytes().empty())
    return fail("{} is an empty file; download it again", path.string());

  std::string start(file.text().substr(0, 256));
  start.erase(0, start.find_first_not_of(" \t\r\n\xEF\xBB\xBF"));
  std::ranges::transform(start, start.begin(),
                         [](unsigned char letter) { return std::tolower(letter); });
  if (start.starts_with("version https://git-lfs"))
    return fail("{} is a Git LFS pointer, not the file itself; run `git lfs pull` in its folder",
                path.string());
  if (start.starts_with("<!doctype html") || start.starts_with("<html"))
    return fail("{} is an HTML page, not a model's file; download it again from its direct link",
                path.string());
  return file;
}

} // namespace ingot
