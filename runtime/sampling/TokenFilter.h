// Restricts a reply to a language, such as JSON.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ingot {

/// A set of a model's tokens: bit t % 32 of word t / 32 stands for token t. Tokens that the model
/// does not have are never in it.
class TokenMask {
public:
  /// Empties it.
  void reset(uint32_t tokens);
  void assign(std::span<const uint32_t> source);
  void set(uint32_t token, bool isIn);

  uint32_t tokens() const { return count; }
  bool isEmpty() const;
  std::span<const uint32_t> words() const { return bits; }

private:
  uint32_t count = 0;
  std::vector<uint32_t> bits;
};

/// The reply is drawn as if the tokens that are not allowed did not exist, so top-k and the rest
/// apply to those that are. One thread at a time uses a filter, but not always the same.
class TokenFilter {
public:
  virtual ~TokenFilter() = default;

  /// Whether `token`, which may be an end token, can come next.
  virtual bool allows(uint32_t token) = 0;
  /// Puts all such tokens into an empty mask. If that would take too long it returns false, and is
  /// then asked only about the likeliest.
  virtual bool listAllowed(TokenMask &mask);
  /// Called once for each token of the reply, in order.
  virtual void accept(uint32_t token) = 0;
  /// While this is false, every token is allowed.
  virtual bool isActive() const { return true; }

  enum class Outlook : uint8_t { Listed, Inactive, Unknown };
  /// What `listAllowed` would find once these tokens were accepted, for the rows of a draft. It
  /// accepts none of them. No draft is kept past a place of which the outlook is unknown.
  virtual Outlook listAllowedAfter(std::span<const uint32_t> /*tokens*/, TokenMask & /*mask*/) {
    return Outlook::Unknown;
  }
};

} // namespace ingot
