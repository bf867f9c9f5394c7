// `ingot run`: loads a model with the memory that one prompt, or a chat, needs.
#include "artifact/Batch.h"
#include "runtime/cli/Console.h"
#include "runtime/cli/Model.h"
#include "runtime/cli/TerminalChat.h"
#include "support/FileUses.h"
#include "support/Npy.h"

namespace ingot::cli {

namespace {

/// With no -n, pools shrink to what fits, but always leave room for a reply this long.
constexpr int64_t leastReplyTokens = 64;

/// Sizes the pools for a sequence that must reach `least` tokens, and may reach `most`.
Status sizePools(Capacity &capacity, const schema::DecoderT &decoder, const RunOptions &options,
                 int64_t least, int64_t most) {
  if (!options.poolTokens) {
    int64_t reserve = options.newTokens < 0 ? leastReplyTokens : 0;
    capacity.poolPages = pagesNeeded(decoder, most, capacity.tokens);
    capacity.leastPoolPages =
        pagesNeeded(decoder, std::min(least + reserve, most), capacity.tokens);
    return {};
  }
  std::vector<int64_t> needed = pagesNeeded(decoder, least, capacity.tokens);
  for (size_t group = 0; group < needed.size(); ++group) {
    int64_t pageTokens = decoder.cache_groups[group]->page_tokens;
    capacity.poolPages.push_back(batch::pagesPerSequence(*options.poolTokens, pageTokens));
    if (capacity.poolPages.back() < needed[group])
      return fail("--kv-tokens {} is too small: this run needs {}", *options.poolTokens,
                  needed[group] * pageTokens);
  }
  return {};
}

Result<Capacity> capacityForPrompt(const schema::DecoderT &decoder, const RunOptions &options,
                                   const PromptCutter &cutter, int64_t promptLength) {
  INGOT_ASSIGN(auto steps, cutter.steps(0, options.stepTokens));
  Capacity capacity{.tokens = std::ranges::max(steps)};
  capacity.outputs = options.logitsFile ? capacity.tokens : 1;
  // The last token that is generated is never cached.
  int64_t context = decoder.context_length;
  int64_t least = std::min(promptLength + std::max<int64_t>(options.newTokens - 1, 0), context);
  INGOT_TRY(sizePools(capacity, decoder, options, least, options.newTokens < 0 ? context : least));
  return capacity;
}

Result<Capacity> capacityForChat(const artifact::Reader &artifact, const RunOptions &options) {
  const schema::DecoderT &decoder = *artifact.header().decoder;
  Capacity capacity{.tokens = options.stepTokens};
  if (!options.imageFiles.empty())
    capacity.tokens = std::max<int64_t>(capacity.tokens, artifact.header().image_encoder->tokens);
  // The first step grows to cover a prefix that cannot be cut.
  for (const auto &rule : decoder.cut_rules)
    capacity.tokens = std::max<int64_t>(capacity.tokens, rule->at_least.value_or(0));
  capacity.tokens = std::min({capacity.tokens, maxStepTokens, int64_t{decoder.context_length}});
  INGOT_TRY(sizePools(capacity, decoder, options, 1, decoder.context_length));
  return capacity;
}

Status runChat(artifact::Reader &artifact, const RunOptions &options,
               std::span<const Image> images) {
  INGOT_ASSIGN(Prompter prompter, Prompter::create(artifact, options, /*isChat=*/true));
  INGOT_ASSIGN(Capacity capacity, capacityForChat(artifact, options));
  ReplyPrinter printer(artifact, options, /*logitsFile=*/nullptr);
  INGOT_TRY(printer.load(capacity));
  INGOT_TRY(chat(artifact, options, prompter, images, printer));
  return printer.commitStats();
}

Status runPrompt(artifact::Reader &artifact, const RunOptions &options,
                 std::span<const Image> images) {
  std::optional<Prompter> prompter;
  std::vector<uint32_t> prompt;
  if (options.tokens) {
    prompt = *options.tokens;
  } else {
    INGOT_ASSIGN(prompter,
                 Prompter::create(artifact, options, options.chat || options.systemPrompt));
    INGOT_ASSIGN(std::string input,
                 options.prompt ? *options.prompt : readPrompt(*options.promptFile));
    ChatMessage message{"user", prompter->withMarkers(std::move(input), images.size())};
    INGOT_ASSIGN(prompt, prompter->encode({&message, 1}, images.size()));
  }
  const schema::DecoderT &decoder = *artifact.header().decoder;
  INGOT_ASSIGN(PromptCutter cutter, planPrompt(artifact, prompt, images, options));
  INGOT_ASSIGN(Capacity capacity, capacityForPrompt(decoder, options, cutter, std::ssize(prompt)));

  std::optional<OutputFile> logits;
  if (options.logitsFile) {
    INGOT_ASSIGN(logits, OutputFile::create(*options.logitsFile));
    INGOT_TRY(logits->write(npyHeader(std::ssize(prompt), decoder.logit_count)));
  }
  ReplyPrinter printer(artifact, options, logits ? &*logits : nullptr);
  INGOT_TRY(printer.load(capacity));
  INGOT_ASSIGN(PrintedReply reply,
               printer.answer(std::move(prompt), cutter.spans(),
                              prompter ? &prompter->tokenizer : nullptr,
                              /*startsText=*/prompter && prompter->chatTemplate));
  if (options.newTokens != 0)
    INGOT_TRY(print("\n"));
  note(reply.speed);
  INGOT_TRY(printer.commitStats());
  return logits ? logits->commit() : Status();
}

} // namespace

Status run(const RunOptions &options) {
  INGOT_ASSIGN(auto artifact, openDecoder(options.artifact, SyntheticWeights::Refuse));
  INGOT_ASSIGN(std::vector<Image> images, loadImages(artifact, options));
  bool hasPrompt = options.prompt || options.promptFile || options.tokens;
  if (!hasPrompt || options.promptFile)
    noteInput(options.promptFile.value_or("-") == "-" ? "/dev/stdin" : *options.promptFile);
  return hasPrompt ? runPrompt(artifact, options, images) : runChat(artifact, options, images);
}

} // namespace ingot::cli
