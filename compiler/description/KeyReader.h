// Reads hyperparameters out of metadata, checking their ranges.
#pragma once

#include "formats/gguf/Metadata.h"

#include <optional>
#include <set>
#include <span>

namespace ingot {

/// Keeps the first error for `status`, and goes on with harmless values, so that a reader of many
/// keys is a plain list of them. Keys are given without the prefix.
class KeyReader {
public:
  static constexpr int64_t maxLayers = 4096;
  static constexpr int64_t maxSize = 1 << 24;
  static constexpr int64_t maxPositions = INT32_MAX;

  /// From the name that callers use to the one that the file does.
  using Aliases = std::map<std::string_view, std::string_view>;

  KeyReader(const Metadata &metadata, std::string prefix, const Metadata::Entries &defaults,
            Aliases aliases = {});

  bool has(std::string_view key) const { return metadata.contains(fullKey(key)); }
  template <class T>
  bool holds(std::string_view key) const {
    return has(key) && std::holds_alternative<T>(metadata.entries().at(fullKey(key)));
  }
  /// The keys that start with `start`, in order.
  std::vector<std::string> keysFrom(std::string_view start) const;

  template <class T>
  T get(std::string_view key, std::optional<T> fallback = std::nullopt) {
    ignore(key);
    if (fallback && !has(key))
      return *fallback;
    Result<T> value = metadata.get<T>(fullKey(key));
    if (!value && !error)
      error = value.error();
    return value.value_or(T());
  }

  /// An integer from 1 to `limit`.
  int64_t count(std::string_view key, std::optional<int64_t> fallback = std::nullopt,
                int64_t limit = maxSize);
  /// As `count`, but 0 is allowed and is the default.
  int64_t countOrZero(std::string_view key, int64_t limit = maxSize);
  /// One count for all layers, or an array with one for each.
  std::vector<int64_t> countPerLayer(std::string_view key, int64_t layers);
  /// A number above 0, rounded to f32 as GGUF would store it.
  double positive(std::string_view key, std::optional<double> fallback = std::nullopt);
  /// As `positive`, but empty if the key is absent or 0.
  std::optional<double> positiveIfSet(std::string_view key);
  /// A string that is one of `supported`; the first of them if the key is absent.
  std::string choice(std::string_view key, std::span<const std::string_view> supported);

  void ignore(std::string_view key) { read.emplace(key); }
  /// `complaint` follows "the key 'NAME'".
  void refuse(std::string_view key, std::string_view complaint);
  /// Refuses the key if nothing has read it and it has any value but the one that changes nothing.
  void requireNeutral(std::string_view key, const Metadata::Value &neutral);
  /// Refuses a key that starts with `start` and was neither read nor ignored.
  void refuseUnread(std::string_view start);

  Status status() const { return error ? Status(tl::unexpected(*error)) : Status(); }

private:
  std::string fullKey(std::string_view key) const;
  int64_t checkCount(std::string_view key, int64_t value, int64_t limit);

  std::string prefix;
  Aliases aliases;
  Metadata metadata;
  std::set<std::string, std::less<>> read;
  std::optional<Error> error;
};

} // namespace ingot
