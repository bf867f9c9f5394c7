// What the import of one node works with, and the table of supported ops.
#pragma once

#include "compiler/graph/Evaluator.h"
#include "compiler/onnx/ImportOnnx.h"
#include "compiler/onnx/ModelFile.h"

#include <llvm/ADT/StringSet.h>

namespace ingot::onnx {

using graph::Function;
using Values = llvm::SmallVector<mlir::Value>;

/// The operands of a DequantizeLinear. `axis` is absent if there is one scale.
struct Dequantized {
  mlir::Value codes, scales, zeros;
  std::optional<int64_t> axis;
  int64_t blockSize = 0;
};

/// What all nodes of a model share.
struct Import {
  graph::GraphModel model;
  graph::Builder builder;
  Purpose purpose = Purpose::ExactGraph;
  /// Each `llm.weight`, and each constant of codes, by what it was made from.
  llvm::StringMap<mlir::Value> matrices;
  /// By their results, so that a product can take the codes themselves.
  llvm::DenseMap<mlir::Value, Dequantized> dequantized;
  /// The names of constants and of weights.
  llvm::StringSet<> names;

  /// `wanted`, or that with a suffix if it is taken.
  std::string uniqueName(const std::string &wanted);
  Result<mlir::Value> constant(const StoredTensor &tensor, const std::string &name);
  mlir::Value constant(graph::Constant data, const std::string &name);
  Result<mlir::Type> elementType(int64_t code);

  bool isDecoder() const { return purpose == Purpose::Decoder; }
  /// Whether a quantized matrix of this type is computed from its codes and scales as they are.
  bool dequantizesExactly(mlir::Type element) const {
    return purpose == Purpose::ExactGraph && element.isF32();
  }
};

using BoundAttributes = std::map<std::string, const Attribute *, std::less<>>;

class Node {
public:
  Node(Import &import, const NodeDefinition &definition, int64_t opset, Values inputs,
       BoundAttributes attributes)
      : import(import), builder(import.builder), definition(definition), opset(opset),
        inputs(std::move(inputs)), attributes(std::move(attributes)) {}

  /// Null if it is absent.
  mlir::Value input(size_t index) const { return index < inputs.size() ? inputs[index] : nullptr; }
  bool wants(size_t output) const;

  /// Null if it is absent. An attribute that nothing asks for, or asks for as another kind, makes
  /// the import fail.
  template <class T>
  const T *find(std::string_view name) {
    auto found = attributes.find(name);
    const T *value = found == attributes.end() ? nullptr : std::get_if<T>(&found->second->value);
    if (value)
      understood.insert(name);
    return value;
  }
  int64_t integer(std::string_view name, int64_t otherwise);
  bool flag(std::string_view name, bool otherwise = false) { return integer(name, otherwise) != 0; }
  float number(std::string_view name, float otherwise);
  std::string text(std::string_view name, const std::string &otherwise);
  /// The attribute `stash_type`: at most the f32 in which kernels compute.
  Result<mlir::Type> stashType();
  /// For attributes that do not change the result.
  void ignore(llvm::ArrayRef<std::string_view> names);
  Status checkAttributes() const;

  /// An axis of `rank` axes, where a negative one counts from the end.
  static Result<int64_t> axis(int64_t written, int64_t rank);
  /// The elements of an input that decides a shape. They may depend on the graph's inputs.
  Result<Shape> sizes(size_t index);
  /// The same for a list that older opsets have as an attribute. Absent if neither is there.
  Result<std::optional<Shape>> list(size_t index, std::string_view attribute);
  /// Makes axes count from the start, and requires them to be distinct axes of `rank`.
  Shape axes(llvm::ArrayRef<Dim> written, int64_t rank);
  /// The input is absent or has one of these ranks.
  Status expectRank(size_t index, llvm::ArrayRef<int64_t> ranks) const;

  Import &import;
  graph::Builder &builder;
  const NodeDefinition &definition;
  /// The version of the default domain.
  int64_t opset;
  Values inputs;

private:
  BoundAttributes attributes;
  llvm::StringSet<> understood;
};

/// The condition that `axis` is among `axes`.
Dim isAmong(Dim axis, llvm::ArrayRef<Dim> axes);
/// `options[index]`, for an index that is in range.
Dim pick(llvm::ArrayRef<Dim> options, Dim index);

/// Drops axes of size 1, which `Node::axes` has checked.
mlir::Value withoutAxes(graph::Builder &builder, mlir::Value tensor, llvm::ArrayRef<Dim> axes);

struct OpImporter {
  /// With "com.microsoft." before those of that domain.
  std::string_view name;
  /// The first `required` inputs must be there.
  size_t required;
  size_t mostInputs;
  /// An output that `wants` denies may be null.
  std::function<Result<Values>(Node &)> build;
};
inline constexpr size_t anyNumber = std::numeric_limits<size_t>::max();

std::vector<OpImporter> attentionOps();
std::vector<OpImporter> contribAttentionOps();
std::vector<OpImporter> elementwiseOps();
std::vector<OpImporter> indexingOps();
std::vector<OpImporter> layoutOps();
std::vector<OpImporter> linearOps();
std::vector<OpImporter> reductionOps();

/// Null for an unsupported op.
const OpImporter *findOp(std::string_view domain, std::string_view type);
/// `If` is inlined like a function.
inline bool isIf(const NodeDefinition &node) { return node.domain.empty() && node.type == "If"; }

} // namespace ingot::onnx
