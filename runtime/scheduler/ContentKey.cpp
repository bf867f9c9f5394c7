#include "runtime/scheduler/ContentKey.h"

#include <xxhash.h>

#include <algorithm>
#include <functional>
#include <random>

namespace ingot {

ContentKey contentKeyOf(std::span<const std::byte> bytes) {
  static const auto secret = [] {
    std::array<uint32_t, 48> words;
    static_assert(sizeof(words) >= XXH3_SECRET_SIZE_MIN);
    std::random_device random;
    std::ranges::generate(words, std::ref(random));
    return words;
  }();
  XXH128_hash_t hash =
      XXH3_128bits_withSecret(bytes.data(), bytes.size(), secret.data(), sizeof(secret));
  return {hash.low64, hash.high64};
}

} // namespace ingot
