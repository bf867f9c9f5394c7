// Fuzzes the bodies of requests for text. The parts of the input are a body and a reply to hold
// against its grammar.
#include "artifact/Vocabulary_generated.h"
#include "runtime/grammar/Matcher.h"
#include "runtime/server/Generation.h"
#include "tests/fuzz/Target.h"

#include <nlohmann/json.hpp>

namespace ingot::fuzz {

using namespace server;

const bool takesText = true;

/// Has a token for each byte, and one control token. `markup` decides the style of its tool calls.
static TextModel makeModel(const std::string &markup) {
  schema::VocabularyT vocabulary;
  vocabulary.algorithm = schema::TokenAlgorithm::CharacterBpe;
  for (int byte = 0; byte <= UINT8_MAX; ++byte)
    vocabulary.tokens.push_back(fmt::format("<0x{:02X}>", byte));
  vocabulary.types.assign(vocabulary.tokens.size(), schema::TokenType::Byte);
  vocabulary.end_of_generation.push_back(vocabulary.tokens.size());
  vocabulary.tokens.emplace_back("<|im_end|>");
  vocabulary.types.push_back(schema::TokenType::Control);

  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(schema::Vocabulary::Pack(builder, &vocabulary));
  return TextModel::create(*flatbuffers::GetRoot<schema::Vocabulary>(builder.GetBufferPointer()),
                           "{{ tools | tojson }}{{ messages }}{# tool_calls #}<|im_end|>" + markup)
      .value();
}

static void follow(const std::shared_ptr<const grammar::Grammar> &grammar, std::string_view reply) {
  grammar::Matcher matcher(grammar);
  for (char byte : reply)
    if (matcher.allows({&byte, 1}))
      matcher.advance({&byte, 1});
  bool canGoOn = matcher.isComplete();
  for (int next = 0; next <= UINT8_MAX && !canGoOn; ++next)
    canGoOn = matcher.allows(std::string(1, char(next)));
  require(canGoOn || matcher.isExhausted(), "a grammar leads into no dead end");
}

static ApiResult<Generation> read(std::string_view body, MemoryBudget &budget) {
  static const TextModel hermes = makeModel("{# <tool_call> <think> enable_thinking #}");
  static const TextModel llama = makeModel(R"({# ipython "parameters": reasoning_effort #})");
  IgnoredNames ignored;
  INGOT_ASSIGN(Fields request, Fields::parse(body, Charge(budget), ignored));
  if (request.has("prompt"))
    return readCompletion(request, hermes);
  return readChat(request, request.has("model") ? llama : hermes);
}

static Status tryWithin(MemoryBudget &budget, std::string_view input) {
  ApiResult<Generation> generation = read(takePart(input), budget);
  if (!generation) {
    require(parseJson(toText(generation.error())).has_value(), "an error is sent as valid JSON");
    return fail("{}", generation.error().message);
  }
  if (generation->grammar)
    follow(generation->grammar, input);
  return {};
}

Status tryInput(std::string_view input) {
  MemoryBudget budget(size_t{512} << 20);
  Status status = tryWithin(budget, input);
  require(budget.heldBytes() == 0, "a request gives back all its memory");
  return status;
}

} // namespace ingot::fuzz
