// `ingot serve`: loads a model and answers HTTP requests until it is told to stop.
#include "runtime/cli/Serve.h"

#include "artifact/Pooling.h"
#include "runtime/cli/Console.h"
#include "runtime/cli/Model.h"
#include "runtime/server/Api.h"
#include "runtime/server/Listener.h"
#include "support/Bytes.h"

#include <csignal>
#include <malloc.h>

namespace ingot::cli {
namespace {

std::atomic<const server::Bell *> stopBell;

void ringStopBell(int) {
  int interruptedError = errno;
  if (const server::Bell *bell = stopBell)
    bell->ring();
  errno = interruptedError;
}

Status runUntilSignal(server::Listener listener, const server::Api &api) {
  // Static, because a signal may be in its handler at any time.
  static const Result<server::Bell> stop = server::Bell::create();
  if (!stop)
    return tl::unexpected(stop.error());
  stopBell = &*stop;
  std::signal(SIGTERM, ringStopBell);
  std::signal(SIGINT, ringStopBell);
  note(fmt::format("listening on {}", listener.url()));
  return std::move(listener).run(std::bind_front(&server::Api::handle, &api), *stop, [] {
    note("finishing the requests under way; a second signal drops them");
  });
}

/// By default glibc learns to keep freed blocks of up to 32 MiB, in eight arenas for each core.
/// With a thread for each connection, that would come to several times the budget for requests.
void limitFreedMemory() {
  // Above a row of logits, which the host's sampler copies for every token.
  constexpr int mappedBytes = 4 << 20;
  mallopt(M_MMAP_THRESHOLD, mappedBytes);
  mallopt(M_TRIM_THRESHOLD, 2 * mappedBytes);
  mallopt(M_ARENA_MAX, 4);
}

void noteMemory(const batching::Service &service) {
  int64_t poolTokens = 0;
  for (const batching::PoolMetrics &pool : service.metrics().pools)
    poolTokens = std::max(poolTokens, pool.pages * pool.pageTokens);
  for (const batching::MemoryTaken &taken : service.memoryTaken())
    note(fmt::format(
        "took {} of device {}'s {}: weights {}, KV cache {} for {} tokens{}, steps {}",
        formatBytes(taken.weightBytes + taken.poolBytes + taken.stateBytes + taken.workingBytes),
        taken.device, formatBytes(taken.deviceBytes), formatBytes(taken.weightBytes),
        formatBytes(taken.poolBytes), poolTokens,
        taken.stateBytes == 0 ? "" : ", recurrent states " + formatBytes(taken.stateBytes),
        formatBytes(taken.workingBytes)));
}

/// `model` is that of `api`.
Status serveDecoder(artifact::Reader &artifact, const ServeOptions &options,
                    server::Listener listener, server::Api api, server::TextModel &model) {
  if (!options.pooling.empty())
    return fail("--pooling is for encoders, and {} is a decoder", options.artifact);
  INGOT_ASSIGN(Placement placement, chooseDevices(artifact, options));
  api.isSimulated = placement.seats.front().device->info().simulated;
  batching::ServiceOptions limits = options.service;
  // The other processes end only when this one does.
  if (placement.cluster)
    limits.onFault = [](const Error &) { ringStopBell(0); };
  limits.useGraph = !options.noGraph;
  limits.speculation = options.speculation;
  limits.pageOrder = pageOrder(options, placement.device());
  INGOT_ASSIGN(auto service, batching::Service::start(artifact, placement, limits));
  model.contextTokens = service->longestSequence();
  noteMemory(*service);
  note(fmt::format("up to {} sequences at once, each of up to {} tokens", limits.sequences,
                   service->longestSequence()));
  if (!api.model.chatTemplate)
    note(fmt::format("chat requests will be refused: {}", api.model.chatTemplate.error().message));

  server::Relay relay{*service, api.model, api.statistics,
                      static_cast<size_t>(limits.sequences + limits.queueLimit),
                      std::chrono::ceil<std::chrono::milliseconds>(
                          std::chrono::duration<double>(options.pingSeconds))};
  api.relay = &relay;
  INGOT_TRY(runUntilSignal(std::move(listener), api));
  std::optional<Error> fault = service->fault();
  return fault ? tl::unexpected(*fault) : Status();
}

Status serveEncoder(artifact::Reader &artifact, const ServeOptions &options,
                    server::Listener listener, server::Api api) {
  INGOT_ASSIGN(Placement placement, chooseDevices(artifact, options));
  // A text's vector depends on no other text if each runs alone.
  server::EncoderOptions limits{.batchTokens =
                                    options.service.deterministic ? 1 : options.service.stepTokens,
                                .queueLimit = options.service.queueLimit};
  if (!options.pooling.empty())
    limits.pooling = artifact::poolingsByName().at(options.pooling);
  INGOT_ASSIGN(auto encoder,
               server::Encoder::start(artifact, placement.target(), placement.device(), limits));
  api.encoder = encoder.get();
  INGOT_TRY(runUntilSignal(std::move(listener), api));
  std::optional<Error> fault = encoder->fault();
  return fault ? tl::unexpected(*fault) : Status();
}

} // namespace

Status serve(const ServeOptions &options) {
  limitFreedMemory();
  INGOT_ASSIGN(artifact::Reader artifact, artifact::Reader::open(options.artifact));
  if (artifact.hasSyntheticWeights())
    return fail("{} was compiled with --synthetic-weights, so it cannot be served",
                options.artifact);
  if (!artifact.vocabulary())
    return fail("{} has no tokenizer, which a server needs", options.artifact);
  std::optional<std::string> templateSource;
  if (options.chatTemplateFile) {
    INGOT_ASSIGN(templateSource, readText(*options.chatTemplateFile));
  }
  INGOT_ASSIGN(auto model, server::TextModel::create(*artifact.vocabulary(), templateSource));
  if (const auto &decoder = artifact.header().decoder) {
    model.contextTokens = decoder->context_length;
    model.isRecurrent = decoder->state_bytes != 0;
  }
  if (options.reasoningBudget >= 0)
    model.reasoningBudget = options.reasoningBudget;
  model.sampling = chooseSampling(options.sampling, artifact.header(), model.sampling);
  model.imageEncoder = artifact.header().image_encoder.get();
  // A port that is taken is reported before the long wait for the weights.
  INGOT_ASSIGN(auto listener, server::Listener::open(options.host, options.port));

  std::string name = options.alias.value_or(artifact.path().stem());
  server::Statistics statistics;
  server::Access access(options.access, options.host, listener.url());
  server::MemoryBudget budget(options.requestMebibytes << 20);
  server::RequestLog log(STDERR_FILENO);
  server::Api api{.model = model,
                  .modelName = name,
                  .statistics = statistics,
                  .access = access,
                  .budget = budget,
                  .log = log,
                  .isStrict = options.isStrict};
  if (artifact.header().decoder)
    return serveDecoder(artifact, options, std::move(listener), api, model);
  return serveEncoder(artifact, options, std::move(listener), api);
}

} // namespace ingot::cli
