#include "runtime/cli/Prompter.h"

#include "runtime/decoder/StepLayout.h"
#include "runtime/image/LoadImage.h"
#include "support/MappedFile.h"
#include "support/MappingGuard.h"

namespace ingot::cli {

Result<Prompter> Prompter::create(const artifact::Reader &artifact, const RunOptions &options,
                                  bool isChat) {
  const schema::Vocabulary *vocabulary = artifact.vocabulary();
  if (!vocabulary)
    return fail("{} has no tokenizer; give the prompt with --tokens", options.artifact);
  INGOT_ASSIGN(Tokenizer tokenizer, Tokenizer::create(*vocabulary));
  Prompter prompter{.tokenizer = tokenizer,
                    .systemMessage = options.systemPrompt,
                    .imageEncoder = artifact.header().image_encoder.get()};
  if (isChat) {
    Result<ChatTemplate> chatTemplate = ChatTemplate::create(*vocabulary);
    if (!chatTemplate)
      return fail("cannot chat with {}: {}; -p without --chat continues a plain text",
                  options.artifact, chatTemplate.error().message);
    prompter.chatTemplate = *chatTemplate;
  }
  return prompter;
}

std::string Prompter::withMarkers(std::string text, size_t imageCount) const {
  if (imageCount > 0 && countMarkers(text, *imageEncoder) == 0)
    for (size_t index = 0; index < imageCount; ++index)
      text.insert(0, imageEncoder->marker);
  return text;
}

static Result<std::vector<uint32_t>> encodeWithImages(const Prompter &prompter,
                                                      std::string_view text, size_t imageCount,
                                                      EncodeOptions options) {
  const schema::ImageEncoderT *encoder = prompter.imageEncoder;
  if (encoder && countMarkers(text, *encoder) != imageCount)
    return fail("the prompt has {} {}, which marks an image, but --image names {} file(s)",
                countMarkers(text, *encoder), encoder->marker, imageCount);
  if (!encoder || imageCount == 0)
    return prompter.tokenizer.encode(text, options);
  INGOT_ASSIGN(auto tokens, prompter.tokenizer.encode(surroundMarkers(text, *encoder), options));
  return addPlaceholders(tokens, prompter.tokenizer, *encoder);
}

Result<std::vector<uint32_t>> Prompter::encode(std::span<const ChatMessage> turns,
                                               size_t imageCount) const {
  if (!chatTemplate)
    return encodeWithImages(*this, turns.front().content, imageCount, {});
  std::vector<ChatMessage> messages;
  if (systemMessage)
    messages.push_back({"system", *systemMessage});
  messages.insert(messages.end(), turns.begin(), turns.end());
  if (!imageEncoder)
    return chatTemplate->encode(tokenizer, messages);
  INGOT_ASSIGN(std::string prompt, chatTemplate->render(messages));
  // The reply continues this text, so it gets no EOS even from a tokenizer that adds one.
  INGOT_ASSIGN(auto tokens, encodeWithImages(*this, prompt, imageCount, {.addBos = false}));
  tokenizer.ensureBos(tokens);
  return tokens;
}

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

Result<PromptCutter> planPrompt(const artifact::Reader &artifact, std::span<uint32_t> prompt,
                                std::span<const Image> images, const RunOptions &options) {
  const schema::DecoderT &decoder = *artifact.header().decoder;
  std::vector<Span> spans;
  if (const auto &encoder = artifact.header().image_encoder) {
    INGOT_ASSIGN(spans, bindImages(prompt, images, *encoder));
  }
  spans.insert(spans.end(), options.spans.begin(), options.spans.end());
  INGOT_ASSIGN(auto cutter, PromptCutter::create(decoder, std::ssize(prompt), std::move(spans)));
  INGOT_TRY(checkTokens(decoder, prompt));
  if (options.newTokens != 0)
    INGOT_TRY(cutter.checkGeneration());
  return cutter;
}

} // namespace ingot::cli
