#include "compiler/reference/Evaluation.h"

#include "compiler/reference/RowMath.h"

using namespace mlir;

#include "compiler/reference/Evaluation.cpp.inc"

namespace ingot::reference {

int64_t Evaluation::rowCount(Type tensor) const {
  return std::ssize(request.tokens) - (llm::hasOutputRows(tensor) ? request.firstOutput : 0);
}

Rows Evaluation::multiply(Rows input, const Tensor &matrix) {
  const std::optional<Imitation> &imitation = request.imitation;
  if (!imitation)
    return linear(input, matrix);
  if (imitation->activations == ActivationRounding::Int8 && isQuantized(matrix.type)) {
    noise.round(input.values, roundToQ8);
    return linear(input, matrix);
  }
  auto narrow =
      imitation->activations == ActivationRounding::BF16 ? roundToBF16 : roundToF16Precision;
  noise.round(input.values, narrow);
  return linear(input, matrix, narrow);
}

} // namespace ingot::reference
