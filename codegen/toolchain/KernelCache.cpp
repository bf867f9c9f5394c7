#include "codegen/toolchain/KernelCache.h"

#include "support/MappedFile.h"
#include "support/OutputFile.h"
#include "support/Places.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/BLAKE3.h>
#include <llvm/Support/CachePruning.h>

#include <mutex>

namespace fs = std::filesystem;

namespace ingot {
namespace {

constexpr uint64_t maxCacheBytes = uint64_t{1} << 30;
constexpr size_t digestLength = size_t{2} * LLVM_BLAKE3_OUT_LEN;

std::string digest(llvm::StringRef first, llvm::StringRef second) {
  llvm::BLAKE3 hash;
  hash.update(first);
  hash.update(second);
  return llvm::toHex(hash.final(), /*LowerCase=*/true);
}

/// An entry is a digest of its name and its code, and then the code.
std::optional<std::string> readEntry(const fs::path &path) {
  Result<MappedFile> file = MappedFile::open(path);
  llvm::StringRef entry = file ? file->text() : "";
  // The copy is what is checked, since the file may change meanwhile.
  std::string code = entry.substr(digestLength).str();
  if (entry.take_front(digestLength) != digest(path.filename().native(), code))
    return std::nullopt;
  return code;
}

void writeEntry(const fs::path &path, const std::string &code) {
  static std::mutex mutex;
  std::scoped_lock lock(mutex);
  if (!createFolder(path.parent_path()) ||
      !writeFile(path, digest(path.filename().native(), code) + code))
    return;
  llvm::CachePruningPolicy policy;
  policy.Expiration = std::chrono::seconds(0);
  policy.MaxSizeBytes = maxCacheBytes;
  llvm::pruneCache(path.parent_path().string(), policy);
}

} // namespace

Result<std::string> findOrBuildCode(Toolchain toolchain, const Target &target,
                                    std::string_view source) {
  Result<fs::path> cache = cacheFolder();
  Result<std::string> identity = identifyToolchain(toolchain, target);
  if (!cache || !identity)
    return buildCode(toolchain, target, source);
  // LLVM prunes only files with this prefix.
  fs::path path = *cache / "kernels" / ("llvmcache-" + digest(*identity, source));
  if (std::optional<std::string> code = readEntry(path))
    return *code;
  INGOT_ASSIGN(std::string code, buildCode(toolchain, target, source));
  writeEntry(path, code);
  return code;
}

} // namespace ingot
