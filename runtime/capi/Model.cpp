// Loads an artifact for the C API.
#include "runtime/capi/Model.h"

#include "runtime/batching/ServiceLimits.h"
#include "support/Progress.h"

namespace ingot::capi {
namespace {

constexpr size_t firstLoadOptionsSize = offsetof(ingot_load_options, use_graph) + sizeof(int32_t);

ingot_load_options defaultLoadOptions() {
  batching::ServiceOptions service;
  return {.sequences = service.sequences,
          .step_tokens = service.stepTokens,
          .queue_limit = service.queueLimit,
          .deterministic = service.deterministic,
          .use_graph = service.useGraph};
}

Result<batching::ServiceOptions> serviceOptions(const ingot_load_options &options) {
  batching::ServiceOptions service{.sequences = options.sequences,
                                   .stepTokens = options.step_tokens,
                                   .queueLimit = options.queue_limit,
                                   .deterministic = options.deterministic != 0,
                                   .useGraph = options.use_graph != 0};
  if (options.kv_tokens != 0)
    service.poolTokens = options.kv_tokens;
  INGOT_TRY(batching::checkOptions(service));
  return service;
}

Status openArtifact(Model &model, const char *path) {
  INGOT_ASSIGN(model.artifact, artifact::Reader::open(path));
  if (model.artifact.hasSyntheticWeights())
    return fail("{} was compiled with --synthetic-weights, so only `ingot bench` runs it", path);
  if (const schema::Vocabulary *vocabulary = model.artifact.vocabulary()) {
    INGOT_ASSIGN(model.text, server::TextModel::create(*vocabulary, std::nullopt));
  }
  return {};
}

Status openDevices(Model &model, const driver::DeviceRequest &request) {
  // Finding a driver changes the state of the whole process.
  static std::mutex mutex;
  std::scoped_lock lock(mutex);
  INGOT_ASSIGN(model.placement, Placement::open(model.artifact.header(), request));
  return {};
}

Status start(Model &model, const batching::ServiceOptions &options) {
  const Placement &placement = model.placement;
  if (model.artifact.header().decoder) {
    INGOT_ASSIGN(model.service, batching::Service::start(model.artifact, placement, options));
    return {};
  }
  INGOT_ASSIGN(model.graph,
               GraphRunner::load(model.artifact, placement.target(), placement.device()));
  model.signature = GraphSignature::of(model.graph->entryPoint());
  return {};
}

} // namespace
} // namespace ingot::capi

using namespace ingot;
using namespace ingot::capi;

void ingot_load_options_init(ingot_load_options *options, size_t size) {
  writeOptions(options, size, defaultLoadOptions());
}

ingot_status ingot_load(const char *path, const ingot_load_options *options, ingot_model **model) {
  return guard([&]() -> Answer<> {
    INGOT_TRY(clearResults(model));
    INGOT_TRY(require(path, "path"));
    INGOT_ASSIGN(auto given, readOptions(options, firstLoadOptionsSize, defaultLoadOptions()));
    INGOT_ASSIGN(auto limits, serviceOptions(given));
    INGOT_ASSIGN(auto request, driver::parseDeviceRequest(given.device ? given.device : ""));

    Progress::hideAll();
    auto loaded = std::make_shared<Model>();
    INGOT_TRY(failingAs(INGOT_CANNOT_LOAD, openArtifact(*loaded, path)));
    INGOT_TRY(failingAs(INGOT_DEVICE_ERROR, openDevices(*loaded, request)));
    INGOT_TRY(failingAs(INGOT_CANNOT_LOAD, start(*loaded, limits)));
    *model = new ingot_model{std::move(loaded)};
    return {};
  });
}

void ingot_model_free(ingot_model *model) { delete model; }

int64_t ingot_longest_sequence(const ingot_model *model) {
  return model && model->loaded->service ? model->loaded->service->longestSequence() : 0;
}
