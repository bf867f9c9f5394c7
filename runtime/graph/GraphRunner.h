// Runs an artifact's plain graph on tensors of the host, at any size.
#pragma once

#include "runtime/exec/Executor.h"

namespace ingot {

/// Row-major elements in the host's byte order.
struct HostTensor {
  schema::ElementType type = schema::ElementType::Float32;
  std::vector<int64_t> shape;
  std::vector<std::byte> bytes;

  template <class T>
  std::span<const T> as() const {
    return {reinterpret_cast<const T *>(bytes.data()), bytes.size() / sizeof(T)};
  }
};

using HostTensors = std::map<std::string, HostTensor, std::less<>>;

/// Converts to Error, so INGOT_TRY and INGOT_ASSIGN pass it on.
struct GraphError : Error {
  /// The inputs are at fault: a name, a type, a shape, an index, or more memory than there is. The
  /// runner stays usable.
  bool badInput = false;
};

/// The entry point of a target's plain graph, with its inputs and outputs; null if there is none.
const schema::EntryPointT *findPlainGraph(const schema::HeaderT &header, size_t target = 0);

/// One thread at a time may use it.
class GraphRunner {
public:
  /// Checks and uploads the artifact's data. `artifact` and `device` must outlive the runner.
  static Result<GraphRunner> load(artifact::Reader &artifact, size_t target,
                                  driver::Device &device);

  /// Takes exactly the graph's inputs, and waits for its outputs.
  tl::expected<HostTensors, GraphError> run(const HostTensors &inputs);

  const schema::EntryPointT &entryPoint() const { return *entry; }
  const exec::Executor &executor() const { return gpu; }
  /// That of the latest run.
  const exec::Call &latestCall() const { return call; }

private:
  using BufferMap = std::map<std::string, driver::DeviceBuffer, std::less<>>;

  GraphRunner(driver::Device &device, const schema::EntryPointT &entry)
      : gpu(device), entry(&entry) {}

  /// Grows the buffers to what these dimensions need.
  tl::expected<exec::Buffers, GraphError> reserve(const exec::Dimensions &dimensions);
  Result<HostTensors> fetchOutputs();

  exec::Executor gpu;
  const schema::EntryPointT *entry;
  BufferMap inputBuffers;
  BufferMap outputBuffers;
  driver::DeviceBuffer scratch;
  exec::Call call;
};

} // namespace ingot
