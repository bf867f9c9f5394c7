// Turns token sequences into embeddings with a plain graph, such as BERT.
#include "runtime/server/Encoder.h"

#include "runtime/graph/GraphRunner.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <mutex>
#include <numeric>

namespace ingot::server {
namespace {

using schema::ElementType;
using schema::Pooling;
using Buffers = std::vector<std::unique_ptr<schema::BufferT>>;
using Batch = std::vector<std::span<const uint32_t>>;
using Vector = std::vector<float>;

const schema::BufferT *findBuffer(const Buffers &buffers, std::string_view name) {
  auto found = std::ranges::find(buffers, name, &schema::BufferT::name);
  return found == buffers.end() ? nullptr : found->get();
}

Status checkInputs(const Buffers &inputs) {
  if (!findBuffer(inputs, "input_ids"))
    return fail("the graph has no input 'input_ids', so it is no text encoder");
  for (const auto &input : inputs) {
    bool isKnown = input->name == "input_ids" || input->name == "attention_mask" ||
                   input->name == "token_type_ids" || input->name == "position_ids";
    bool isInteger = input->type == ElementType::Int64 || input->type == ElementType::Int32;
    if (!isKnown || !isInteger || input->shape.size() != 2)
      return fail("the server cannot supply the graph's input '{}'; it has input_ids, "
                  "attention_mask, token_type_ids and position_ids, as integers [batch, sequence]",
                  input->name);
  }
  return {};
}

Result<const schema::BufferT *> chooseOutput(const Buffers &outputs, bool mustPool) {
  const schema::BufferT *output = mustPool ? nullptr : findBuffer(outputs, "sentence_embedding");
  for (const char *name : {"last_hidden_state", "token_embeddings"})
    output = output ? output : findBuffer(outputs, name);
  if (!output && outputs.size() == 1 && outputs[0]->name != "logits")
    output = outputs[0].get();
  bool isFloat =
      output && (output->type == ElementType::Float32 || output->type == ElementType::Float16);
  if (!isFloat || output->shape.size() > 3 || output->shape.size() < (mustPool ? 3 : 2))
    return fail("the graph has no f32 or f16 output such as 'last_hidden_state' [batch, sequence, "
                "width] or, without --pooling, 'sentence_embedding' [batch, width]");
  return output;
}

template <class T>
std::vector<std::byte> fillInput(std::string_view name, const Batch &batch, size_t length) {
  std::vector<T> values(batch.size() * length);
  for (size_t row = 0; row < batch.size(); ++row) {
    auto start = values.begin() + row * length;
    if (name == "input_ids")
      std::ranges::copy(batch[row], start);
    else if (name == "attention_mask")
      std::fill_n(start, batch[row].size(), 1);
    else if (name == "position_ids")
      std::iota(start, start + batch[row].size(), 0);
  }
  std::span<const std::byte> bytes = std::as_bytes(std::span(values));
  return {bytes.begin(), bytes.end()};
}

/// A token's share in a text's vector, which is scaled afterwards. So the two means are alike.
double weightOf(Pooling pooling, size_t position, size_t count) {
  if (pooling == Pooling::First || pooling == Pooling::Last)
    return position == (pooling == Pooling::First ? 0 : count - 1);
  return pooling == Pooling::WeightedMean ? position + 1 : 1;
}

/// Pools `count` rows of a tensor from `first` on, cut to `width`, and scales that to length 1.
Result<Vector> poolRows(const HostTensor &tensor, Pooling pooling, size_t first, size_t count,
                        size_t width) {
  std::vector<double> sum(width);
  for (size_t position = 0; position < count; ++position) {
    double weight = weightOf(pooling, position, count);
    for (size_t column = 0; column < width && weight != 0; ++column) {
      size_t index = (first + position) * tensor.shape.back() + column;
      double value = tensor.type == ElementType::Float16
                         ? static_cast<float>(tensor.as<_Float16>()[index])
                         : tensor.as<float>()[index];
      if (pooling != Pooling::Maximum)
        sum[column] += weight * value;
      else if (position == 0 || value > sum[column] || std::isnan(value))
        sum[column] = value;
    }
  }
  double length = std::sqrt(std::inner_product(sum.begin(), sum.end(), sum.begin(), 0.0));
  if (!std::isfinite(length))
    return fail("the model's output is not finite");
  Vector vector(width);
  std::ranges::transform(sum, vector.begin(),
                         [&](double x) { return length > 0 ? x / length : 0; });
  return vector;
}

class GraphEncoder final : public Encoder {
public:
  GraphEncoder(GraphRunner loaded, const schema::BufferT &output, const EncoderOptions &options)
      : runner(std::move(loaded)), inputs(runner.entryPoint().inputs), output(output),
        options(options) {}

  ApiResult<std::vector<Vector>> embed(std::span<const Prompt> texts,
                                       std::optional<int64_t> dimensions, Charge &charge,
                                       const std::function<bool()> &isAbandoned) override {
    // Copies of the pointer count the requests under way.
    std::shared_ptr<int> ticket = tickets;
    if (ticket.use_count() - 2 > options.queueLimit)
      return failWith(HttpStatus::TooManyRequests, "the queue is full", {}, "queue_full");

    // Longest first: neighbours need little padding, and one that is too long is found at once.
    std::vector<size_t> order(texts.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, std::greater(),
                      [&](size_t index) { return texts[index].tokens.size(); });
    std::vector<Vector> vectors(texts.size());
    for (size_t done = 0; done < order.size();) {
      Batch batch;
      while (done + batch.size() < order.size() &&
             canJoin(batch, texts[order[done + batch.size()]].tokens.size()))
        batch.emplace_back(texts[order[done + batch.size()]].tokens);
      INGOT_ASSIGN(HostTensor hidden, run(batch, charge, isAbandoned));
      // Only now is the width known.
      if (done == 0) {
        size_t width = std::min(dimensions.value_or(INT64_MAX), hidden.shape.back());
        INGOT_TRY(charge.add(texts.size() * width * sizeof(float), "the vectors"));
      }
      for (size_t row = 0; row < batch.size(); ++row) {
        INGOT_ASSIGN(vectors[order[done++]], pool(hidden, row, batch[row].size(), dimensions));
      }
    }
    return vectors;
  }

  std::optional<Error> fault() const override {
    return hasFailed ? std::optional(deviceFault) : std::nullopt;
  }

private:
  bool canJoin(const Batch &batch, size_t length) const {
    if (batch.empty())
      return true;
    bool hasFixedBatch = inputs.front()->shape[0]->terms.back().op() == schema::Operator::Constant;
    bool canPad = findBuffer(inputs, "attention_mask") != nullptr;
    return !hasFixedBatch && (canPad || length == batch.front().size()) &&
           (std::ssize(batch) + 1) * std::ssize(batch.front()) <= options.batchTokens;
  }

  ApiResult<HostTensor> run(const Batch &batch, const Charge &request,
                            const std::function<bool()> &isAbandoned) {
    // Before the inputs are made, so that only one request has any.
    std::scoped_lock lock(deviceMutex);
    int64_t length = std::ssize(batch.front());
    INGOT_ASSIGN(Charge charge,
                 request.hold((inputs.size() + 1) * batch.size() * length * sizeof(int64_t),
                              "the model's inputs"));
    HostTensors tensors;
    for (const auto &input : inputs) {
      auto fill = input->type == ElementType::Int64 ? fillInput<int64_t> : fillInput<int32_t>;
      tensors[input->name] = {
          input->type, {std::ssize(batch), length}, fill(input->name, batch, length)};
    }

    if (hasFailed)
      return failWith(HttpStatus::Unavailable, deviceFault.message);
    if (isAbandoned())
      return failWith(HttpStatus::BadRequest, "the client has left");
    auto outputs = runner.run(tensors);
    if (!outputs && outputs.error().badInput)
      return badParameter("input",
                          fmt::format("has a text of {} tokens, which the model cannot take: {}",
                                      length, outputs.error().message));
    if (!outputs) {
      deviceFault = {"the device has failed: " + outputs.error().message};
      hasFailed = true;
      return failWith(HttpStatus::InternalError, deviceFault.message);
    }
    HostTensor &hidden = outputs->at(output.name);
    if (hidden.shape[0] != std::ssize(batch) ||
        (hidden.shape.size() == 3 && hidden.shape[1] != length))
      return failWith(HttpStatus::InternalError,
                      fmt::format("the output '{}' has no row for each input", output.name));
    return std::move(hidden);
  }

  ApiResult<Vector> pool(const HostTensor &hidden, size_t row, size_t length,
                         std::optional<int64_t> dimensions) const {
    int64_t width = hidden.shape.back();
    if (dimensions > width)
      return badParameter("dimensions", fmt::format("exceeds the model's {}", width));
    bool isPooled = hidden.shape.size() == 2;
    size_t first = isPooled ? row : row * hidden.shape[1];
    return poolRows(hidden, options.pooling.value_or(Pooling::Mean), first, isPooled ? 1 : length,
                    dimensions.value_or(width))
        .map_error([](Error error) {
          return ApiError(HttpStatus::InternalError, std::move(error.message));
        });
  }

  std::mutex deviceMutex;
  GraphRunner runner;
  const Buffers &inputs;
  const schema::BufferT &output;
  const EncoderOptions options;
  const std::shared_ptr<int> tickets = std::make_shared<int>();
  /// Written once, before `hasFailed`, so that /health never waits for the device.
  Error deviceFault;
  std::atomic<bool> hasFailed = false;
};

} // namespace

Result<std::unique_ptr<Encoder>> Encoder::start(artifact::Reader &artifact, size_t target,
                                                driver::Device &device,
                                                const EncoderOptions &options) {
  const schema::EntryPointT *graph = findPlainGraph(artifact.header(), target);
  if (!graph)
    return fail("{} has neither a decoder nor a graph", artifact.path().string());
  INGOT_TRY(checkInputs(graph->inputs));
  EncoderOptions chosen = options;
  if (!chosen.pooling && artifact.header().pooling != Pooling::Undeclared)
    chosen.pooling = artifact.header().pooling;
  INGOT_ASSIGN(const schema::BufferT *output,
               chooseOutput(graph->outputs, chosen.pooling.has_value()));
  INGOT_ASSIGN(GraphRunner runner, GraphRunner::load(artifact, target, device));
  return std::make_unique<GraphEncoder>(std::move(runner), *output, chosen);
}

} // namespace ingot::server
