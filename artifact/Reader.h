// Opens an artifact and hands out its header and its blobs, checked.
#pragma once

#include "artifact/Artifact_generated.h"
#include "support/MappedFile.h"

namespace ingot::artifact {

/// `open` checks only the header, so that a model which cannot run is refused without reading its
/// weights. `open` and `checkData` together cover every byte of the file.
class Reader {
public:
  static Result<Reader> open(const std::filesystem::path &path);

  /// In today's form whatever the file's version, validated, and at a fixed address for as long as
  /// the reader lives.
  const schema::HeaderT &header() const { return *unpacked; }
  /// As the file stores it; null if the model has no tokenizer.
  const schema::Vocabulary *vocabulary() const {
    // One without tokens is there only for its lists of suppressed ids.
    bool hasTokens = unpacked->vocabulary && !unpacked->vocabulary->tokens.empty();
    return hasTokens ? schema::GetHeader(file.bytes().data() + dataEnd)->vocabulary() : nullptr;
  }
  const std::filesystem::path &path() const { return filePath; }
  /// Only to be shown.
  uint32_t version() const { return fileVersion; }

  /// The bytes of one of the header's blobs, once they match its checksum.
  Result<std::span<const std::byte>> read(const schema::Blob &blob);
  /// Checks the blobs that were not read yet, and the gaps between blobs.
  Status checkData();

  uint64_t weightBytes() const;
  bool hasSyntheticWeights() const;

private:
  std::filesystem::path filePath;
  MappedFile file;
  uint32_t fileVersion = 0;
  uint64_t dataEnd = 0;
  std::unique_ptr<schema::HeaderT> unpacked;
  std::vector<bool> checked;
};

} // namespace ingot::artifact
