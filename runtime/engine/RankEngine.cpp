#include "runtime/engine/RankEngine.h"

#include "runtime/loading/Upload.h"

namespace ingot {

static constexpr size_t inspectionBytes = 1 << 20;

Status RankEngine::load(artifact::Reader &artifact, const Capacity &capacity, WeightData weights,
                        bool inCluster) {
  const DecoderProgram &program = decoderProgram;
  INGOT_ASSIGN(kernels, LoadedKernels::load(artifact, *program.target,
                                            {program.entry, program.sampler}, gpu));
  // Only ROCm is known to replay stale inputs, and without weights no result is used.
  if (gpu.info().vendor == driver::Vendor::Amd && weights == WeightData::Upload) {
    INGOT_ASSIGN(replayCheck,
                 ReplayCheck::load(gpu, program, inCluster ? communicator.get() : nullptr));
  }
  INGOT_ASSIGN(buffers, DeviceMemory::allocate(gpu, program, capacity));
  INGOT_ASSIGN(staging, gpu.allocatePinned(inspectionBytes));
  if (weights == WeightData::Upload)
    INGOT_TRY(uploadWeights(artifact, gpu, buffers.weights));
  // The pools stay as they are: kernels must cope with whatever a page held before.
  return clearPageTables(gpu, buffers);
}

/// Takes the next `bytes` of a handover buffer.
static Result<std::span<std::byte>> takeFront(std::span<std::byte> &rest, uint64_t bytes) {
  if (bytes > rest.size())
    return fail("a step hands {} bytes from one GPU to the next, and {} were planned", bytes,
                rest.size());
  return std::exchange(rest, rest.subspan(bytes)).first(bytes);
}

Status RankEngine::launchAll(StepPlan &plan, const LaunchObserver &observer) {
  std::span<std::byte> received = buffers.received.bytes();
  std::span<std::byte> sent = buffers.sent.bytes();
  std::vector<void *> pointers;
  auto enqueue = [&](PlannedLaunch &launch) -> Status {
    std::vector<uint64_t> &arguments = launch.arguments;
    uint64_t floats = launch.transferBytes / sizeof(float);
    switch (launch.launch->transfer) {
    case schema::Transfer::AllReduce:
      return communicator->allReduce(arguments[0], arguments[1], floats);
    case schema::Transfer::AllGather:
      return communicator->allGather(arguments[0], arguments[1], floats);
    case schema::Transfer::Send: {
      INGOT_ASSIGN(auto bytes, takeFront(sent, launch.transferBytes));
      return gpu.copyToHost(bytes, arguments[0]);
    }
    case schema::Transfer::Receive: {
      INGOT_ASSIGN(auto bytes, takeFront(received, launch.transferBytes));
      return gpu.copyToDevice(arguments[0], bytes);
    }
    case schema::Transfer::None:
      break;
    }
    pointers.clear();
    for (uint64_t &value : arguments)
      pointers.push_back(&value);
    return gpu.launch(kernels.functions[launch.launch->kernel], launch.shape, pointers);
  };

  size_t done = 0;
  auto notify = [&] { return observer ? observer(plan, done) : Status(); };
  INGOT_TRY(notify());
  for (PlannedLaunch &launch : plan.launches) {
    if (!launch.skipped)
      INGOT_TRY(enqueue(launch));
    ++done;
    INGOT_TRY(notify());
  }
  return {};
}

Status RankEngine::launchPlainly(const StepOrder &order, const LaunchObserver &observer) {
  if (plainPlan.shape != order.shape || plainKernels != order.kernels) {
    INGOT_ASSIGN(plainPlan, planStep(decoderProgram, buffers, order.shape, order.kernels));
    plainKernels = order.kernels;
  }
  latestPlan = &plainPlan;
  return launchAll(plainPlan, observer);
}

Result<RankEngine::RecordedStep> RankEngine::record(const StepOrder &order) {
  RecordedStep recorded;
  INGOT_ASSIGN(recorded.plan, planStep(decoderProgram, buffers, order.shape, order.kernels));
  auto launch = [&] { return launchAll(recorded.plan, {}); };
  auto launchChecked = [&] {
    return replayCheck ? replayCheck->surround(decoderProgram, buffers, recorded.plan, launch)
                       : launch();
  };
  INGOT_ASSIGN(recorded.graph, gpu.capture(launchChecked));
  return recorded;
}

Status RankEngine::replay(const StepOrder &order, std::span<const Upload> uploads) {
  std::pair key(order.shape, order.kernels);
  auto found = graphs.find(key);
  if (found == graphs.end()) {
    INGOT_ASSIGN(RecordedStep recorded, record(order));
    found = graphs.emplace(key, std::move(recorded)).first;
  }
  latestPlan = &found->second.plan;
  if (replayCheck)
    INGOT_TRY(replayCheck->sendStamp(uploads));
  INGOT_TRY(gpu.replay(found->second.graph));
  return replayCheck ? replayCheck->fetchReceipts() : Status();
}

Status RankEngine::copyResults(const StepOrder &order) {
  size_t rowBytes = decoderProgram.decoder->logit_count * sizeof(float);
  std::byte *next = buffers.logits.host.bytes().data();
  for (auto [first, count] : order.hostLogits) {
    INGOT_TRY(gpu.copyToHost({next, count * rowBytes},
                             buffers.logits.device.address() + first * rowBytes));
    next += count * rowBytes;
  }
  if (order.picks == 0)
    return {};
  return gpu.copyToHost(buffers.picks.host.bytes().first(order.picks * sizeof(sampling::Pick)),
                        buffers.picks.device.address());
}

Status RankEngine::run(const StepOrder &order, const LaunchObserver &observer, bool hasResults) {
  INGOT_ASSIGN(std::vector<Upload> uploads, copyInputs(gpu, decoderProgram, buffers, order));
  INGOT_TRY(order.asGraph ? replay(order, uploads) : launchPlainly(order, observer));
  if (hasResults)
    INGOT_TRY(copyResults(order));
  return wait();
}

Status RankEngine::wait() { return communicator ? communicator->wait(giveUp) : gpu.synchronize(); }

Status RankEngine::upload(driver::DeviceAddress destination, std::span<const std::byte> source) {
  for (size_t done = 0; done < source.size(); done += staging.size) {
    auto piece = staging.bytes().first(std::min(staging.size, source.size() - done));
    std::ranges::copy(source.subspan(done, piece.size()), piece.begin());
    INGOT_TRY(gpu.copyToDevice(destination + done, piece));
    INGOT_TRY(wait());
  }
  return {};
}

Status RankEngine::download(driver::DeviceAddress source, std::span<std::byte> destination) {
  for (size_t done = 0; done < destination.size(); done += staging.size) {
    auto piece = staging.bytes().first(std::min(staging.size, destination.size() - done));
    INGOT_TRY(gpu.copyToHost(piece, source + done));
    INGOT_TRY(wait());
    std::ranges::copy(piece, destination.subspan(done).begin());
  }
  return {};
}

} // namespace ingot
