#include "tests/fuzz/Uses.h"

#include "tests/fuzz/Target.h"
#include "text/StreamDecoder.h"
#include "text/Utf8.h"

namespace ingot::fuzz {

void useWeights(const Weights &weights) {
  for (const auto &[name, tensor] : weights) {
    if (tensor.rows() == 0)
      continue;
    tensor.decodeRow(0);
    tensor.decodeRow(tensor.rows() - 1);
  }
}

static bool isUtf8(std::string_view text) {
  return text.empty() || (utf8::firstRun(text).valid && utf8::firstRun(text).text == text);
}

Status useTokenizer(const Tokenizer &tokenizer, std::string_view text) {
  INGOT_TRY(tokenizer.encode(tokenizer.quoteControls(text), {.addBos = false}));
  INGOT_TRY(tokenizer.encode(text, {.parseSpecial = false}));
  INGOT_ASSIGN(std::vector<uint32_t> tokens, tokenizer.encode(text));
  for (uint32_t token : tokens)
    require(token < tokenizer.size(), "an encoded token is in the vocabulary");

  tokens.push_back(tokenizer.size() - 1);
  tokens.push_back(tokenizer.size());
  require(isUtf8(tokenizer.decode(tokens)), "decoded text is UTF-8");
  StreamDecoder decoder(tokenizer, {.startsText = true});
  for (uint32_t token : tokens)
    require(isUtf8(decoder.push(token)), "streamed text is UTF-8");
  require(isUtf8(decoder.finish()), "streamed text is UTF-8");
  return {};
}

} // namespace ingot::fuzz
