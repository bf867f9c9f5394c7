// What an `ingot_model` holds.
#pragma once

#include "runtime/batching/Service.h"
#include "runtime/capi/Boundary.h"
#include "runtime/graph/GraphRunner.h"
#include "runtime/server/TextModel.h"

#include <mutex>

namespace ingot::capi {

/// A graph's inputs as `ingot_graph_input` shows them. The tensors point into `shapes`.
struct GraphSignature {
  static GraphSignature of(const schema::EntryPointT &entry);

  std::vector<std::vector<int64_t>> shapes;
  std::vector<ingot_tensor> inputs;
};

/// Has either a service or a graph. Each member may use those before it.
struct Model {
  artifact::Reader artifact;
  std::optional<server::TextModel> text;
  Placement placement;

  std::unique_ptr<batching::Service> service;

  std::optional<GraphRunner> graph;
  GraphSignature signature;
  std::mutex graphTurn;
};

} // namespace ingot::capi

/// Shared only with a request that is being cancelled.
struct ingot_model {
  std::shared_ptr<ingot::capi::Model> loaded;
};
