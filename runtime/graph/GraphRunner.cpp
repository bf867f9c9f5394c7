#include "runtime/graph/GraphRunner.h"

#include "artifact/Expression.h"
#include "runtime/graph/GraphInputs.h"
#include "support/Bytes.h"

namespace ingot {

/// Says who is at fault if the result is an error.
template <class T>
static tl::expected<T, GraphError> blame(Result<T> result, bool badInput) {
  return std::move(result).map_error(
      [&](const Error &error) { return GraphError{error, badInput}; });
}

const schema::EntryPointT *findPlainGraph(const schema::HeaderT &header, size_t target) {
  // A decoder may have a graph too, for its images.
  if (header.decoder)
    return nullptr;
  for (const auto &entry : header.targets[target]->ranks.front()->entry_points)
    if (entry->graph)
      return entry.get();
  return nullptr;
}

Result<GraphRunner> GraphRunner::load(artifact::Reader &artifact, size_t target,
                                      driver::Device &device) {
  const schema::HeaderT &header = artifact.header();
  const schema::EntryPointT *entry = findPlainGraph(header, target);
  if (!entry)
    return fail("{} has no plain graph", artifact.path().string());
  GraphRunner runner(device, *entry);
  INGOT_TRY(runner.gpu.loadKernels(artifact, *header.targets[target], {entry}));
  if (driver::Allocation<void> weights = runner.gpu.allocateWeights(); !weights)
    return fail("the weights of {} ({}) do not fit {}: {}", artifact.path().string(),
                formatBytes(exec::weightBytes(header, {entry})), device.info().label(),
                weights.error().message);
  INGOT_TRY(runner.gpu.uploadWeights());
  INGOT_TRY(artifact.checkData());
  return runner;
}

tl::expected<exec::Buffers, GraphError> GraphRunner::reserve(const exec::Dimensions &dimensions) {
  std::vector<std::pair<driver::DeviceBuffer *, uint64_t>> needs;
  uint64_t totalBytes = 0;
  auto need = [&](driver::DeviceBuffer &buffer, Result<uint64_t> bytes) -> Status {
    INGOT_TRY(bytes);
    needs.emplace_back(&buffer, *bytes);
    totalBytes += *bytes;
    return {};
  };
  for (auto [wanted, held] :
       {std::pair(&entry->inputs, &inputBuffers), {&entry->outputs, &outputBuffers}})
    for (const auto &buffer : *wanted)
      INGOT_TRY(blame(need((*held)[buffer->name],
                           exec::evaluateBytes(buffer->name, buffer->bytes.get(), dimensions)),
                      /*badInput=*/true));
  const schema::VariantT &variant = exec::firstFitting(*entry, dimensions);
  INGOT_TRY(
      blame(need(scratch, exec::scratchBytes(*entry, variant, dimensions)), /*badInput=*/true));

  for (auto [buffer, bytes] : needs) {
    if (buffer->size >= bytes)
      continue;
    *buffer = {};
    driver::Allocation<driver::DeviceBuffer> larger = gpu.device().allocate(bytes);
    if (!larger) {
      for (const auto &each : needs)
        *each.first = {};
      return tl::unexpected(
          GraphError{{fmt::format("inputs of this size need {} on {}: {}", formatBytes(totalBytes),
                                  gpu.device().info().label(), larger.error().message)},
                     larger.error().outOfMemory});
    }
    *buffer = std::move(*larger);
  }
  exec::Buffers buffers{.scratch = scratch};
  buffers.inputs.insert(inputBuffers.begin(), inputBuffers.end());
  buffers.outputs.insert(outputBuffers.begin(), outputBuffers.end());
  return buffers;
}

Result<HostTensors> GraphRunner::fetchOutputs() {
  HostTensors outputs;
  for (const auto &output : entry->outputs) {
    HostTensor &tensor = outputs[output->name] = {.type = output->type};
    for (const auto &size : output->shape) {
      INGOT_ASSIGN(int64_t value, artifact::evaluate(size.get(), call.dimensions));
      if (value < 0)
        return fail("the output '{}' has an axis of size {}", output->name, value);
      tensor.shape.push_back(value);
    }
    INGOT_ASSIGN(uint64_t bytes,
                 exec::evaluateBytes(output->name, output->bytes.get(), call.dimensions));
    tensor.bytes.resize(bytes);
    INGOT_TRY(gpu.download(outputBuffers[output->name].address(), tensor.bytes));
  }
  return outputs;
}

tl::expected<HostTensors, GraphError> GraphRunner::run(const HostTensors &inputs) {
  auto ofInputs = [](auto result) { return blame(std::move(result), /*badInput=*/true); };
  auto ofDevice = [](auto result) { return blame(std::move(result), /*badInput=*/false); };
  INGOT_ASSIGN(exec::Dimensions dimensions, ofInputs(bindDimensions(*entry, inputs)));
  INGOT_ASSIGN(exec::Buffers buffers, reserve(dimensions));
  INGOT_ASSIGN(exec::Binding binding, ofDevice(gpu.bind(*entry, buffers)));
  auto atThisSize = [](const Error &error) {
    return Error{"on inputs of this size: " + error.message};
  };
  INGOT_ASSIGN(call, ofInputs(binding.prepare(std::move(dimensions)).map_error(atThisSize)));

  for (const auto &[name, tensor] : inputs)
    INGOT_TRY(ofDevice(gpu.upload(inputBuffers[name].address(), tensor.bytes)));
  INGOT_TRY(ofDevice(gpu.enqueue(call)));
  INGOT_ASSIGN(std::optional<std::string> fault, ofDevice(gpu.readFault(call)));
  if (fault)
    return tl::unexpected(GraphError{{*fault}, /*badInput=*/true});
  return ofDevice(fetchOutputs());
}

} // namespace ingot
