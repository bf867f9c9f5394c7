// A compiled Unicode regular expression.
#pragma once

#include "support/Result.h"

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

  /// The syntax is PCRE2's, with `^` and `$` matching at every line.
  static Result<Regex> compile(std::string_view pattern);

  /// The matches from left to right, without overlap. `text` must be valid UTF-8.
  Result<std::vector<Match>> findAll(std::string_view text) const;

private:
  std::shared_ptr<pcre2_real_code_8> code;
};

} // namespace ingot
