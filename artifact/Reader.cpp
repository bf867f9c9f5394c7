#include "artifact/Reader.h"

#include "artifact/Format.h"
#include "artifact/HeaderBounds.h"
#include "artifact/Lift.h"
#include "artifact/Validation.h"
#include "support/MappingGuard.h"
#include "support/Progress.h"

#include <xxhash.h>

#include <algorithm>
#include <cstring>

namespace ingot::artifact {

/// Several times what the deepest model takes for all targets.
static constexpr size_t maxHeaderBytes = size_t{512} << 20;

static uint64_t checksum(std::span<const std::byte> bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

/// What a file without the magic is instead.
static std::string_view describeOtherFile(std::string_view contents) {
  if (contents.empty())
    return "is empty, not an ingot artifact";
  if (contents.starts_with("GGUF"))
    return "is a GGUF model, not an ingot artifact; make one from it with `ingot compile`";
  if (contents.starts_with("version https://git-lfs"))
    return "is a Git LFS pointer, not an ingot artifact; fetch the file with `git lfs pull`";
  if (contents.size() > 8 && contents.substr(8).starts_with("{\""))
    return "is a safetensors file, not an ingot artifact; make one from its folder with "
           "`ingot compile`";
  if (contents.starts_with("<"))
    return "is an HTML or XML page, not an ingot artifact; its download may have failed";
  if (contents.starts_with("INGOT"))
    return "is damaged: its first bytes are cut short or changed";
  return "is not an ingot artifact, or is damaged: it does not start with \"INGOT\"";
}

static Result<Preamble> readPreamble(const MappedFile &file) {
  std::string_view contents = file.text();
  if (!contents.starts_with(std::string_view(magic.data(), magic.size())))
    return fail("{}", describeOtherFile(contents));
  Preamble preamble;
  if (contents.size() < sizeof(preamble))
    return fail("is damaged: it is truncated to {} bytes", contents.size());
  std::memcpy(&preamble, contents.data(), sizeof(preamble));
  bool intact = preamble.checksum == checksum(file.bytes().first(offsetof(Preamble, checksum)));
  if (preamble.version < 1 || preamble.version > formatVersion)
    return fail("{}has format version {}, and this ingot reads 1 to {}; compile it again",
                intact ? "" : "is damaged or ", preamble.version, formatVersion);
  if (!intact)
    return fail("is damaged: its preamble does not match its checksum");

  uint64_t size = 0;
  if (__builtin_add_overflow(preamble.headerOffset, preamble.headerBytes, &size) ||
      preamble.headerOffset < sizeof(preamble) || preamble.headerOffset % alignment != 0)
    return fail("is damaged: its header is misplaced");
  if (contents.size() != size)
    return fail("is damaged: it {} {} bytes, and should have {}",
                contents.size() < size ? "is truncated to" : "has", contents.size(), size);
  return preamble;
}

static Result<std::unique_ptr<schema::HeaderT>> readHeader(const MappedFile &file,
                                                           const Preamble &preamble) {
  auto bytes = file.bytes().subspan(preamble.headerOffset);
  if (bytes.size() > maxHeaderBytes)
    return fail("its header has {} bytes, and the limit is {}", bytes.size(), maxHeaderBytes);
  if (checksum(bytes) != preamble.headerChecksum)
    return fail("its header does not match its checksum");
  INGOT_TRY(checkHeaderBounds(bytes));
  // A deep model for many targets has more tables than the verifier's default allows.
  constexpr int maxDepth = 64;
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t *>(bytes.data()), bytes.size(),
                                 maxDepth, /*max_tables=*/bytes.size());
  if (!schema::VerifyHeaderBuffer(verifier))
    return fail("its header is malformed");
  auto header = schema::UnPackHeader(bytes.data());
  INGOT_TRY(lift(*header, preamble.version));
  INGOT_TRY(validate(*header, preamble.headerOffset));
  return header;
}

Result<Reader> Reader::open(const std::filesystem::path &path) {
  Reader reader;
  reader.filePath = path;
  INGOT_ASSIGN(reader.file, MappedFile::open(path));
  Result<Preamble> preamble = readPreamble(reader.file);
  if (!preamble) {
    INGOT_TRY(checkMapping(reader.file.bytes()));
    return fail("{} {}", path.string(), preamble.error().message);
  }
  auto header = readHeader(reader.file, *preamble);
  INGOT_TRY(checkMapping(reader.file.bytes()));
  if (!header)
    return fail("{} is damaged: {}", path.string(), header.error().message);
  reader.unpacked = std::move(*header);
  reader.fileVersion = preamble->version;
  reader.dataEnd = preamble->headerOffset;
  reader.checked.resize(reader.header().blobs.size());
  return reader;
}

static std::string describeBlob(const schema::HeaderT &header, const schema::Blob &blob) {
  for (const auto &weight : header.weights)
    if (weight->data->offset() == blob.offset())
      return fmt::format("weight '{}'", weight->name);
  for (const auto &target : header.targets)
    for (const auto &module : target->modules)
      if (module->code->offset() == blob.offset())
        return fmt::format("the {} code object '{}'", target->name, module->name);
  return fmt::format("the data at offset {}", blob.offset());
}

Result<std::span<const std::byte>> Reader::read(const schema::Blob &blob) {
  std::optional<size_t> index = findBlob(header(), blob);
  if (!index)
    return fail("{} has no blob at offset {}", filePath.string(), blob.offset());
  auto bytes = file.bytes().subspan(blob.offset(), blob.size());
  if (!checked[*index] && checksum(bytes) != blob.checksum()) {
    INGOT_TRY(checkMapping(file.bytes()));
    return fail("{} is damaged: {} does not match its checksum", filePath.string(),
                describeBlob(header(), blob));
  }
  checked[*index] = true;
  return bytes;
}

Status Reader::checkData() {
  uint64_t end = sizeof(Preamble);
  auto checkGapBefore = [&](uint64_t next) -> Status {
    size_t stray = file.text().substr(end, next - end).find_first_not_of('\0');
    if (stray != std::string_view::npos)
      return fail("{} is damaged: the padding at offset {} is not zero", filePath.string(),
                  end + stray);
    return {};
  };
  Progress progress("checking " + filePath.filename().string(), dataEnd);
  for (const schema::Blob &blob : header().blobs) {
    INGOT_TRY(checkGapBefore(blob.offset()));
    INGOT_TRY(read(blob));
    end = blob.offset() + blob.size();
    progress.advance(blob.size());
  }
  INGOT_TRY(checkGapBefore(dataEnd));
  // A blob may have been lost between its checksum and its use.
  return checkMapping(file.bytes());
}

uint64_t Reader::weightBytes() const {
  uint64_t bytes = 0;
  for (const auto &weight : header().weights)
    bytes += weight->data->size();
  return bytes;
}

bool Reader::hasSyntheticWeights() const {
  return std::ranges::any_of(header().weights,
                             [](const auto &weight) { return isSynthetic(*weight); });
}

} // namespace ingot::artifact
