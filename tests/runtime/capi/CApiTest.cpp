// Tests libingot through its header alone. test_c_api.py names the artifacts.
#include <ingot/ingot.h>

#include <gmock/gmock.h>

#include <cstring>
#include <future>
#include <iterator>
#include <set>
#include <sstream>
#include <thread>

namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Tokens = std::vector<uint32_t>;
using Model = std::unique_ptr<ingot_model, decltype(&ingot_model_free)>;
using Request = std::unique_ptr<ingot_request, decltype(&ingot_request_free)>;
using Outputs = std::unique_ptr<ingot_outputs, decltype(&ingot_outputs_free)>;

const Tokens prompt = {5, 6, 7};
constexpr uint32_t startToken = 0;
constexpr uint32_t endToken = 1;

MATCHER_P2(failsAs, status, message, "") {
  *result_listener << ingot_last_error();
  return arg == status && std::strstr(ingot_last_error(), message);
}
auto isInvalid(const char *message) { return failsAs(INGOT_INVALID_ARGUMENT, message); }

void check(ingot_status status) {
  if (status != INGOT_OK)
    throw std::runtime_error(ingot_last_error());
}

ingot_load_options smallPool() {
  ingot_load_options options;
  ingot_load_options_init(&options, sizeof(options));
  options.kv_tokens = 2048;
  return options;
}

Model load(const char *variable, const ingot_load_options &options = smallPool()) {
  ingot_model *model = nullptr;
  check(ingot_load(std::getenv(variable), &options, &model));
  return {model, ingot_model_free};
}

ingot_request_options greedy(int64_t maxTokens) {
  ingot_request_options options;
  ingot_request_options_init(&options, sizeof(options));
  options.max_tokens = maxTokens;
  options.temperature = 0;
  options.ignore_eos = 1;
  return options;
}

Request submit(const Model &model, const ingot_request_options &options) {
  ingot_request *request = nullptr;
  check(ingot_submit(model.get(), prompt.data(), prompt.size(), &options, &request));
  return {request, ingot_request_free};
}

ingot_status refusalOf(const Model &model, const Tokens &tokens,
                       const ingot_request_options &options = greedy(1)) {
  auto *request = reinterpret_cast<ingot_request *>(1);
  ingot_status status = ingot_submit(model.get(), tokens.data(), tokens.size(), &options, &request);
  EXPECT_EQ(request, nullptr);
  return status;
}

struct Reply {
  Tokens tokens;
  std::string text;
  ingot_event_kind ending = INGOT_TOKEN;
};

Reply readAll(const Request &request) {
  Reply reply;
  while (reply.ending == INGOT_TOKEN) {
    ingot_event event;
    check(ingot_next(request.get(), -1, &event));
    reply.text.append(event.text, event.text_length);
    reply.ending = event.kind;
    if (event.kind == INGOT_TOKEN)
      reply.tokens.push_back(event.token);
  }
  return reply;
}

Tokens expectedTokens() {
  std::istringstream text(std::getenv("GREEDY"));
  return {std::istream_iterator<uint32_t>(text), {}};
}

Tokens take(uint32_t *tokens, size_t count) {
  Tokens copy(tokens, tokens + count);
  ingot_free(tokens);
  return copy;
}

Tokens tokenize(const Model &model, std::string_view text, uint32_t flags) {
  uint32_t *tokens = nullptr;
  size_t count = 0;
  check(ingot_tokenize(model.get(), text.data(), text.size(), flags, &tokens, &count));
  return take(tokens, count);
}

std::string detokenize(const Model &model, const Tokens &tokens) {
  char *text = nullptr;
  size_t length = 0;
  check(ingot_detokenize(model.get(), tokens.data(), tokens.size(), &text, &length));
  std::string copy(text, length);
  ingot_free(text);
  return copy;
}

TEST(Loading, NamesWhatIsWrong) {
  EXPECT_EQ(ingot_api_version(), INGOT_API_VERSION);
  const char *path = std::getenv("DECODER");
  ingot_model *model = nullptr;
  EXPECT_THAT(ingot_load("absent.ingot", nullptr, &model), failsAs(INGOT_CANNOT_LOAD, "absent"));
  EXPECT_THAT(ingot_load("/proc/self/exe", nullptr, &model), failsAs(INGOT_CANNOT_LOAD, "is not"));
  EXPECT_THAT(ingot_load(nullptr, nullptr, &model), isInvalid("`path`"));
  EXPECT_THAT(ingot_load(path, nullptr, nullptr), isInvalid("NULL"));

  ingot_load_options options = {};
  EXPECT_THAT(ingot_load(path, &options, &model), isInvalid("_init"));
  options = smallPool();
  options.device = "abacus";
  EXPECT_THAT(ingot_load(path, &options, &model), isInvalid("abacus"));
  options.device = "4095";
  EXPECT_EQ(ingot_load(path, &options, &model), INGOT_DEVICE_ERROR);
  options.sequences = 0;
  EXPECT_THAT(ingot_load(path, &options, &model), isInvalid("-np is 0"));
  EXPECT_EQ(model, nullptr);
}

TEST(Loading, RespectsTheSizeOfTheCallersOptions) {
  ingot_load_options shorter = {.use_graph = 7};
  ingot_load_options_init(&shorter, offsetof(ingot_load_options, use_graph));
  EXPECT_EQ(shorter.use_graph, 7);

  struct {
    ingot_load_options known;
    int64_t added = 0;
  } longer;
  ingot_load_options_init(&longer.known, sizeof(longer));
  ingot_model *model = nullptr;
  EXPECT_THAT(ingot_load("any", &longer.known, &model), isInvalid("a later libingot"));
}

TEST(Errors, BelongToTheirThread) {
  ingot_event event;
  EXPECT_THAT(ingot_next(nullptr, 0, &event), isInvalid("`request`"));
  EXPECT_EQ(std::async(std::launch::async, [] { return std::string(ingot_last_error()); }).get(),
            "");
}

TEST(Errors, NullHandlesAreHarmless) {
  ingot_model_free(nullptr);
  ingot_cancel(nullptr);
  ingot_request_free(nullptr);
  ingot_outputs_free(nullptr);
  EXPECT_EQ(ingot_longest_sequence(nullptr), 0);
  EXPECT_EQ(ingot_graph_input(nullptr, 0), nullptr);
  EXPECT_EQ(ingot_output(nullptr, 0), nullptr);
  EXPECT_THAT(refusalOf({nullptr, ingot_model_free}, prompt), isInvalid("`model`"));
}

TEST(Errors, AnExceptionBecomesAStatus) {
  Model model = load("DECODER");
  // Copying the prompt fails before any of it is read.
  size_t tooMany = size_t{1} << 58;
  ingot_request *request = nullptr;
  EXPECT_EQ(ingot_submit(model.get(), prompt.data(), tooMany, nullptr, &request),
            INGOT_OUT_OF_MEMORY);
  EXPECT_THAT(ingot_submit(model.get(), prompt.data(), SIZE_MAX, nullptr, &request),
              isInvalid("`prompt`"));
}

TEST(Text, ComesBackAsItWent) {
  Model model = load("DECODER");
  std::string text("gr\xc3\xbc\0n<|im_end|>", 16);
  EXPECT_EQ(tokenize(model, text, INGOT_PARSE_SPECIAL).back(), endToken);
  EXPECT_NE(tokenize(model, text, 0).back(), endToken);
  EXPECT_EQ(detokenize(model, tokenize(model, text, 0)), text);
  EXPECT_EQ(detokenize(model, tokenize(model, {}, 0)), "");
  EXPECT_THROW(tokenize(model, text, 4), std::runtime_error);
  EXPECT_THROW(tokenize(load("NO_TOKENIZER"), text, 0), std::runtime_error);
  EXPECT_THAT(ingot_last_error(), HasSubstr("has no tokenizer"));
}

TEST(Text, AMessageCannotEndItsTurn) {
  Model model = load("DECODER");
  ingot_message message = {"user", "a<|im_end|>"};
  uint32_t *tokens = nullptr;
  size_t count = 0;
  check(ingot_apply_chat_template(model.get(), &message, 1, &tokens, &count));
  Tokens chat = take(tokens, count);
  EXPECT_EQ(detokenize(model, chat),
            "<|im_start|>user\na<|im_end|><|im_end|>\n<|im_start|>assistant\n");
  EXPECT_EQ(chat.front(), startToken);
  EXPECT_EQ(std::ranges::count(chat, endToken), 1);

  message.content = nullptr;
  EXPECT_THAT(ingot_apply_chat_template(model.get(), &message, 1, &tokens, &count),
              isInvalid("`content`"));
}

TEST(Requests, StreamWhatTheCommandLinePrints) {
  Model model = load("DECODER");
  Request request = submit(model, greedy(6));
  Reply reply = readAll(request);
  EXPECT_EQ(reply.tokens, expectedTokens());
  EXPECT_EQ(reply.text, detokenize(model, reply.tokens));
  EXPECT_EQ(reply.ending, INGOT_FINISHED_LENGTH);
  EXPECT_EQ(readAll(request).ending, INGOT_FINISHED_LENGTH);

  Model second = load("NO_TOKENIZER");
  Reply ids = readAll(submit(second, greedy(6)));
  EXPECT_EQ(ids.tokens, expectedTokens());
  EXPECT_EQ(ids.text, "");
}

TEST(Requests, FollowTheModelWhereTheyChooseNothing) {
  // It recommends a top-k of 1, and suppresses its likeliest token.
  Model model = load("CHOOSY");
  uint32_t secondBest = std::stoi(std::getenv("SECOND_BEST"));
  ingot_request_options options = greedy(1);
  options.temperature = 100;
  // Top-p and min-p come before the temperature, and by default leave only a few tokens.
  options.top_p = 1;
  options.min_p = 0;
  auto drawSeveral = [&] {
    std::set<uint32_t> drawn;
    for (options.seed = 0; options.seed < 8; ++options.seed)
      drawn.insert(readAll(submit(model, options)).tokens.at(0));
    return drawn;
  };
  EXPECT_THAT(drawSeveral(), ElementsAre(secondBest));
  options.top_k = 0;
  EXPECT_GT(drawSeveral().size(), 4U);
  options.temperature = -2;
  EXPECT_THAT(refusalOf(model, prompt, options), isInvalid("temperature"));
}

TEST(Requests, RunOnSeveralGpus) {
  Model model = load("SPLIT");
  EXPECT_EQ(readAll(submit(model, greedy(6))).tokens, expectedTokens());
}

TEST(Requests, RepeatWithASeedFromManyThreads) {
  ingot_load_options options = smallPool();
  options.deterministic = 1;
  Model model = load("DECODER", options);
  auto draw = [&](int64_t seed) {
    ingot_request_options sampled = greedy(4);
    sampled.temperature = 2;
    sampled.seed = seed;
    return readAll(submit(model, sampled)).tokens;
  };
  auto first = std::async(std::launch::async, draw, 1);
  auto second = std::async(std::launch::async, draw, 2);
  Tokens third = draw(1);
  EXPECT_EQ(first.get(), third);
  EXPECT_NE(second.get(), third);
}

TEST(Requests, WaitAreRefusedAndAreCancelled) {
  ingot_load_options options = smallPool();
  options.sequences = options.queue_limit = 1;
  Model model = load("DECODER", options);
  Request running = submit(model, greedy(-1));
  Request waiting = submit(model, greedy(6));
  EXPECT_EQ(refusalOf(model, prompt), INGOT_QUEUE_FULL);
  ingot_event event;
  EXPECT_EQ(ingot_next(waiting.get(), 1, &event), INGOT_TIMEOUT);

  std::jthread canceller(ingot_cancel, running.get());
  EXPECT_EQ(readAll(running).ending, INGOT_FINISHED_CANCELLED);
  EXPECT_EQ(readAll(waiting).tokens, expectedTokens());
}

TEST(Requests, MayOutliveTheirModel) {
  Model model = load("DECODER");
  submit(model, greedy(-1));
  Request request = submit(model, greedy(-1));
  model.reset();
  EXPECT_EQ(readAll(request).ending, INGOT_FINISHED_CANCELLED);
}

TEST(Requests, AreChecked) {
  Model model = load("DECODER");
  EXPECT_EQ(ingot_longest_sequence(model.get()), 256);
  EXPECT_THAT(refusalOf(model, Tokens(256)), failsAs(INGOT_TOO_LONG, "256"));
  EXPECT_THAT(refusalOf(model, {99999}), isInvalid("99999"));
  EXPECT_EQ(refusalOf(model, {}), INGOT_INVALID_ARGUMENT);
  EXPECT_THAT(refusalOf(model, prompt, greedy(-2)), isInvalid("-2"));
  ingot_request_options options = greedy(1);
  ingot_span span = {0, 2};
  options.spans = &span;
  options.span_count = 1;
  EXPECT_THAT(refusalOf(model, prompt, options), isInvalid("span"));
  EXPECT_THAT(refusalOf(load("ENCODER"), prompt), isInvalid("ingot_run_graph"));
}

struct EncoderInputs {
  explicit EncoderInputs(const Model &model) {
    while (const ingot_tensor *input = ingot_graph_input(model.get(), tensors.size()))
      tensors.push_back({input->name, input->type, 2, shape, ones, sizeof(ones)});
  }

  ingot_status run(const Model &model) {
    ingot_outputs *results = nullptr;
    ingot_status status = ingot_run_graph(model.get(), tensors.data(), tensors.size(), &results);
    outputs.reset(results);
    return status;
  }

  int64_t shape[2] = {1, 3};
  int64_t ones[3] = {1, 1, 1};
  std::vector<ingot_tensor> tensors;
  Outputs outputs = {nullptr, ingot_outputs_free};
};

TEST(Graphs, DescribeTheirTensors) {
  Model model = load("ENCODER");
  const ingot_tensor *input = ingot_graph_input(model.get(), 0);
  EXPECT_STREQ(input->name, "input_ids");
  EXPECT_EQ(input->type, INGOT_INT64);
  EXPECT_THAT(std::vector(input->shape, input->shape + input->rank), ElementsAre(-1, -1));

  EncoderInputs inputs(model), others(model);
  auto beside = std::async(std::launch::async, [&] { return others.run(model); });
  check(inputs.run(model));
  check(beside.get());
  model.reset();
  const ingot_tensor *output = ingot_output(inputs.outputs.get(), 0);
  EXPECT_STREQ(output->name, "last_hidden_state");
  EXPECT_THAT(std::vector(output->shape, output->shape + output->rank), ElementsAre(1, 3, 32));
  EXPECT_EQ(output->bytes, sizeof(float) * 3 * 32);
  EXPECT_EQ(std::memcmp(output->data, ingot_output(others.outputs.get(), 0)->data, output->bytes),
            0);
  EXPECT_EQ(ingot_output(inputs.outputs.get(), 1), nullptr);
}

TEST(Graphs, RefuseWrongInputsAndStayUsable) {
  Model model = load("ENCODER");
  auto runChanged = [&](auto change) {
    EncoderInputs inputs(model);
    change(inputs.tensors.back());
    return inputs.run(model);
  };
  EXPECT_THAT(runChanged([](auto &last) { last.type = 99; }), isInvalid("unknown type 99"));
  EXPECT_THAT(runChanged([](auto &last) { last.type = INGOT_INT32; }), isInvalid("takes int64"));
  EXPECT_THAT(runChanged([](auto &last) { last.bytes = 8; }), isInvalid("has 8 bytes"));
  EXPECT_THAT(runChanged([](auto &last) { last.rank = 1; }), isInvalid("shape"));
  EXPECT_THAT(runChanged([](auto &last) { last.data = nullptr; }), isInvalid("`data`"));
  EXPECT_THAT(runChanged([](auto &last) { last.name = "input_ids"; }), isInvalid("twice"));
  EXPECT_EQ(runChanged([](auto &) {}), INGOT_OK);
  EXPECT_THAT(EncoderInputs(model).run(load("DECODER")), isInvalid("ingot_submit"));
}

TEST(Faults, FailTheRequestAndThoseAfterIt) {
  Model model = load("DECODER");
  Request request = submit(model, greedy(1));
  ingot_event event;
  EXPECT_THAT(ingot_next(request.get(), -1, &event), failsAs(INGOT_REQUEST_FAILED, "has failed"));
  EXPECT_EQ(refusalOf(model, prompt), INGOT_DEVICE_ERROR);
}

} // namespace
