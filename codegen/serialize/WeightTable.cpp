#include "codegen/serialize/WeightTable.h"

#include "codegen/weights/Packing.h"
#include "dialects/graph/Builder.h"
#include "support/Progress.h"

using namespace mlir;

namespace ingot {

/// Each matrix is tiled on its own, so that kernels find an expert's by an offset.
static Status packStack(const Tensor &tensor, int64_t matrices, Tiling tiling,
                        const ByteSink &sink) {
  int64_t rows = tensor.rows() / matrices;
  for (int64_t index = 0; index < matrices; ++index)
    INGOT_TRY(packTiled(sliceRows(tensor, index * rows, rows), tiling, sink));
  return {};
}

uint32_t WeightTable::indexOf(std::pair<Attribute, Type> key, const Entry &entry) {
  auto [found, isNew] = indices.try_emplace(key, entries.size());
  if (isNew)
    entries.push_back(entry);
  return found->second;
}

uint32_t WeightTable::indexOf(kernel::WeightOp weight) {
  Entry entry = {weight.getName().str()};
  if (weight.getConstant())
    entry.constant = &constants.at(entry.name);
  if (auto matrix = dyn_cast<kernel::MatrixType>(weight.getType())) {
    entry.tiling = {matrix.getWeight().getFormat(), matrix.getScaled()};
    entry.matrices = llvm::product_of(matrix.getWeight().getShape().drop_back(2));
  }
  return indexOf({weight->getAttrDictionary(), weight.getType()}, entry);
}

/// A piece at a time, with each nibble widened to a byte.
static Status writeConstant(const graph::Constant &constant, const ByteSink &sink) {
  constexpr int64_t pieceBytes = 1 << 20;
  int64_t bytes = constant.count() * graph::bytesOfElement(constant.element);
  std::vector<std::byte> widened;
  for (int64_t first = 0; first < bytes; first += pieceBytes) {
    int64_t size = std::min(pieceBytes, bytes - first);
    widened.clear();
    for (int64_t index = first; constant.nibbles && index < first + size; ++index)
      widened.push_back(static_cast<std::byte>(constant.integerAt(index)));
    INGOT_TRY(sink(constant.nibbles ? widened : constant.bytes.subspan(first, size)));
  }
  return {};
}

uint32_t WeightTable::indexOf(kernel::TableOp table) {
  return indexOf({table.getValues(), table.getType()},
                 {.name = table.getName().str(), .table = cast<DenseArrayAttr>(table.getValues())});
}

schema::WeightT WeightTable::describe(const Entry &entry) const {
  schema::WeightT weight;
  weight.name = entry.name;
  if (const graph::Constant *constant = entry.constant) {
    weight.shape = constant->shape;
    weight.layout = graph::elementName(constant->element);
    weight.data = std::make_unique<schema::Blob>(
        0, constant->count() * graph::bytesOfElement(constant->element), 0);
    return weight;
  }
  weight.shape = entry.table ? std::vector{entry.table.getSize()} : weights.at(entry.name).shape;
  int64_t bytes = llvm::product_of(weight.shape) * sizeof(float);
  if (entry.tiling) {
    weight.layout = fmt::format("tiled {}", nameOf(entry.tiling->type));
    const Tensor &tensor = weights.at(entry.name);
    bytes = entry.matrices *
            tiledBytes(*entry.tiling, tensor.rows() / entry.matrices, tensor.columns());
  } else {
    weight.layout = entry.table && entry.table.getElementType().isInteger() ? "i32" : "f32";
  }
  weight.data = std::make_unique<schema::Blob>(0, bytes, 0);
  return weight;
}

Result<std::vector<std::unique_ptr<schema::WeightT>>> WeightTable::write(artifact::Writer &writer,
                                                                         bool synthetic) const {
  std::vector<std::unique_ptr<schema::WeightT>> described;
  uint64_t totalBytes = 0;
  for (const Entry &entry : entries) {
    described.push_back(std::make_unique<schema::WeightT>(describe(entry)));
    totalBytes += described.back()->data->size();
  }

  Progress progress("packing weights", totalBytes);
  Status written;
  auto sink = [&](std::span<const std::byte> bytes) {
    progress.advance(bytes.size());
    return written = writer.append(bytes);
  };
  for (auto [entry, weight] : llvm::zip(entries, described)) {
    if (synthetic && !entry.table)
      continue;
    if (entry.table) {
      INGOT_TRY(sink(std::as_bytes(std::span(entry.table.getRawData()))));
    } else if (entry.constant) {
      INGOT_TRY(writeConstant(*entry.constant, sink));
    } else if (!entry.tiling) {
      std::vector<float> values = weights.at(entry.name).decodeAll();
      INGOT_TRY(sink(std::as_bytes(std::span(values))));
    } else if (Status packed =
                   packStack(weights.at(entry.name), entry.matrices, *entry.tiling, sink);
               !packed) {
      INGOT_TRY(written);
      return fail("the tensor '{}' {}", entry.name, packed.error().message);
    }
    INGOT_ASSIGN(*weight->data, writer.endBlob());
  }
  return described;
}

} // namespace ingot
