// Fuzzes artifacts. The input is a preamble and a header; the blobs between them are all zeros.
#include "artifact/Format.h"
#include "artifact/Reader.h"
#include "runtime/memory/MemoryPlan.h"
#include "tests/fuzz/Folder.h"
#include "tests/fuzz/Target.h"
#include "tests/fuzz/Uses.h"
#include "text/ChatTemplate.h"

#include <xxhash.h>

#include <algorithm>
#include <cstring>

namespace ingot::fuzz {

const bool takesText = false;

/// Repairs the header's size and the checksums, which would otherwise stop every mutation.
static std::string toArtifact(std::string_view input) {
  constexpr uint64_t maxDataEnd = 1 << 20;
  artifact::Preamble preamble;
  if (input.size() < sizeof preamble)
    return std::string(input);
  std::memcpy(&preamble, input.data(), sizeof preamble);
  std::string_view header = input.substr(sizeof preamble);
  preamble.headerBytes = header.size();
  preamble.headerChecksum = XXH3_64bits(header.data(), header.size());
  preamble.checksum = XXH3_64bits(&preamble, offsetof(artifact::Preamble, checksum));

  std::string file(reinterpret_cast<const char *>(&preamble), sizeof preamble);
  file.resize(std::clamp<uint64_t>(preamble.headerOffset, sizeof preamble, maxDataEnd));
  return file.append(header);
}

static Status planDecoder(const schema::HeaderT &header) {
  INGOT_ASSIGN(DecoderProgram program, DecoderProgram::find(header, 0));
  Capacity capacity{.tokens = 8, .sequences = 2, .outputs = 2};
  capacity.poolPages.assign(header.decoder->cache_groups.size(), 4);
  INGOT_TRY(planMemory(program, capacity));
  return {};
}

static Status useVocabulary(const schema::Vocabulary &vocabulary) {
  INGOT_ASSIGN(Tokenizer tokenizer, Tokenizer::create(vocabulary));
  INGOT_TRY(useTokenizer(tokenizer));
  INGOT_ASSIGN(ChatTemplate chat, ChatTemplate::create(vocabulary));
  ChatMessage message = {"user", "Hello"};
  INGOT_TRY(chat.encode(tokenizer, {&message, 1}));
  return {};
}

Status tryInput(std::string_view input) {
  INGOT_ASSIGN(auto reader, artifact::Reader::open(setFile("model.ingot", toArtifact(input))));
  if (reader.header().decoder)
    INGOT_TRY(planDecoder(reader.header()));
  if (reader.vocabulary())
    INGOT_TRY(useVocabulary(*reader.vocabulary()));
  return reader.checkData();
}

} // namespace ingot::fuzz
