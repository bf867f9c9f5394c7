// `ingot run`: one prompt, or an interactive chat.
#include "artifact/Batch.h"
#include "runtime/cli/Console.h"
#include "runtime/cli/Generator.h"
#include "runtime/cli/Model.h"
#include "runtime/image/ImagePrompt.h"
#include "runtime/image/LoadImage.h"
#include "runtime/text/ChatTemplate.h"
#include "runtime/text/StreamDecoder.h"
#include "support/FileUses.h"
#include "support/MappedFile.h"
#include "support/MappingGuard.h"
#include "support/Npy.h"

namespace ingot::cli {

namespace {

/// With no -n, pools shrink to what fits, but always leave room for a reply this long.
constexpr int64_t leastReplyTokens = 64;

/// What turns text into tokens and back. A run with --tokens needs none of it.
struct Text {
  Tokenizer tokenizer;
  std::optional<ChatTemplate> chatTemplate;
  std::vector<ChatMessage> messages;
  /// Null if the model takes only text.
  const schema::ImageEncoderT *imageEncoder = nullptr;
  /// They all belong to the first input.
  size_t imageCount = 0;
  bool isFirstInput = true;

  Result<std::vector<uint32_t>> encode(std::string input) {
    if (std::exchange(isFirstInput, false) && imageCount > 0 &&
        countMarkers(input, *imageEncoder) == 0)
      for (size_t index = 0; index < imageCount; ++index)
        input.insert(0, imageEncoder->marker);
    if (!chatTemplate)
      return encodeWithImages(input, {});
    messages.push_back({"user", std::move(input)});
    if (!imageEncoder)
      return chatTemplate->encode(tokenizer, messages);
    INGOT_ASSIGN(std::string prompt, chatTemplate->render(messages));
    // The reply continues this text, so it gets no EOS even from a tokenizer that adds one.
    INGOT_ASSIGN(auto tokens, encodeWithImages(prompt, {.addBos = false}));
    tokenizer.ensureBos(tokens);
    return tokens;
  }

  Result<std::vector<uint32_t>> encodeWithImages(std::string_view text,
                                                 EncodeOptions options) const {
    if (imageEncoder && countMarkers(text, *imageEncoder) != imageCount)
      return fail("the prompt has {} {}, which marks an image, but --image names {} file(s)",
                  countMarkers(text, *imageEncoder), imageEncoder->marker, imageCount);
    if (imageCount == 0)
      return tokenizer.encode(text, options);
    INGOT_ASSIGN(auto tokens, tokenizer.encode(surroundMarkers(text, *imageEncoder), options));
    return addPlaceholders(tokens, tokenizer, *imageEncoder);
  }
};

Result<std::vector<Image>> loadImages(const artifact::Reader &artifact, const RunOptions &options) {
  const auto &encoder = artifact.header().image_encoder;
  std::vector<Image> images;
  for (const std::string &path : options.imageFiles) {
    if (!encoder)
      return fail(
          "--image: {} takes only text: it was compiled without an image encoder (--mmproj)",
          options.artifact);
    INGOT_ASSIGN(MappedFile file, MappedFile::open(path));
    Result<Image> image = loadImage(file.text(), *encoder);
    INGOT_TRY(checkMapping(file.bytes()));
    if (!image)
      return fail("{}: {}", path, image.error().message);
    images.push_back(std::move(*image));
  }
  return images;
}

Result<Text> loadText(const artifact::Reader &artifact, const RunOptions &options, bool isChat) {
  const schema::Vocabulary *vocabulary = artifact.vocabulary();
  if (!vocabulary)
    return fail("{} has no tokenizer; give the prompt with --tokens", options.artifact);
  INGOT_ASSIGN(Tokenizer tokenizer, Tokenizer::create(*vocabulary));
  Text text{.tokenizer = tokenizer,
            .imageEncoder = artifact.header().image_encoder.get(),
            .imageCount = options.imageFiles.size()};
  if (isChat) {
    Result<ChatTemplate> chatTemplate = ChatTemplate::create(*vocabulary);
    if (!chatTemplate)
      return fail("cannot chat with {}: {}; -p without --chat continues a plain text",
                  options.artifact, chatTemplate.error().message);
    text.chatTemplate = *chatTemplate;
    if (options.systemPrompt)
      text.messages.push_back({"system", *options.systemPrompt});
  }
  return text;
}

/// Gives the images the places of the prompt's placeholders. They must outlive the planner.
Result<StepPlanner> planPrompt(const artifact::Reader &artifact, std::span<uint32_t> prompt,
                               std::span<const Image> images, const RunOptions &options) {
  const schema::DecoderT &decoder = *artifact.header().decoder;
  std::vector<Span> spans;
  if (const auto &encoder = artifact.header().image_encoder) {
    INGOT_ASSIGN(spans, bindImages(prompt, images, *encoder));
  }
  spans.insert(spans.end(), options.spans.begin(), options.spans.end());
  INGOT_ASSIGN(auto planner, StepPlanner::create(decoder, std::ssize(prompt), std::move(spans)));
  INGOT_TRY(checkTokens(decoder, prompt));
  if (options.newTokens != 0)
    INGOT_TRY(planner.checkGeneration());
  return planner;
}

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
                                   const StepPlanner &planner, int64_t promptLength) {
  INGOT_ASSIGN(auto steps, planner.steps(0, options.stepTokens));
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

/// Loads the model and calls `body` with a generator on it.
Status withGenerator(artifact::Reader &artifact, const RunOptions &options,
                     const Capacity &capacity, const std::function<Status(Generator &)> &body) {
  INGOT_ASSIGN(Placement placement, chooseDevices(artifact, options));
  std::optional<StatsFile> stats;
  if (options.statsFile) {
    INGOT_ASSIGN(stats, StatsFile::create(*options.statsFile, placement));
  }
  INGOT_ASSIGN(Engine engine, Engine::load(artifact, placement, capacity));
  const std::vector<int64_t> &poolPages = engine.poolPages();
  for (size_t group = 0; group < poolPages.size(); ++group) {
    if (poolPages[group] < capacity.poolPages[group]) {
      note(fmt::format("memory is short: the KV cache holds only {} tokens",
                       poolPages[group] *
                           artifact.header().decoder->cache_groups[group]->page_tokens));
      break;
    }
  }

  std::span<const uint32_t> endTokens;
  if (const auto &vocabulary = artifact.header().vocabulary)
    endTokens = vocabulary->end_of_generation;
  Generator generator(engine, options, endTokens, stats ? &*stats : nullptr);
  INGOT_TRY(body(generator));
  return stats ? stats->commit() : Status();
}

Status printIds(Generator &generator) {
  std::string_view separator;
  INGOT_TRY(generator.generate([&](uint32_t token, bool) {
    return print(fmt::format("{}{}", std::exchange(separator, ","), token));
  }));
  return print("\n");
}

Status printReply(Generator &generator, Text &text) {
  StreamDecoder decoder(text.tokenizer, {.startsText = text.chatTemplate.has_value()});
  std::string reply;
  auto show = [&](const std::string &piece) {
    reply += piece;
    return print(piece);
  };
  INGOT_TRY(generator.generate(
      [&](uint32_t token, bool isEnd) { return isEnd ? Status() : show(decoder.push(token)); }));
  INGOT_TRY(show(decoder.finish()));
  text.messages.push_back({"assistant", std::move(reply)});
  return print("\n");
}

Status runChat(artifact::Reader &artifact, const RunOptions &options,
               std::span<const Image> images) {
  INGOT_ASSIGN(Text text, loadText(artifact, options, /*isChat=*/true));
  INGOT_ASSIGN(Capacity capacity, capacityForChat(artifact, options));
  return withGenerator(artifact, options, capacity, [&](Generator &generator) -> Status {
    note("each line is a message; Ctrl-D ends the chat");
    while (true) {
      INGOT_ASSIGN(std::string line, readLine("> "));
      if (line.empty())
        return {};
      INGOT_ASSIGN(auto prompt, text.encode(line));
      INGOT_ASSIGN(StepPlanner planner, planPrompt(artifact, prompt, images, options));
      INGOT_TRY(generator.read(prompt, planner, nullptr));
      INGOT_TRY(printReply(generator, text));
    }
  });
}

Status runPrompt(artifact::Reader &artifact, const RunOptions &options,
                 std::span<const Image> images) {
  std::optional<Text> text;
  std::vector<uint32_t> prompt;
  if (options.tokens) {
    prompt = *options.tokens;
  } else {
    INGOT_ASSIGN(text, loadText(artifact, options, options.chat || options.systemPrompt));
    INGOT_ASSIGN(std::string input,
                 options.prompt ? *options.prompt : readPrompt(*options.promptFile));
    INGOT_ASSIGN(prompt, text->encode(input));
  }
  const schema::DecoderT &decoder = *artifact.header().decoder;
  INGOT_ASSIGN(StepPlanner planner, planPrompt(artifact, prompt, images, options));
  INGOT_ASSIGN(Capacity capacity, capacityForPrompt(decoder, options, planner, std::ssize(prompt)));

  std::optional<OutputFile> logits;
  if (options.logitsFile) {
    INGOT_ASSIGN(logits, OutputFile::create(*options.logitsFile));
    INGOT_TRY(logits->write(npyHeader(std::ssize(prompt), decoder.logit_count)));
  }
  INGOT_TRY(withGenerator(artifact, options, capacity, [&](Generator &generator) -> Status {
    INGOT_TRY(generator.read(prompt, planner, logits ? &*logits : nullptr));
    if (options.newTokens == 0)
      return {};
    return text ? printReply(generator, *text) : printIds(generator);
  }));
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
