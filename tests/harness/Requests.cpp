// ingot-requests ARTIFACT SCRIPT.json: runs scripted requests on the simulator, below HTTP and
// text.
//
// A request is an object with "prompt", and optionally "spans", "max_tokens", "seed",
// "temperature", "top_k", "top_p", "min_p", "repetition", "frequency", "presence", "bias" ([[token,
// bias]]), "top_logprobs", "scores_prompt", "end_tokens", "keeps_slot" and "allowed" (the only
// tokens that its filter allows). With "rising", the filter allows only the next so many tokens
// after the last. With "stop_after" or "cancel_after", its client leaves at that many tokens, and
// with "joins_after" it is submitted when the first of its wave has that many. By default it is
// greedy. The script has one of:
//
// "waves": lists of requests. Each list is submitted at once, after the one before has finished,
//   to a service with the script's "sequences", "step_tokens", "pool_tokens", "deterministic",
//   "graph", "ahead", "spec_type" and "most_drafts". A line of JSON for each wave has its "replies"
//   and the totals so far. A request with "logits" writes the rows of its tokens to that file. With
//   "shows_drafts", the line also has the "drafts" that the host saw before the model ran: each
//   with the "text" before it, its "tokens", and the drafter's "logits" for the last of those, or
//   for all of a block.
//
// "draws": requests that skip the model. Each reads one row of f32 from its file "logits", accepts
//   the tokens in "history", and draws the next with "count" seeds in turn. A line of JSON for each
//   has the picks of the "device" and of the "host", and the device's counts of "non_finite"
//   logits. With "top_logprobs" it has the device's "logprobs", "top" and "top_logprobs".
#include "runtime/batching/Service.h"
#include "runtime/batching/StepReport.h"
#include "runtime/driver/DeviceChoice.h"
#include "runtime/engine/Engine.h"
#include "runtime/sampling/HostDraw.h"
#include "support/Npy.h"

#include <nlohmann/json.hpp>

#include <future>
#include <iostream>
#include <latch>

using namespace ingot;
using nlohmann::json;

namespace {

/// Not a power of two, so that a graph has padding.
constexpr int64_t drawsPerStep = 7;

struct ListFilter : TokenFilter {
  explicit ListFilter(std::set<uint32_t> tokens) : tokens(std::move(tokens)) {}
  bool allows(uint32_t token) override { return tokens.contains(token); }
  void accept(uint32_t /*token*/) override {}
  Outlook listAllowedAfter(std::span<const uint32_t> /*drafted*/, TokenMask &mask) override {
    listAllowed(mask);
    return Outlook::Listed;
  }

  std::set<uint32_t> tokens;
};

struct RisingFilter : TokenFilter {
  explicit RisingFilter(uint32_t reach) : reach(reach) {}
  bool allows(uint32_t token) override { return token > last && token <= last + reach; }
  void accept(uint32_t token) override { last = token; }
  Outlook listAllowedAfter(std::span<const uint32_t> drafted, TokenMask &mask) override {
    RisingFilter later = *this;
    later.accept(drafted.back());
    later.listAllowed(mask);
    return Outlook::Listed;
  }

  uint32_t reach;
  uint32_t last = 0;
};

batching::Request parseRequest(const json &source) {
  batching::Request request{.prompt = source.at("prompt"),
                            .maxTokens = source.value("max_tokens", 1),
                            .endTokens = source.value("end_tokens", std::vector<uint32_t>()),
                            .sampling = {.temperature = source.value("temperature", 0.0F),
                                         .topK = source.value("top_k", 0),
                                         .topP = source.value("top_p", 1.0F),
                                         .minP = source.value("min_p", 0.0F),
                                         .repetitionPenalty = source.value("repetition", 1.0F),
                                         .frequencyPenalty = source.value("frequency", 0.0F),
                                         .presencePenalty = source.value("presence", 0.0F)},
                            .seed = source.value("seed", 0),
                            .scoresPrompt = source.value("scores_prompt", false),
                            .wantsLogits = source.contains("logits"),
                            .keepsSlot = source.value("keeps_slot", false)};
  for (const json &span : source.value("spans", json::array()))
    request.spans.push_back({span.at(0), span.at(1)});
  for (const json &bias : source.value("bias", json::array()))
    request.sampling.logitBias[bias.at(0)] = bias.at(1);
  if (source.contains("top_logprobs"))
    request.topLogprobs = source.value("top_logprobs", 0);
  if (source.contains("allowed"))
    request.filter = std::make_shared<ListFilter>(source.at("allowed").get<std::set<uint32_t>>());
  if (source.contains("rising"))
    request.filter = std::make_shared<RisingFilter>(source.value("rising", 0));
  return request;
}

void noteDrafts(const batching::StepReport &step, json &drafts) {
  if (step.result.drafted.empty())
    return;
  RankEngine &rank = step.engine.rankWithResults();
  const schema::DrafterT &drafter = *rank.program().decoder->drafter;
  DraftPasses passes(drafter, step.result.prepared->shape);
  std::vector<float> logits(passes.shape.tokens * drafter.logit_count);
  if (!rank.executor.download(rank.memory().logits.device.address(),
                              std::as_writable_bytes(std::span(logits))))
    std::abort();
  int64_t end = 0;
  for (size_t index = 0; index < step.scheduled.parts.size(); ++index) {
    int64_t count = step.scheduled.parts[index].drafts, start = std::exchange(end, end + 1 + count);
    if (count == 0 || (!passes.isBlock && count < passes.count))
      continue;
    auto tokens = step.result.drafted.subspan(start + 1, count);
    auto rows =
        std::span(logits).subspan((passes.isBlock ? start + 1 : index) * drafter.logit_count,
                                  (passes.isBlock ? count : 1) * drafter.logit_count);
    drafts.push_back(
        {{"text", step.scheduled.sequences[index]->tokens}, {"tokens", tokens}, {"logits", rows}});
  }
}

Status runWave(batching::Service &service, const json &wave, int64_t width, json &drafts) {
  std::vector<json> replies(wave.size());
  std::vector<std::vector<float>> logits(wave.size());
  std::latch finished(std::ssize(wave));
  std::vector<batching::Request> requests;
  std::multimap<size_t, batching::Request> late;
  std::promise<std::vector<batching::RequestId>> submitted;
  std::shared_future<std::vector<batching::RequestId>> ids = submitted.get_future();
  for (size_t index = 0; index < wave.size(); ++index) {
    const json &source = wave[index];
    size_t place = requests.size();
    batching::Request &request =
        source.contains("joins_after")
            ? late.emplace(source.value("joins_after", 0), parseRequest(source))->second
            : requests.emplace_back(parseRequest(source));
    request.onToken = [&, index, place](const batching::TokenEvent &event) {
      json &reply = replies[index];
      reply["tokens"].push_back(event.token);
      reply["logprobs"].push_back(event.logprob ? json(*event.logprob) : json());
      json &top = reply["top"].emplace_back(json::array());
      json &topLogprobs = reply["top_logprobs"].emplace_back(json::array());
      for (const batching::TokenScore &score : event.top) {
        top.push_back(score.token);
        topLogprobs.push_back(score.logprob);
      }
      logits[index].insert(logits[index].end(), event.logits.begin(), event.logits.end());
      size_t count = reply["tokens"].size();
      for (auto [next, end] = late.equal_range(count); index == 0 && next != end; ++next)
        service.submit({next->second}).value();
      if (count == source.value("cancel_after", 0U))
        service.cancel(ids.get().at(place));
      return count != source.value("stop_after", 0U);
    };
    request.onFinish = [&reply = replies[index], &finished](const batching::Outcome &outcome) {
      reply["cached"] = outcome.cachedTokens;
      reply["error"] = outcome.error;
      if (outcome.draftTokens > 0)
        reply.update({{"drafted", outcome.draftTokens}, {"accepted", outcome.acceptedTokens}});
      finished.count_down();
    };
  }
  INGOT_ASSIGN(auto accepted, service.submit(std::move(requests)));
  submitted.set_value(std::move(accepted));
  finished.wait();

  for (size_t index = 0; index < wave.size(); ++index)
    if (wave[index].contains("logits"))
      INGOT_TRY(writeNpy(wave[index].value("logits", ""), std::ssize(logits[index]) / width, width,
                         logits[index]));
  batching::Metrics metrics = service.metrics();
  int64_t pagesInUse = 0;
  for (const batching::PoolMetrics &pool : metrics.pools)
    pagesInUse += pool.pagesInUse;
  std::cout << json{{"replies", replies},
                    {"drafts", std::exchange(drafts, json::array())},
                    {"preemptions", metrics.preemptions},
                    {"host_sampled", metrics.hostSampledTokens},
                    {"pages_in_use", pagesInUse}}
            << '\n';
  return {};
}

Status runWaves(artifact::Reader &artifact, const driver::OpenedDevice &opened,
                const json &script) {
  batching::ServiceOptions options{
      .sequences = script.value("sequences", 16),
      .stepTokens = script.value("step_tokens", 512),
      .poolTokens = script.value("pool_tokens", 4096),
      .deterministic = script.value("deterministic", false),
      .useGraph = script.value("graph", true),
      .queuesAhead = script.value("ahead", true),
      .speculation = {speculationTypes().at(script.value("spec_type", "auto"))},
      .pageOrder = PageOrder::Shuffled};
  if (script.contains("most_drafts"))
    options.speculation.mostTokens = script.value("most_drafts", 0);
  json drafts = json::array();
  if (script.value("shows_drafts", false))
    options.onStep = [&](const batching::StepReport &step) { noteDrafts(step, drafts); };
  INGOT_ASSIGN(auto service,
               batching::Service::start(artifact, opened.target, *opened.device, options));
  for (const json &wave : script.at("waves"))
    INGOT_TRY(runWave(*service, wave, artifact.header().decoder->logit_count, drafts));
  return {};
}

Status draw(Engine &engine, const json &source) {
  batching::Request request = parseRequest(source);
  INGOT_ASSIGN(MappedFile file, MappedFile::open(source.value("logits", "")));
  std::span row(reinterpret_cast<const float *>(file.bytes().data()), engine.program().choices());
  TokenMask mask;
  if (request.filter) {
    mask.reset(row.size());
    request.filter->listAllowed(mask);
  }
  json line;
  for (int64_t first = 0, count = source.at("count"); first < count; first += drawsPerStep) {
    std::vector<Sampler> samplers;
    samplers.reserve(drawsPerStep);
    std::vector<SequenceStep> sequences;
    for (int32_t slot = 0; slot < std::min(drawsPerStep, count - first); ++slot) {
      Sampler &sampler = samplers.emplace_back(request.sampling, first + slot, request.prompt);
      for (uint32_t token : source.value("history", std::vector<uint32_t>()))
        sampler.accept(token);
      sequences.push_back({.slot = slot,
                           .tokens = std::span(request.prompt).first(1),
                           .logitRows = 1,
                           .sampler = &sampler,
                           .mask = mask.words(),
                           .topScores = request.topLogprobs});
      INGOT_TRY(engine.ranks().front()->executor.upload(
          engine.memory().logits.device.address() + slot * file.bytes().size(), file.bytes()));
      if (countNonFinite(row) == 0)
        line["host"].push_back(*drawOnHost(sampler, row, request.filter.get()));
    }
    INGOT_ASSIGN(StepResult result, engine.step(sequences, {}, {.checkFinite = false}));
    for (const sampling::Pick &pick : result.picks) {
      line["device"].push_back(pick.token);
      line["non_finite"].push_back(pick.nonFinite);
    }
    if (!request.topLogprobs)
      continue;
    int top = *request.topLogprobs;
    for (const sampling::TokenScores &scores : result.scores.first(result.picks.size())) {
      line["logprobs"].push_back(scores.logprob);
      line["top"].push_back(std::vector(scores.topTokens, scores.topTokens + top));
      line["top_logprobs"].push_back(std::vector(scores.topLogprobs, scores.topLogprobs + top));
    }
  }
  std::cout << line << '\n';
  return {};
}

Status runDraws(artifact::Reader &artifact, const driver::OpenedDevice &opened,
                const json &script) {
  Capacity capacity{drawsPerStep, drawsPerStep, drawsPerStep,
                    pagesNeeded(*artifact.header().decoder, 1, 1)};
  INGOT_ASSIGN(Engine engine, Engine::load(artifact, opened.target, *opened.device, capacity));
  // With no launches of its own, the decoder leaves the logits as they were uploaded.
  for (const auto &variant : engine.program().model->variants)
    variant->launches.clear();
  for (const json &source : script.at("draws"))
    INGOT_TRY(draw(engine, source));
  return {};
}

Status runScript(const char *artifactPath, const char *scriptPath) {
  INGOT_ASSIGN(artifact::Reader artifact, artifact::Reader::open(artifactPath));
  INGOT_ASSIGN(MappedFile file, MappedFile::open(scriptPath));
  json script = json::parse(file.text());
  INGOT_ASSIGN(driver::OpenedDevice opened,
               driver::openDevice({.simulator = true}, {&artifact.header().targets[0]->name, 1}));
  return script.contains("draws") ? runDraws(artifact, opened, script)
                                  : runWaves(artifact, opened, script);
}

} // namespace

int main(int argc, char **argv) {
  if (argc != 3) {
    std::cerr << "usage: ingot-requests ARTIFACT SCRIPT.json\n";
    return 2;
  }
  try {
    Status status = runScript(argv[1], argv[2]);
    if (status)
      return 0;
    std::cerr << "ingot-requests: " << status.error().message << '\n';
  } catch (const std::exception &error) {
    std::cerr << "ingot-requests: " << argv[2] << ": " << error.what() << '\n';
  }
  return 1;
}
