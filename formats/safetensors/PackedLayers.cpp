#include "formats/safetensors/PackedLayers.h"

#include "formats/safetensors/PackedMatrix.h"
#include "support/weights/InputOrder.h"
#include "support/weights/NarrowFloats.h"

#include <fmt/format.h>

#include <algorithm>

namespace ingot {
namespace {

constexpr std::string_view codesSuffix = ".qweight";
/// An input order is a tensor of f32, which counts exactly up to here.
constexpr int64_t maxInputs = int64_t{1} << 24;

int64_t wordsFor(int64_t fields, int64_t bits) { return (fields * bits + 31) / 32; }

class LayerReader {
public:
  LayerReader(StoredTensors &stored, const QuantizationSettings &settings, std::string layer)
      : stored(stored), settings(settings), layer(std::move(layer)) {}

  Result<PackedMatrix> read() && {
    matrix.format = settings.format;
    INGOT_ASSIGN(matrix.codes, take("qweight", 2, /*isFloat=*/false));
    INGOT_ASSIGN(matrix.zeros, take("qzeros", 2, /*isFloat=*/false));
    INGOT_ASSIGN(matrix.scales, take("scales", 2, /*isFloat=*/true));
    if (stored.contains(nameOf("g_idx"))) {
      INGOT_ASSIGN(indices, take("g_idx", 1, /*isFloat=*/false));
    }
    INGOT_TRY(readSizes());
    INGOT_TRY(checkScales());
    INGOT_TRY(checkConvention());
    INGOT_ASSIGN(std::vector<int32_t> groupOf, hasIndices() ? readGroups() : consecutiveGroups());
    matrix.plan = planColumns(matrix.bits, groupOf, groups());
    return std::move(matrix);
  }

private:
  std::string nameOf(std::string_view part) const { return fmt::format("{}.{}", layer, part); }
  int64_t groups() const { return matrix.scales.shape[0]; }

  Result<StoredTensor> take(std::string_view part, size_t rank, bool isFloat) {
    auto node = stored.extract(nameOf(part));
    if (!node)
      return fail("the tensor '{}' is missing", nameOf(part));
    const StoredTensor &tensor = node.mapped();
    if (tensor.floatType.has_value() != isFloat)
      return fail("the tensor '{}' should hold {}", nameOf(part), isFloat ? "floats" : "I32");
    if (tensor.shape.size() != rank || tensor.bytes.empty())
      return fail("the tensor '{}' has the shape [{}], expected {} axes that are not empty",
                  nameOf(part), fmt::join(tensor.shape, ", "), rank);
    return tensor;
  }

  Status checkShape(std::string_view part, const StoredTensor &tensor,
                    const std::vector<int64_t> &expected) const {
    if (tensor.shape != expected)
      return fail("the tensor '{}' has the shape [{}], but {} inputs and {} outputs in {} groups "
                  "of {} bits call for [{}]",
                  nameOf(part), fmt::join(tensor.shape, ", "), matrix.inputs, matrix.outputs(),
                  groups(), matrix.bits, fmt::join(expected, ", "));
    return {};
  }

  Status readSizes() {
    bool isAwq = settings.format == PackedFormat::Awq;
    int64_t outputs = matrix.outputs(), zeroWords = matrix.zeros.shape[1];
    matrix.bits = settings.bits;
    if (settings.variesByLayer && !isAwq && zeroWords != wordsFor(outputs, matrix.bits)) {
      matrix.bits = zeroWords * 32 / outputs;
      if (matrix.bits != 4 && matrix.bits != 8)
        return fail("'dynamic' gives '{}' {} bits, which is not supported; 4 and 8 are", layer,
                    matrix.bits);
    }
    int64_t storedRows = matrix.codes.shape[0];
    matrix.inputs = indices ? indices->shape[0] : storedRows * (isAwq ? 1 : 32 / matrix.bits);
    if (matrix.inputs > maxInputs)
      return fail("'{}' has {} inputs, and the limit is {}", layer, matrix.inputs, maxInputs);
    INGOT_TRY(checkShape("qzeros", matrix.zeros, {groups(), wordsFor(outputs, matrix.bits)}));
    if (isAwq)
      return checkShape("qweight", matrix.codes, {matrix.inputs, wordsFor(outputs, matrix.bits)});
    return checkShape("qweight", matrix.codes, {wordsFor(matrix.inputs, matrix.bits), outputs});
  }

  Status checkScales() const {
    if (matrix.scales.floatType == WeightType::F16)
      return {};
    std::vector<float> scales(matrix.outputs());
    float largest = 0, largestError = 0;
    for (int64_t group = 0; group < groups(); ++group) {
      matrix.scales.readFloats(group * matrix.outputs(), scales);
      for (float scale : scales) {
        float kept = fromF16(toF16(scale));
        if (std::isinf(kept))
          return fail("the tensor '{}' holds {}, which overflows f16", nameOf("scales"), scale);
        largest = std::max(largest, std::abs(scale));
        largestError = std::max(largestError, std::abs(kept - scale));
      }
    }
    if (largestError > largest * 0x1p-7F)
      return fail("the tensor '{}' holds nothing above {}, which is too small for f16",
                  nameOf("scales"), largest);
    return {};
  }

  /// A symmetric layer's zero points are known, so they show a file that names the wrong format.
  Status checkConvention() const {
    if (!settings.isSymmetric)
      return {};
    bool isV1 = settings.format == PackedFormat::GptqV1;
    uint32_t ones = matrix.bits == 4 ? 0x11111111 : 0x01010101;
    uint32_t middles = ones << (matrix.bits - 1);
    uint32_t otherFormat = isV1 ? middles : middles - ones;
    for (int64_t index = 0; index < matrix.zeros.wordCount(); ++index)
      if (matrix.zeros.word(index) != otherFormat)
        return {};
    return fail("the tensor '{}' has the symmetric zero points of the format {}, but the "
                "settings' 'checkpoint_format' is {}",
                nameOf("qzeros"), isV1 ? "gptq_v2" : "gptq", isV1 ? "gptq" : "gptq_v2");
  }

  /// Some early files leave `g_idx` as zeros where the groups are consecutive.
  bool hasIndices() const {
    auto isSet = [](std::byte byte) { return byte != std::byte{0}; };
    return indices && (groups() == 1 || std::ranges::any_of(indices->bytes, isSet));
  }

  Result<std::vector<int32_t>> readGroups() const {
    std::vector<int32_t> groupOf(matrix.inputs);
    for (int64_t input = 0; input < matrix.inputs; ++input) {
      groupOf[input] = int32_t(indices->word(input));
      if (groupOf[input] < 0 || groupOf[input] >= groups())
        return fail("the tensor '{}' puts input {} in group {}, but there are {} groups",
                    nameOf("g_idx"), input, groupOf[input], groups());
    }
    return groupOf;
  }

  Result<std::vector<int32_t>> consecutiveGroups() const {
    if (settings.hasActOrder && groups() > 1)
      return fail("the tensor '{}' is missing or all zeros, though 'desc_act' calls for it",
                  nameOf("g_idx"));
    int64_t size = settings.groupSize == -1 ? matrix.inputs : settings.groupSize;
    if (int64_t expected = (matrix.inputs - 1) / size + 1; expected != groups()) {
      if (!settings.variesByLayer || matrix.inputs % groups() != 0)
        return fail("the tensor '{}' has {} groups, but {} inputs with a 'group_size' of {} call "
                    "for {}",
                    nameOf("scales"), groups(), matrix.inputs, settings.groupSize, expected);
      size = matrix.inputs / groups();
    }
    std::vector<int32_t> groupOf(matrix.inputs);
    for (int64_t input = 0; input < matrix.inputs; ++input)
      groupOf[input] = int32_t(input / size);
    return groupOf;
  }

  StoredTensors &stored;
  const QuantizationSettings &settings;
  std::string layer;
  PackedMatrix matrix{};
  std::optional<StoredTensor> indices;
};

} // namespace

Result<Weights> takePackedLayers(StoredTensors &stored, const QuantizationSettings &settings) {
  std::vector<std::string> layers;
  for (const auto &[name, tensor] : stored)
    if (name.ends_with(codesSuffix))
      layers.push_back(name.substr(0, name.size() - codesSuffix.size()));
  if (layers.empty())
    return fail("its settings say that it is quantized, but no tensor's name ends in '{}'",
                codesSuffix);

  Weights weights;
  PackedRowReader reader;
  for (const std::string &layer : layers) {
    INGOT_ASSIGN(PackedMatrix matrix, LayerReader(stored, settings, layer).read());
    if (const std::vector<int32_t> &order = matrix.plan.order; !order.empty())
      weights[inputOrderName(layer + ".weight")] =
          makeTensor({std::ssize(order)}, std::vector<float>(order.begin(), order.end()));
    weights[layer + ".weight"] = reader.rowsOf(std::move(matrix));
  }
  return weights;
}

} // namespace ingot
