#include "runtime/cli/LocalService.h"

#include "runtime/cli/Model.h"

#include <future>

namespace ingot::cli {

Status LocalService::start(artifact::Reader &artifact, const Placement &placement,
                           const ModelOptions &options, batching::ServiceOptions limits) {
  limits.useGraph = !options.noGraph;
  limits.speculation = options.speculation;
  limits.pageOrder = pageOrder(options, placement.device());
  limits.onFault = [this](const Error &cause) { fault = cause; };
  INGOT_ASSIGN(service, batching::Service::start(artifact, placement, limits));
  return {};
}

Result<batching::Outcome> LocalService::complete(batching::Request request) {
  // The device's thread may still be inside the promise when this one wakes.
  auto promise = std::make_shared<std::promise<batching::Outcome>>();
  std::future<batching::Outcome> ending = promise->get_future();
  request.onFinish = [promise](const batching::Outcome &outcome) { promise->set_value(outcome); };
  std::vector<batching::Request> requests;
  requests.push_back(std::move(request));
  if (auto ids = service->submit(std::move(requests)); !ids)
    return fail("{}", ids.error().message);
  batching::Outcome outcome = ending.get();
  if (outcome.reason == batching::FinishReason::Failed)
    return fail("{}", fault ? fault->message : outcome.error);
  return outcome;
}

} // namespace ingot::cli
