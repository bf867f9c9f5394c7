// Reads an ONNX file into the `graph` dialect.
#pragma once

#include "compiler/graph/GraphModel.h"

namespace ingot::onnx {

struct Input {
  std::string name;
  /// A size with no name in the file is the symbol "NAME.AXIS".
  graph::TensorType type;
  /// If set, the nodes see this in every element, whatever the input holds.
  std::optional<int64_t> value;
};

/// What a graph is imported for.
enum class Purpose {
  /// A plain graph whose float32 ops keep float32's accuracy.
  ExactGraph,
  /// A plain graph whose quantized matrices all become weights of linear layers, with f16 scales.
  RoundedGraph,
  /// The same for a decoder, whose kernels check nothing and take no branches.
  Decoder,
};

/// May change the inputs' sizes before any node is imported, to state what the file does not: that
/// one size is the sum of two others, say.
using RefineInputs = llvm::function_ref<Purpose(llvm::MutableArrayRef<Input>)>;

/// The module is verified, with shape arithmetic folded and no dead or repeated op. Each op's
/// location names its node.
Result<graph::GraphModel> importOnnx(mlir::MLIRContext &context, const std::filesystem::path &path,
                                     RefineInputs refineInputs = {});

/// The folder that has the model's `file`, such as tokenizer.json: its own, or the one above a
/// folder called "onnx". Empty if neither has.
std::filesystem::path folderWith(const std::filesystem::path &model, std::string_view file);

} // namespace ingot::onnx
