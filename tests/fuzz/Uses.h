// Uses what a reader has accepted, as the compiler or the runtime would.
#pragma once

#include "support/weights/Tensor.h"
#include "text/Tokenizer.h"

namespace ingot::fuzz {

/// Decodes the first and last rows of each tensor.
void useWeights(const Weights &weights);

/// Has digits, a control token, marks that combine, and bytes that are not UTF-8.
inline constexpr std::string_view mixedText =
    " The tea's  1234\n\n<|im_end|> Cafe\xcc\x81 \xe4\xb8\xad\xf0\x9f\xa6\x99 \xff\xe6\xad";

/// Encodes `text`, then decodes it and the last tokens of the vocabulary.
Status useTokenizer(const Tokenizer &tokenizer, std::string_view text = mixedText);

} // namespace ingot::fuzz
