// An artifact built in code, and helpers for the tests that use it.
#pragma once

#include "artifact/Reader.h"

#include <functional>
#include <stdexcept>

namespace ingot::testing {

/// The value of a result that must not be an error.
template <class T>
T must(Result<T> result) {
  if (!result)
    throw std::runtime_error(result.error().message);
  if constexpr (!std::is_void_v<T>)
    return std::move(*result);
}

template <class T>
std::string errorOf(const Result<T> &result) {
  return result ? "no error" : result.error().message;
}

/// A file that is removed at the end of the test.
struct TemporaryFile {
  TemporaryFile();
  ~TemporaryFile();

  std::filesystem::path path;
};

/// Parses postfix text such as "tokens 4 *". `/` rounds down and `^` rounds up.
std::unique_ptr<schema::ExpressionT> expression(const std::string &text);

inline constexpr uint32_t sampleVocabulary = 8;
inline constexpr uint32_t sampleContext = 64;
inline constexpr uint32_t samplePageTokens = 4;
inline constexpr uint64_t samplePageBytes = 4096;
inline constexpr size_t sampleWeightBytes = 300;

/// The arguments of the kernel "model", which runs in every step. "head" runs if there are outputs.
enum SampleArgument { Rows, Starts, OutputRows, Logits, Table, Weight, Tokens, Sequences, Outputs };

using HeaderEdit = std::function<void(schema::HeaderT &)>;

/// Has the variants "decode" (up to 4 sequences of one token) and "prefill", one weight whose bytes
/// count up from 0, and one cache group.
Status writeSample(const std::filesystem::path &path, const HeaderEdit &edit = nullptr);

inline schema::VariantT &variantOf(schema::HeaderT &header, size_t index) {
  return *header.targets[0]->ranks[0]->entry_points[0]->variants[index];
}

} // namespace ingot::testing
