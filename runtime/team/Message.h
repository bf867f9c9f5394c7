// Plain values and vectors of them as bytes, for processes that run the same program.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <type_traits>
#include <vector>

namespace ingot::message {

using Bytes = std::vector<std::byte>;

template <class T>
void append(Bytes &bytes, const T &value) {
  if constexpr (std::is_trivially_copyable_v<T>) {
    auto data = std::as_bytes(std::span(&value, 1));
    bytes.insert(bytes.end(), data.begin(), data.end());
  } else {
    append(bytes, value.size());
    auto data = std::as_bytes(std::span(value));
    bytes.insert(bytes.end(), data.begin(), data.end());
  }
}

template <class T>
bool take(std::span<const std::byte> &bytes, T &value) {
  std::span<std::byte> data;
  if constexpr (std::is_trivially_copyable_v<T>) {
    data = std::as_writable_bytes(std::span(&value, 1));
  } else {
    size_t count = 0;
    if (!take(bytes, count) || count > bytes.size())
      return false;
    value.resize(count);
    data = std::as_writable_bytes(std::span(value));
  }
  if (data.size() > bytes.size())
    return false;
  std::copy_n(bytes.begin(), data.size(), data.begin());
  bytes = bytes.subspan(data.size());
  return true;
}

template <class... Fields>
Bytes pack(const Fields &...fields) {
  Bytes bytes;
  (append(bytes, fields), ...);
  return bytes;
}

/// Whether the bytes held just these fields.
template <class... Fields>
bool unpack(std::span<const std::byte> bytes, Fields &...fields) {
  return (take(bytes, fields) && ...) && bytes.empty();
}

} // namespace ingot::message
