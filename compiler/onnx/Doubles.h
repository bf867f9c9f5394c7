// Removes the doubles of a plain graph, whose kernels have no such type.
#pragma once

#include "compiler/graph/GraphModel.h"

namespace ingot::onnx {

/// Makes each double an f32 that is its correctly rounded value, or fails and names the node for
/// which that would take arithmetic in double.
Status narrowDoubles(graph::GraphModel &model);

} // namespace ingot::onnx
