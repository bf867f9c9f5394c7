// The interface by which an op tells the reference interpreter what it means.
#pragma once

#include "compiler/reference/KernelNoise.h"
#include "compiler/reference/Request.h"
#include "dialects/llm/LlmDialect.h"
#include "support/weights/Tensor.h"

#include <variant>

namespace ingot::reference {

struct Cache {
  Rows keys;
  Rows values;
};

/// The batch is the request itself, so it holds nothing.
using Datum = std::variant<std::monostate, Rows, Tensor, Cache>;

/// What a function leaves for those after it.
struct Handover {
  llvm::DenseMap<uint64_t, Rows> taps;
  llvm::StringMap<Cache> caches;
  Rows remembered;
};

/// One run of the interpreter, as an op sees it.
class Evaluation {
public:
  Evaluation(const Weights &weights, const Request &request)
      : weights(weights), request(request),
        noise(request.imitation ? request.imitation->sample : 0) {}

  template <class T>
  const T &get(mlir::Value operand) const {
    return std::get<T>(live.at(operand).datum);
  }
  std::vector<float> getVector(mlir::Value weight) const { return get<Tensor>(weight).decodeAll(); }
  int64_t rowCount(mlir::Type tensor) const;
  /// A linear layer. In an imitation, its input is rounded as the kernels round it.
  Rows multiply(Rows input, const Tensor &matrix);

  const Weights &weights;
  /// The drafter has tokens of its own.
  Request request;
  KernelNoise noise;
  Response response;
  Handover handover;

protected:
  struct LiveValue {
    Datum datum;
    unsigned usesLeft = 0;
    /// What this run computed, if a checkpoint has replaced it.
    std::optional<Datum> replaced;
  };

  llvm::DenseMap<mlir::Value, LiveValue> live;
};

/// Gives the ops of the `llm` dialect their models.
void registerEvaluationModels(mlir::DialectRegistry &registry);

} // namespace ingot::reference

#include "compiler/reference/Evaluation.h.inc"
