// The weights that an artifact stores: those that some target's program uses, each once.
#pragma once

#include "artifact/Writer.h"
#include "codegen/weights/Packing.h"
#include "dialects/graph/Constant.h"
#include "dialects/kernel/KernelDialect.h"

namespace ingot {

class WeightTable {
public:
  WeightTable(const Weights &weights, const graph::Constants &constants)
      : weights(weights), constants(constants) {}

  uint32_t indexOf(kernel::WeightOp weight);
  uint32_t indexOf(kernel::TableOp table);

  /// With `synthetic`, the model's weights get a size and no data.
  Result<std::vector<std::unique_ptr<schema::WeightT>>> write(artifact::Writer &writer,
                                                              bool synthetic) const;

private:
  struct Entry {
    std::string name;
    /// Set for a tiled matrix.
    std::optional<Tiling> tiling;
    /// How many matrices its rows make: more than one for experts.
    int64_t matrices = 1;
    /// Set for a table that the compiler computed.
    mlir::DenseArrayAttr table;
    /// Set for a plain graph's constant, which keeps its type.
    const graph::Constant *constant = nullptr;
  };

  uint32_t indexOf(std::pair<mlir::Attribute, mlir::Type> key, const Entry &entry);
  schema::WeightT describe(const Entry &entry) const;

  const Weights &weights;
  const graph::Constants &constants;
  std::vector<Entry> entries;
  llvm::DenseMap<std::pair<mlir::Attribute, mlir::Type>, uint32_t> indices;
};

} // namespace ingot
