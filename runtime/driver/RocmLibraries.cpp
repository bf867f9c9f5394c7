// The pip layout is that of build_tools/packaging/python in ROCm/TheRock.
#include "runtime/driver/RocmLibraries.h"

#include "support/Places.h"

#include <algorithm>
#include <cstring>
#include <glob.h>

namespace fs = std::filesystem;

namespace ingot::driver {
namespace {

using Folders = std::vector<fs::path>;

/// Adds the folders below `root` that match `pattern`, highest version first.
void addMatches(Folders &folders, const fs::path &root, std::string_view pattern) {
  std::string whole;
  for (char letter : root.native())
    whole += std::strchr("*?[\\", letter) ? std::string{'\\', letter} : std::string{letter};
  whole += fmt::format("/{}", pattern);
  glob_t matches = {};
  if (glob(whole.c_str(), GLOB_ONLYDIR, nullptr, &matches) == 0) {
    auto first =
        folders.insert(folders.end(), matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
    std::sort(first, folders.end(), [](const fs::path &left, const fs::path &right) {
      return strverscmp(left.c_str(), right.c_str()) > 0;
    });
  }
  globfree(&matches);
}

Folders namedFolders() {
  if (auto root = environmentValue("ROCM_PATH"))
    return {fs::path(*root) / "lib"};
  return {};
}

/// An empty folder stands for the dynamic linker's, which know nothing of the others. `package` is
/// the pattern of a folder among Python's packages.
Folders usualFolders(std::string_view package) {
  Folders folders = {""};
  for (const char *pattern :
       {"rocm/lib", "rocm/lib64", "rocm/core/lib", "rocm/core-*/lib", "rocm-*/lib"})
    addMatches(folders, "/opt", pattern);

  std::string inPrefix = fmt::format("lib/python3*/*-packages/{}/lib", package);
  for (const char *variable : {"VIRTUAL_ENV", "CONDA_PREFIX"})
    if (auto prefix = environmentValue(variable))
      addMatches(folders, *prefix, inPrefix);
  if (auto home = environmentValue("HOME"))
    addMatches(folders, fs::path(*home) / ".local", inPrefix);
  addMatches(folders, "/usr/local", inPrefix);
  return folders;
}

} // namespace

std::vector<std::string> rocmLibraryCandidates(std::string_view stem, const char *variable) {
  // Another library in place of the one that was asked for would hide the mistake.
  if (auto named = environmentValue(variable))
    return {*named};

  std::vector<std::string> candidates;
  for (const Folders &folders : {namedFolders(), usualFolders("_rocm_sdk_core*")}) {
    // ROCm 7.14 and 10.0 still have HIP 7.
    for (const fs::path &folder : folders)
      for (int major : {7, 6, 8})
        candidates.push_back(folder / fmt::format("{}.so.{}", stem, major));
    // This name may be HIP 5, as on Debian 12. Merely to try it loads a libhsa-runtime64.so.1 that
    // may not unload, and a newer HIP would then be given that one.
    for (const fs::path &folder : folders)
      candidates.push_back(folder / fmt::format("{}.so", stem));
  }
  return candidates;
}

std::vector<std::string> rcclCandidates(const fs::path &hipLibrary) {
  // Another ROCm's library would bring a second HIP, which knows none of our streams.
  constexpr std::string_view package = "_rocm_sdk_libraries*";
  Folders own = {hipLibrary.parent_path()};
  addMatches(own, own.front().parent_path().parent_path(), fmt::format("{}/lib", package));

  std::vector<std::string> candidates;
  for (const Folders &folders : {own, namedFolders(), usualFolders(package)})
    for (const fs::path &folder : folders)
      candidates.push_back(folder / "librccl.so.1");
  return candidates;
}

} // namespace ingot::driver
