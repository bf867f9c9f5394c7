#include "compiler/driver/ModelCache.h"

#include "artifact/Format.h"
#include "artifact/Reader.h"
#include "support/FileState.h"
#include "support/OutputFile.h"
#include "support/Places.h"

#include <xxhash.h>

namespace fs = std::filesystem;

namespace ingot {

static std::string digest(std::string_view text) {
  return fmt::format("{:016x}", XXH3_64bits(text.data(), text.size()));
}

Result<fs::path> cachedArtifactPath(std::span<const fs::path> inputs, std::string_view request) {
  INGOT_ASSIGN(fs::path cache, cacheFolder());
  std::string state = stampOf(ownFile());
  for (const fs::path &input : inputs)
    state += stampOf(input);
  fs::path folder = cache / "models" / digest(request);
  if (Status created = createFolder(folder); !created)
    return fail("{}; INGOT_CACHE names another folder", created.error().message);
  return folder / (digest(state) + ".ingot");
}

static fs::path stampFileOf(const fs::path &artifact) { return artifact.parent_path() += ".stamp"; }

/// The preamble's checksum covers the header's, and that covers every blob's.
static std::string contentsLine(const fs::path &artifact) {
  Result<MappedFile> file = MappedFile::open(artifact);
  return digest(file ? file->text().substr(0, sizeof(artifact::Preamble)) : "") + "\n";
}

bool isIntact(const fs::path &artifact) {
  Result<MappedFile> admitted = MappedFile::open(stampFileOf(artifact));
  std::string contents = contentsLine(artifact), stamp = contents + stampOf(artifact);
  Result<artifact::Reader> reader = artifact::Reader::open(artifact);
  if (!admitted || !reader || !admitted->text().starts_with(contents))
    return false;
  if (admitted->text() == stamp)
    return true;
  // A new mode, owner or link changes the stamp too, and checking is far quicker than compiling.
  if (!reader->checkData())
    return false;
  std::ignore = writeFile(stampFileOf(artifact), stamp);
  return true;
}

void admitArtifact(const fs::path &artifact) {
  std::error_code ignored;
  for (const fs::path &path : fs::directory_iterator(artifact.parent_path(), ignored))
    if (path != artifact && path.extension() == artifact.extension())
      fs::remove(path, ignored);
  // Without its stamp, the artifact is only compiled again.
  std::ignore = writeFile(stampFileOf(artifact), contentsLine(artifact) + stampOf(artifact));
}

} // namespace ingot
