// The figures of /metrics, in Prometheus's text format.
#include "runtime/server/Statistics.h"

#include <algorithm>

namespace ingot::server {
namespace {

std::string heading(std::string_view name, std::string_view type, std::string_view help) {
  return fmt::format("# HELP ingot_{0} {2}\n# TYPE ingot_{0} {1}\n", name, type, help);
}

/// As Prometheus has it, the name of a counter ends in `_total`.
template <class T>
std::string figure(std::string_view name, T value, std::string_view help) {
  return heading(name, name.ends_with("_total") ? "counter" : "gauge", help) +
         fmt::format("ingot_{} {}\n", name, value);
}

} // namespace

void Statistics::recordError(HttpStatus status) {
  std::scoped_lock lock(mutex);
  ++errors[status];
}

void Statistics::recordFirstToken(std::chrono::duration<double> wait) {
  std::scoped_lock lock(mutex);
  ++waits[std::ranges::lower_bound(waitBounds, wait.count()) - waitBounds.begin()];
  waitSeconds += wait.count();
}

void Statistics::recordEmbedding(int64_t tokens) {
  std::scoped_lock lock(mutex);
  embeddedTokens += tokens;
}

std::string Statistics::describe() const {
  std::scoped_lock lock(mutex);
  std::string text = heading("http_errors_total", "counter", "Error responses, by status.");
  for (auto [status, count] : errors)
    text += fmt::format("ingot_http_errors_total{{status=\"{}\"}} {}\n", static_cast<int>(status),
                        count);
  text += figure("embedded_tokens_total", embeddedTokens, "Tokens of embedded inputs.");

  text += heading("first_token_seconds", "histogram", "Time to a choice's first token.");
  int64_t count = 0;
  for (size_t index = 0; index < waits.size(); ++index) {
    count += waits[index];
    std::string bound = index < waitBounds.size() ? fmt::format("{}", waitBounds[index]) : "+Inf";
    text += fmt::format("ingot_first_token_seconds_bucket{{le=\"{}\"}} {}\n", bound, count);
  }
  return text +
         fmt::format("ingot_first_token_seconds_sum {}\ningot_first_token_seconds_count {}\n",
                     waitSeconds, count);
}

std::string describe(const MemoryBudget &budget) {
  return figure("request_memory_bytes", budget.heldBytes(), "Host memory that requests hold.") +
         figure("request_memory_limit_bytes", budget.size(), "The most that they may hold.");
}

std::string describe(const batching::Metrics &metrics) {
  std::string text;
  text += figure("requests_running", metrics.runningRequests, "Choices that hold pages.");
  text += figure("requests_waiting", metrics.waitingRequests, "Choices queued or preempted.");
  text += figure("requests_finished_total", metrics.finishedRequests, "Choices that have ended.");
  text +=
      figure("requests_cancelled_total", metrics.cancelledRequests, "Choices whose client left.");
  text += figure("requests_failed_total", metrics.failedRequests, "Choices that failed.");
  text += figure("prompt_tokens_total", metrics.promptTokens, "Tokens of prompts.");
  text += figure("cached_tokens_total", metrics.cachedTokens,
                 "Prompt tokens found in the prefix cache.");
  text += figure("generated_tokens_total", metrics.generatedTokens, "Tokens of replies.");
  text += figure("host_sampled_tokens_total", metrics.hostSampledTokens,
                 "Tokens not sampled on the GPU.");
  text += figure("draft_tokens_total", metrics.draftTokens, "Tokens that were drafted.");
  text += figure("accepted_draft_tokens_total", metrics.acceptedTokens,
                 "Drafted tokens that the model drew too.");
  text +=
      figure("preemptions_total", metrics.preemptions, "Times that a choice gave up its pages.");
  text += figure("steps_total", metrics.steps, "Steps of the model.");
  text += figure("step_tokens_total", metrics.stepTokens, "Tokens in all steps.");
  text += figure("step_seconds_total", metrics.stepSeconds, "Time in all steps.");

  auto addPools = [&](std::string_view name, int64_t batching::PoolMetrics::*value,
                      std::string_view help) {
    text += heading(name, "gauge", help);
    for (size_t pool = 0; pool < metrics.pools.size(); ++pool)
      text += fmt::format("ingot_{}{{pool=\"{}\"}} {}\n", name, pool, metrics.pools[pool].*value);
  };
  addPools("kv_page_tokens", &batching::PoolMetrics::pageTokens, "Tokens in a page.");
  addPools("kv_pages", &batching::PoolMetrics::pages, "Pages in the pool.");
  addPools("kv_pages_in_use", &batching::PoolMetrics::pagesInUse, "Pages that choices hold.");
  addPools("kv_pages_cached", &batching::PoolMetrics::pagesCached,
           "Pages kept for the prefix cache.");
  return text;
}

} // namespace ingot::server
