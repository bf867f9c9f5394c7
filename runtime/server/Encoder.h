// Turns token sequences into embeddings with a plain graph, such as BERT.
#pragma once

#include "artifact/Reader.h"
#include "runtime/driver/Device.h"
#include "runtime/server/TextRequest.h"

namespace ingot::server {

struct EncoderOptions {
  /// Takes the place of the artifact's. If neither has one, a vector is the graph's own
  /// `sentence_embedding`, or else the mean.
  std::optional<schema::Pooling> pooling;
  /// The most tokens in one run, with padding, unless one text has more.
  int64_t batchTokens = 512;
  /// The most requests that may wait for the one that runs.
  int64_t queueLimit = 1024;
};

/// Every method may be called from any thread.
class Encoder {
public:
  /// `artifact` and `device` must outlive the encoder.
  static Result<std::unique_ptr<Encoder>> start(artifact::Reader &artifact, size_t target,
                                                driver::Device &device,
                                                const EncoderOptions &options);
  virtual ~Encoder() = default;

  /// A vector of length 1 for each input, cut to `dimensions` first. Gives up with an error once
  /// `isAbandoned` says so. The vectors are added to `charge`.
  virtual ApiResult<std::vector<std::vector<float>>>
  embed(std::span<const Prompt> inputs, std::optional<int64_t> dimensions, Charge &charge,
        const std::function<bool()> &isAbandoned) = 0;

  /// Set for good once the device has failed.
  virtual std::optional<Error> fault() const = 0;
};

} // namespace ingot::server
