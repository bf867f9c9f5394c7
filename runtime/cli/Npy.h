// Writes NumPy's .npy format, version 1.0.
#pragma once

#include "support/OutputFile.h"

namespace ingot::cli {

/// Starts a file for an f32 matrix. The caller writes the rows and commits it.
inline Result<OutputFile> createNpy(const std::filesystem::path &path, int64_t rows,
                                    int64_t columns) {
  // The magic, the version, and the length of a description that brings the header to 128 bytes.
  constexpr std::string_view start("\x93NUMPY\x01\x00\x76\x00", 10);
  std::string description =
      fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {})}}", rows, columns);
  INGOT_ASSIGN(OutputFile file, OutputFile::create(path));
  INGOT_TRY(file.write(fmt::format("{}{:117}\n", start, description)));
  return file;
}

} // namespace ingot::cli
