// Tensors that read from another as their rows are asked for.
#pragma once

#include "support/weights/Tensor.h"

#include <memory>

namespace ingot {

/// Output i is the tensor's output `sourceOf(i)`: a row of a matrix, or an element of a vector.
Tensor selectOutputs(const Tensor &tensor, int64_t count,
                     const std::function<int64_t(int64_t)> &sourceOf);

/// The ranges along one axis, end to end; `ranges` has each one's begin and end. Along a matrix's
/// rows they hold whole blocks. A vector becomes f32.
Tensor selectRanges(const Tensor &tensor, size_t axis, std::vector<int64_t> ranges);

/// The same elements as a matrix with a row for each index along the first axis.
Tensor flattenRows(const Tensor &tensor);

/// Transposes matrices of floats. One row of a result needs all of its source, so the matrices of
/// one Transposer share a buffer, which holds the one that was read last.
class Transposer {
public:
  Transposer();
  Tensor operator()(Tensor matrix) const;

private:
  struct Buffer;
  std::shared_ptr<Buffer> buffer;
};

} // namespace ingot
