// A compiled Unicode regular expression.
#pragma once

#include "support/Result.h"

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

struct pcre2_real_code_8;

namespace ingot {

class Regex {
public:
  struct Match {
    size_t begin;
    size_t end;
  };

  /// The work that all patterns together may do on one text. A step is an attempt to match one item
  /// of a pattern, or a move over one byte in either direction.
  class Budget {
  public:
    /// The patterns of real models take up to about 40 steps for a byte.
    void grantFor(size_t textBytes) { left += 128 * static_cast<int64_t>(textBytes); }
    bool spend(size_t steps) { return (left -= static_cast<int64_t>(steps)) >= 0; }

  private:
    /// Some of them read a run of digits again from each of its groups.
    int64_t left = 30'000'000;
  };

  /// The syntax is PCRE2's, with `^` and `$` matching at every line.
  static Result<Regex> compile(std::string_view pattern);

  /// The matches from left to right, without overlap. `text` must be valid UTF-8.
  Result<std::vector<Match>> findAll(std::string_view text, Budget &budget) const;

private:
  std::shared_ptr<pcre2_real_code_8> code;
};

} // namespace ingot
