// Speaks llama-server's /infill, with which editors ask for the text at their cursor.
#include "runtime/server/FillInMiddle.h"
#include "runtime/server/wire/ChatBody.h"
#include "runtime/server/wire/Errors.h"
#include "runtime/server/wire/Exchange.h"

#include <algorithm>
#include <set>

namespace ingot::server {
namespace {

class InfillExchange final : public Exchange {
public:
  using Exchange::Exchange;

  ApiResult<TextRequest> read(Fields request) override {
    INGOT_ASSIGN(Fields completion, translate(std::move(request)));
    origins.add("prompt", "input_prefix");
    INGOT_ASSIGN(TextRequest asked, readCompletion(std::move(completion), model));
    endAtMarkers(asked, model);
    promptTokens = std::ssize(asked.prompts.front().tokens);
    return asked;
  }

  void writeWhole(JsonWriter &out, std::span<Delta> choices, const Usage &usage) override {
    writeLast(out, choices.front(), textOf(choices.front().events, content), usage);
  }

  void begin(EventStream &) override {}

  ApiStatus add(EventStream &stream, size_t, const Delta &delta, const Usage &usage) override {
    if (std::string text = textOf(delta.events, content); !text.empty())
      sendPiece(stream, text, Json::object());
    if (!delta.finishReason.empty())
      stream.send("", [&](JsonWriter &out) { writeLast(out, delta, "", usage); });
    return {};
  }

  void addProgress(EventStream &stream, size_t, const batching::Progress &progress) override {
    sendPiece(stream, "", {{"prompt_progress", spellProgress(progress)}});
  }

  void keepAlive(EventStream &stream) override { sendPiece(stream, "", Json::object()); }

  void end(EventStream &, const Usage &) override {}

  void fail(EventStream &stream, const ApiError &error) override {
    stream.send("", [&](JsonWriter &out) { out.value(spellError(error, Dialect::LlamaServer)); });
  }

private:
  static constexpr auto content = syntax::Event::Kind::Content;

  /// To a completion whose prompt is tokens.
  ApiResult<Fields> translate(Fields request) {
    // For the copies of the texts, and of the members that go along.
    INGOT_ASSIGN(Charge copies, request.charge().hold(2 * request.charge().size(), "the texts"));
    Gap gap{.prefix = request.requiredText("input_prefix") + request.text("prompt").value_or(""),
            .suffix = request.requiredText("input_suffix")};
    std::vector<OtherFile> files;
    for (Fields &file : request.objects("input_extra"))
      files.push_back({file.text("filename").value_or("tmp"), file.requiredText("text")});
    int64_t most = -1;
    for (const char *name : {"max_tokens", "n_predict"})
      most = request.integer(name, -1, INT32_MAX).value_or(most);
    readWantedFields(request);
    for (const char *name : {"n", "n_cmpl"})
      request.onlyNeutral(name, {1});
    request.onlyNeutral("echo", {false});
    for (const char *name : {"logprobs", "suffix"})
      request.onlyNeutral(name);
    // llama.vim and llama.vscode always send these. They only trim a suggestion.
    for (const char *name : {"n_indent", "t_max_prompt_ms", "t_max_predict_ms", "samplers"})
      if (const Json *value = request.any(name); value && *value != 0)
        leaveOut(request, name);
    INGOT_TRY(request.status());

    int64_t room = model.contextTokens - (most > 0 ? std::min(most, model.contextTokens / 2) : 1);
    INGOT_ASSIGN(RepositoryPrompt prompt, encodeGapAmong(files, gap, room, model, copies));
    isTruncated = prompt.lacksFiles;
    Json body = request.unread();
    body["prompt"] = prompt.tokens;
    body["max_tokens"] = most;
    return request.translated(std::move(body));
  }

  /// Keeps only those that a response has, so the list is short.
  void readWantedFields(Fields &request) {
    const Json *given = request.any("response_fields");
    if (!given || (given->is_array() && given->empty()))
      return;
    if (!given->is_array() || !std::ranges::all_of(*given, &Json::is_string))
      return request.refuse("response_fields", "should be an array of strings");
    Json known = describeEnd({}, {}).flatten();
    wanted.emplace();
    for (const Json &field : *given)
      if (std::string path = '/' + field.get<std::string>();
          known.contains(path) || path == "/timings" || path == "/content")
        wanted->insert(path);
  }

  Json describeEnd(const Delta &last, const Usage &usage) const {
    std::string_view reason = last.stop.empty() ? "eos" : "word";
    return {{"index", 0},
            {"stop", true},
            {"model", modelName},
            {"tokens_predicted", usage.completionTokens},
            {"tokens_evaluated", usage.promptTokens},
            {"tokens_cached", usage.promptTokens + usage.decodedTokens},
            {"truncated", isTruncated},
            {"stop_type", last.finishReason == "length" ? "limit" : reason},
            {"stopping_word", last.stop},
            {"timings", spellTimings(usage)}};
  }

  void writeLast(JsonWriter &out, const Delta &last, std::string_view text,
                 const Usage &usage) const {
    Json all = describeEnd(last, usage);
    out.openObject(wanted ? Json::object() : all);
    if (!wanted || wanted->contains("/content"))
      out.key("content").text(text);
    for (const std::string &path : wanted.value_or(std::set<std::string>()))
      if (path != "/content")
        out.key(path.substr(1)).value(all.at(Json::json_pointer(path)));
    out.close();
  }

  void sendPiece(EventStream &stream, std::string_view text, Json members) const {
    members.update({{"index", 0}, {"stop", false}, {"tokens_evaluated", promptTokens}});
    stream.send("", [&](JsonWriter &out) {
      out.openObject(members);
      out.key("content").text(text);
      out.close();
    });
  }

  int64_t promptTokens = 0;
  bool isTruncated = false;
  /// The members that the response is limited to, as JSON pointers.
  std::optional<std::set<std::string>> wanted;
};

} // namespace

std::unique_ptr<Exchange> makeInfillExchange(const TextModel &model, const std::string &modelName) {
  return std::make_unique<InfillExchange>(model, modelName);
}

} // namespace ingot::server
