#include "runtime/exec/Executor.h"

#include "artifact/Validation.h"
#include "runtime/exec/Weights.h"

#include <algorithm>

namespace ingot::exec {

static constexpr size_t copyPieceBytes = 4 << 20;

Status Executor::loadKernels(artifact::Reader &artifact, const schema::TargetT &target,
                             const EntryPoints &entries) {
  reader = &artifact;
  this->target = &target;
  loaded = entries;
  INGOT_ASSIGN(kernels, LoadedKernels::load(artifact, target, entries, *gpu));
  INGOT_ASSIGN(staging, gpu->allocatePinned(copyPieceBytes));
  return {};
}

static bool isSameWeight(const schema::WeightT &left, const schema::WeightT &right) {
  // The tables that the compiler computes may share a name, but always have their data.
  return left.name == right.name && left.layout == right.layout && left.shape == right.shape &&
         left.data->size() == right.data->size() &&
         (artifact::isSynthetic(left) || artifact::isSynthetic(right) ||
          left.data->checksum() == right.data->checksum());
}

driver::Allocation<driver::DeviceBuffer> Executor::lend(const schema::WeightT &weight) const {
  for (size_t index = 0; index < weightBuffers.size(); ++index)
    if (const driver::DeviceBuffer &held = weightBuffers[index];
        held.size != 0 && isSameWeight(*reader->header().weights[index], weight))
      return driver::DeviceBuffer{{held.handle.get(), [](void *) {}}, held.size};
  return tl::unexpected(driver::AllocationError{
      {fmt::format("the weight '{}' is not loaded as {}", weight.name, weight.layout)}});
}

driver::Allocation<void> Executor::allocateWeights() {
  for (uint64_t bytes : weightSizes(reader->header(), loaded)) {
    const schema::WeightT &weight = *reader->header().weights[weightBuffers.size()];
    driver::DeviceBuffer &buffer = weightBuffers.emplace_back();
    if (bytes != 0) {
      INGOT_ASSIGN(buffer, lender ? lender->lend(weight) : gpu->allocate(bytes));
    }
  }
  return {};
}

Status Executor::uploadWeights() {
  return lender ? Status() : copyWeights(*reader, *gpu, weightBuffers);
}

Status Executor::uploadIndices() {
  for (size_t index = 0; !lender && index < weightBuffers.size(); ++index) {
    const schema::WeightT &weight = *reader->header().weights[index];
    if (weight.layout != "i32" || weightBuffers[index].size == 0 || artifact::isSynthetic(weight))
      continue;
    INGOT_ASSIGN(std::span<const std::byte> bytes, reader->read(*weight.data));
    INGOT_TRY(upload(weightBuffers[index].address(), bytes));
  }
  return {};
}

Status Executor::enqueue(Launch &launch) {
  std::vector<uint64_t> &arguments = launch.arguments;
  uint64_t floats = launch.transferBytes / sizeof(float);
  switch (launch.source->transfer) {
  case schema::Transfer::AllReduce:
    return communicator->allReduce(arguments[0], arguments[1], floats);
  case schema::Transfer::AllGather:
    return communicator->allGather(arguments[0], arguments[1], floats);
  case schema::Transfer::Send:
    return gpu->copyToHost(launch.handover, arguments[0]);
  case schema::Transfer::Receive:
    return gpu->copyToDevice(arguments[0], launch.handover);
  case schema::Transfer::None:
    break;
  }
  pointers.clear();
  for (uint64_t &value : arguments)
    pointers.push_back(&value);
  return gpu->launch(kernels.functions[launch.source->kernel], launch.shape, pointers);
}

Status Executor::enqueue(Call &call, const Observer &observer) {
  if (call.entry->graph)
    INGOT_TRY(gpu->fill(call.scratch, 0, sizeof(int32_t)));
  size_t done = 0;
  if (observer)
    INGOT_TRY(observer(done));
  for (Launch &launch : call.launches) {
    if (!launch.skipped)
      INGOT_TRY(enqueue(launch));
    if (observer)
      INGOT_TRY(observer(++done));
  }
  return {};
}

Result<std::optional<std::string>> Executor::readFault(const Call &call) {
  int32_t fault = 0;
  INGOT_TRY(download(call.scratch, std::as_writable_bytes(std::span(&fault, 1))));
  if (fault == 0)
    return std::nullopt;
  const auto &faults = call.entry->graph->faults;
  if (fault < 0 || fault > std::ssize(faults))
    return fail("a kernel reported the unknown fault {}", fault);
  return explain(*faults[fault - 1], call.dimensions);
}

Status Executor::wait() { return communicator ? communicator->wait(*giveUp) : gpu->synchronize(); }

Status Executor::waitFor(const driver::Event &event) {
  return communicator ? communicator->wait(*giveUp, &event) : gpu->waitFor(event);
}

Status Executor::upload(driver::DeviceAddress destination, std::span<const std::byte> source) {
  for (size_t done = 0; done < source.size(); done += staging.size) {
    auto piece = staging.bytes().first(std::min(staging.size, source.size() - done));
    std::ranges::copy(source.subspan(done, piece.size()), piece.begin());
    INGOT_TRY(gpu->copyToDevice(destination + done, piece));
    INGOT_TRY(wait());
  }
  return {};
}

Status Executor::download(driver::DeviceAddress source, std::span<std::byte> destination) {
  for (size_t done = 0; done < destination.size(); done += staging.size) {
    auto piece = staging.bytes().first(std::min(staging.size, destination.size() - done));
    INGOT_TRY(gpu->copyToHost(piece, source + done));
    INGOT_TRY(wait());
    std::ranges::copy(piece, destination.subspan(done).begin());
  }
  return {};
}

} // namespace ingot::exec
