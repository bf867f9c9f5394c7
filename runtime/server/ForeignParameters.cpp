#include "runtime/server/ForeignParameters.h"

#include <nlohmann/json.hpp>

#include <algorithm>

namespace ingot::server {

/// Each has its neutral values. OpenAI's come first, then llama-server's, then vLLM's.
static constexpr std::string_view neutralValues = R"({
  "audio": [], "function_call": ["none", "auto"], "functions": [[]], "modalities": [["text"]],
  "moderation": [], "verbosity": ["medium"], "web_search_options": [],

  "adaptive_target": [-1], "dry_multiplier": [0], "dynatemp_range": [0], "grammar": [""],
  "grammar_lazy": [false], "grammar_triggers": [[]], "lora": [[]],
  "min_keep": [0, 1], "mirostat": [0], "n_indent": [0], "n_probs": [0], "parse_tool_calls": [true],
  "post_sampling_probs": [false], "preserved_tokens": [[]], "reasoning_budget_message": [""],
  "reasoning_control": [false], "reasoning_format": ["auto", "deepseek"], "response_fields": [[]],
  "return_tokens": [false], "t_max_predict_ms": [-1, 0], "t_max_prompt_ms": [-1, 0], "tfs_z": [1],
  "top_n_sigma": [-1, 0], "typ_p": [1], "typical_p": [1], "xtc_probability": [0],

  "allowed_token_ids": [], "bad_words": [[]], "chat_template": [], "documents": [[]],
  "guided_choice": [], "guided_grammar": [], "guided_json": [], "guided_regex": [],
  "include_reasoning": [true], "include_stop_str_in_output": [false], "length_penalty": [1],
  "logits_processors": [[]], "min_tokens": [0], "mm_processor_kwargs": [{}], "priority": [0],
  "prompt_embeds": [], "prompt_logprobs": [], "return_token_ids": [false],
  "return_tokens_as_token_ids": [false], "skip_special_tokens": [true], "structural_tag": [],
  "structured_outputs": [{}], "truncate_prompt_tokens": [], "use_beam_search": [false]
})";

/// llama-server's list of samplers is neutral if it has those of this server, in their order.
static bool isOwnOrder(const Json &samplers) {
  constexpr std::string_view own[] = {"penalties", "top_k", "top_p", "min_p", "temperature"};
  std::vector<std::string_view> order;
  for (const Json &name : samplers)
    if (name.is_string() && std::ranges::count(own, name.get_ref<const std::string &>()) > 0)
      order.emplace_back(name.get_ref<const std::string &>());
  return std::ranges::equal(order, own);
}

void checkForeignParameters(Fields &request) {
  static const Json table = *parseJson(neutralValues);
  for (const auto &[name, values] : table.get_ref<const Json::object_t &>())
    request.onlyNeutral(name, std::span(values.get_ref<const Json::array_t &>()));
  if (const Json *samplers = request.any("samplers"); samplers && !isOwnOrder(*samplers))
    request.refuse("samplers", "should have penalties, top_k, top_p, min_p and temperature, in "
                               "that order");

  // Bookkeeping, and hints on speed.
  request.pass({"metadata", "store", "prediction", "prompt_cache_key", "prompt_cache_retention",
                "request_id", "id_slot", "n_keep", "n_discard", "n_cache_reuse", "backend_sampling",
                "speculative.n_max", "speculative.n_min", "speculative.p_min"});
  // These tune something that the table keeps off.
  request.pass({"adaptive_decay", "dry_allowed_length", "dry_base", "dry_penalty_last_n",
                "dry_sequence_breakers", "dynatemp_exponent", "mirostat_eta", "mirostat_tau",
                "xtc_threshold", "early_stopping", "spaces_between_special_tokens"});
}

} // namespace ingot::server
