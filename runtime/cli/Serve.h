// `ingot serve` and its options.
#pragma once

#include "runtime/batching/ServiceOptions.h"
#include "runtime/cli/Commands.h"
#include "runtime/server/AccessOptions.h"

namespace ingot::cli {

struct ServeOptions : ModelOptions {
  std::string host = "127.0.0.1";
  uint16_t port = 8080;
  server::AccessOptions access;
  /// The host memory of all requests together.
  size_t requestMebibytes = 512;
  /// Refuses unknown parameters.
  bool isStrict = false;
  /// -1 is no limit.
  int64_t reasoningBudget = -1;
  /// The longest that a stream is silent.
  double pingSeconds = 10;
  std::optional<std::string> alias;
  std::optional<std::string> chatTemplateFile;
  /// For the requests that choose none.
  SamplingChoices sampling;
  batching::ServiceOptions service;
};

Status serve(const ServeOptions &options);

} // namespace ingot::cli
