// `dump-weights FILE FOLDER [TYPE]` writes each tensor of a file, converted to TYPE, as its bytes
// (NAME.bytes) and as the floats that they decode to (NAME.f32). It lists the files that it read.
#include "compiler/description/ModelDescription.h"
#include "support/OutputFile.h"

using namespace ingot;

static Status dump(const Tensor &tensor, const std::string &stem) {
  INGOT_ASSIGN(OutputFile encoded, OutputFile::create(stem + ".bytes"));
  INGOT_ASSIGN(OutputFile decoded, OutputFile::create(stem + ".f32"));
  std::vector<std::byte> bytes(tensor.rowBytes());
  for (int64_t row = 0; row < tensor.rows(); ++row) {
    tensor.readRow(row, bytes);
    INGOT_TRY(encoded.write(bytes));
    std::vector<float> values = tensor.decodeRow(row);
    INGOT_TRY(decoded.write(std::as_bytes(std::span(values))));
  }
  INGOT_TRY(encoded.commit());
  return decoded.commit();
}

static Status run(std::span<char *> arguments) {
  if (arguments.size() < 2)
    return fail("usage: dump-weights FILE FOLDER [TYPE]");
  std::optional<WeightType> type = parseWeightType(arguments.size() > 2 ? arguments[2] : "");
  INGOT_ASSIGN(WeightFiles files, openWeights(arguments[0], {}));
  for (const auto &[name, tensor] : files.weights)
    INGOT_TRY(dump(convert(tensor, type.value_or(tensor.type)),
                   fmt::format("{}/{}", arguments[1], name)));
  for (const std::filesystem::path &input : files.inputs)
    fmt::print("{}\n", input.filename().string());
  return {};
}

int main(int argc, char **argv) try {
  Status status = run(std::span(argv, argc).subspan(1));
  if (!status)
    fmt::print(stderr, "{}\n", status.error().message);
  return status ? 0 : 1;
} catch (const std::exception &error) {
  std::fputs(error.what(), stderr);
  return 3;
}
