#include "compiler/reference/Attention.h"

#include "compiler/reference/RowMath.h"

#include <llvm/Support/Parallel.h>

#include <algorithm>
#include <cmath>

namespace ingot::reference {
namespace {

struct ScoredKey {
  int64_t position;
  double score;
};

/// One head of one query.
class Query {
public:
  Query(const Attention &attention, const Rows &queries, int64_t position, int64_t head)
      : attention(attention), position(position), head(head),
        heads(queries.width / attention.headSize),
        elements(queries[position].subspan(head * attention.headSize, attention.headSize)) {}

  std::vector<ScoredKey> score(const Rows &keys, std::span<const int64_t> visible) const {
    std::vector<ScoredKey> scored;
    for (int64_t key : visible) {
      if (attention.bias && biasOf(key) <= attention.hiddenBias)
        continue;
      double score = dot(elements, sharedHead(keys, key)) * attention.scale;
      if (attention.softCap)
        score = *attention.softCap * std::tanh(score / *attention.softCap);
      if (!attention.alibiSlopes.empty())
        score += attention.alibiSlopes[head] * double(key - position);
      if (attention.bias)
        score += biasOf(key);
      scored.push_back({key, score});
    }
    return scored;
  }

  std::vector<double> mix(const Rows &values, std::span<const ScoredKey> scored) const {
    std::vector<double> mixed(attention.headSize);
    if (scored.empty())
      return mixed;
    double sink = attention.sinks.empty() ? -INFINITY : attention.sinks[head];
    double highest = std::max(sink, std::ranges::max(scored, {}, &ScoredKey::score).score);
    double total = std::exp(sink - highest);
    for (auto [key, score] : scored) {
      double share = std::exp(score - highest);
      total += share;
      std::span<const float> value = sharedHead(values, key);
      for (size_t index = 0; index < mixed.size(); ++index)
        mixed[index] += share * value[index];
    }
    for (double &element : mixed)
      element /= total;
    return mixed;
  }

private:
  std::span<const float> sharedHead(const Rows &cached, int64_t key) const {
    int64_t kvHeads = cached.width / attention.headSize;
    return cached[key].subspan(head / (heads / kvHeads) * attention.headSize, attention.headSize);
  }

  double biasOf(int64_t key) const {
    bool isPerHead = attention.bias->width > attention.biasKeys;
    return (*attention.bias)[position][(isPerHead ? head * attention.biasKeys : 0) + key];
  }

  const Attention &attention;
  int64_t position;
  int64_t head;
  int64_t heads;
  std::span<const float> elements;
};

} // namespace

Rows attend(const Attention &attention, const Rows &queries, const Rows &keys, const Rows &values) {
  Rows result(queries.count, queries.width);
  llvm::parallelFor(0, queries.count, [&](int64_t position) {
    std::vector<int64_t> visible;
    for (int64_t key = 0; key < keys.count; ++key)
      if (attention.isVisible(position, key))
        visible.push_back(key);
    for (int64_t head = 0; head < queries.width / attention.headSize; ++head) {
      Query query(attention, queries, position, head);
      std::ranges::copy(query.mix(values, query.score(keys, visible)),
                        result[position].begin() + head * attention.headSize);
    }
  });
  return result;
}

} // namespace ingot::reference
