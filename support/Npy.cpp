#include "support/Npy.h"

#include <cassert>

namespace ingot {

std::string npyHeader(int64_t rows, int64_t columns) {
  // Version 1.0: a magic string, the length of the rest, and a dictionary that is padded so that
  // the values start at a multiple of 64 bytes.
  constexpr char dictionaryBytes = 118;
  std::string header = {'\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0, dictionaryBytes, 0};
  std::string dictionary =
      fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {}), }}", rows, columns);
  return header + fmt::format("{:{}}\n", dictionary, dictionaryBytes - 1);
}

Status writeNpy(const std::filesystem::path &path, int64_t rows, int64_t columns,
                std::span<const float> values) {
  assert(rows * columns == std::ssize(values));
  INGOT_ASSIGN(OutputFile file, OutputFile::create(path));
  INGOT_TRY(file.write(npyHeader(rows, columns)));
  INGOT_TRY(file.write(std::as_bytes(values)));
  return file.commit();
}

} // namespace ingot
