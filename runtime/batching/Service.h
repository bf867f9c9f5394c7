// Serves requests from any thread, on one thread of its own that alone touches the device.
#pragma once

#include "artifact/Reader.h"
#include "runtime/batching/Metrics.h"
#include "runtime/batching/Request.h"
#include "runtime/batching/ServiceOptions.h"
#include "runtime/team/Placement.h"

namespace ingot::batching {

/// Why a request was not accepted.
struct Refusal : Error {
  enum class Kind : uint8_t {
    /// A setting is out of range, a token is unknown, a span is misplaced, and the like.
    Invalid,
    /// The prompt does not fit the context or the pool.
    TooLong,
    QueueFull,
    /// The service is draining, or its device has failed.
    Unavailable,
  };
  Kind kind = Kind::Invalid;
};

/// Every method may be called from any thread. None calls the driver, and only `drain` and the
/// destructor wait for a step.
class Service {
public:
  /// Loads the model. `artifact` and the devices must outlive the service, and nothing else may use
  /// them meanwhile.
  static Result<std::unique_ptr<Service>>
  start(artifact::Reader &artifact, const Placement &placement, const ServiceOptions &options);
  static Result<std::unique_ptr<Service>> start(artifact::Reader &artifact, size_t target,
                                                driver::Device &device,
                                                const ServiceOptions &options) {
    return start(artifact, Placement::on(device, target), options);
  }
  /// Cancels what is unfinished.
  virtual ~Service() = default;

  /// Accepts all the requests or none. Callbacks may begin before this returns.
  virtual tl::expected<std::vector<RequestId>, Refusal> submit(std::vector<Request> requests) = 0;
  /// The request ends after the step under way. An id that has finished is ignored.
  virtual void cancel(RequestId id) = 0;
  /// Refuses new requests from now on, and returns once all that were accepted have finished.
  virtual void drain() = 0;

  /// Set for good once the device has failed. Every unfinished request has then failed too.
  virtual std::optional<Error> fault() const = 0;
  /// As of the latest step. They account for a request's end before its `onFinish` is called.
  virtual Metrics metrics() const = 0;
  /// The most tokens of a prompt and its reply: the context, or what the pool holds if less.
  virtual int64_t longestSequence() const = 0;
  /// For each GPU of this process.
  virtual std::vector<MemoryTaken> memoryTaken() const = 0;
};

} // namespace ingot::batching
