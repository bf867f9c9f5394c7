// Lets the Python tests put many questions to one model's tokenizer and chat template.
// Usage: text_probe GGUF_OR_FOLDER, with a JSON array of questions on standard input.
#include "formats/gguf/GgufFile.h"
#include "formats/vocabulary/ImportVocabulary.h"
#include "text/ChatTemplate.h"
#include "text/StreamDecoder.h"

#include <nlohmann/json.hpp>

#include <cstdio>

using namespace ingot;
using nlohmann::json;

namespace {

Result<std::optional<schema::VocabularyT>> load(const std::filesystem::path &path) {
  if (std::filesystem::is_directory(path))
    return importVocabulary(path);
  INGOT_ASSIGN(GgufFile file, GgufFile::open(path));
  return importVocabulary(file);
}

/// Text comes as a string, or as an array of bytes where it is not UTF-8.
std::string bytesOf(const json &text) {
  if (text.is_string())
    return text;
  std::vector<char> bytes = text;
  return {bytes.begin(), bytes.end()};
}

json stream(const Tokenizer &tokenizer, const json &question) {
  StreamDecoder decoder(tokenizer, {.startsText = question.value("starts_text", false)});
  std::vector<std::string> pieces;
  for (uint32_t token : question["stream"])
    pieces.push_back(decoder.push(token));
  pieces.push_back(decoder.finish());
  return pieces;
}

Result<json> askTemplate(const schema::Vocabulary &vocabulary, const Tokenizer &tokenizer,
                         const json &question) {
  INGOT_ASSIGN(ChatTemplate chat,
               question.contains("template")
                   ? ChatTemplate::create(vocabulary, bytesOf(question["template"]))
                   : ChatTemplate::create(vocabulary));
  if (question.contains("render"))
    return chat.renderJson(bytesOf(question["render"]));
  std::vector<ChatMessage> messages;
  for (const json &message : question.at("chat"))
    messages.push_back({message.at("role"), bytesOf(message.at("content"))});
  return chat.encode(tokenizer, messages);
}

Result<json> ask(const schema::Vocabulary &vocabulary, const Tokenizer &tokenizer,
                 const json &question) {
  if (question.contains("encode"))
    return tokenizer.encode(bytesOf(question["encode"]),
                            {question.at("add_bos"), question.at("parse_special")});
  if (question.contains("decode"))
    return json(tokenizer.decode(question["decode"].get<std::vector<uint32_t>>()));
  if (question.contains("stream"))
    return stream(tokenizer, question);
  if (question.contains("ends"))
    return json(tokenizer.isEndOfGeneration(question["ends"]));
  return askTemplate(vocabulary, tokenizer, question);
}

Status run(const std::filesystem::path &path) {
  INGOT_ASSIGN(auto imported, load(path));
  if (!imported)
    return fail("the model has no tokenizer");
  // Through the stored form, as when an artifact is run.
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(schema::Vocabulary::Pack(builder, &*imported));
  const auto &vocabulary = *flatbuffers::GetRoot<schema::Vocabulary>(builder.GetBufferPointer());
  INGOT_ASSIGN(Tokenizer tokenizer, Tokenizer::create(vocabulary));

  json answers = json::array();
  for (const json &question : json::parse(stdin)) {
    Result<json> answer = ask(vocabulary, tokenizer, question);
    answers.push_back(answer ? std::move(*answer) : json{{"error", answer.error().message}});
  }
  // dump() throws on text that is not UTF-8, so every test checks that too.
  std::puts(answers.dump().c_str());
  return {};
}

} // namespace

int main(int count, char **arguments) try {
  Status status = count == 2 ? run(arguments[1]) : fail("usage: text_probe GGUF_OR_FOLDER");
  if (!status)
    std::fputs(status.error().message.c_str(), stderr);
  return status ? 0 : 1;
} catch (const std::exception &exception) {
  std::fputs(exception.what(), stderr);
  return 2;
}
