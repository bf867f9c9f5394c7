// Runs the requests of a command that has one at a time, and waits for each.
#pragma once

#include "runtime/batching/Service.h"
#include "runtime/cli/Commands.h"

namespace ingot::cli {

class LocalService {
public:
  LocalService() = default;
  LocalService(const LocalService &) = delete;

  /// Loads the model. `options` add graphs, speculation and the order of pages to `limits`.
  Status start(artifact::Reader &artifact, const Placement &placement, const ModelOptions &options,
               batching::ServiceOptions limits);

  /// A request that is refused, or that fails, is an error.
  Result<batching::Outcome> complete(batching::Request request);

  const batching::Service *operator->() const { return service.get(); }

private:
  std::optional<Error> fault;
  std::unique_ptr<batching::Service> service;
};

} // namespace ingot::cli
