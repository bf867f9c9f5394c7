// Finds the pages and recurrent states that earlier sequences left for a common prefix.
//
// Prefixes form a tree with one node for each page's worth of tokens. A node's key is whatever its
// pages' contents depend on beyond its parent's; the scheduler decides what that is. The cache
// holds no reference to a page, so a pool takes back idle ones as it needs them.
#pragma once

#include "runtime/kv_cache/KvCache.h"

#include <unordered_set>

namespace ingot {

using PrefixKey = std::vector<uint32_t>;

struct PrefixNode {
  const PrefixNode *parent = nullptr;
  PrefixKey key;
  /// One for each cache group. Any may be absent.
  mutable std::vector<Page> pages;
  /// The place of the recurrent state after the node's last token. The scheduler sets it.
  mutable Page snapshot = absentPage;
  /// Its children, its snapshot and the sequences that end at it.
  mutable int64_t holders = 0;

  bool hasSnapshot() const { return snapshot != absentPage; }
  bool operator==(const PrefixNode &other) const {
    return parent == other.parent && key == other.key;
  }
};

class PrefixCache {
public:
  /// `cache` must outlive this.
  explicit PrefixCache(KvCache &cache) : cache(cache) {}
  PrefixCache(const PrefixCache &) = delete;
  PrefixCache &operator=(const PrefixCache &) = delete;

  /// The child with this very key, or null. A null parent is the empty prefix.
  const PrefixNode *find(const PrefixNode *parent, PrefixKey key) const;

  /// A node stays at its address for as long as it is held. Both accept null.
  static void hold(const PrefixNode *node);
  void letGo(const PrefixNode *node);

  /// Offers the slot's pages number `index` as the child of `parent`, and moves the caller's hold
  /// from the parent to that child.
  const PrefixNode *append(const PrefixNode *parent, PrefixKey key, int32_t slot, int64_t index);

  /// Gives every page back to its pool. No caller may hold a node.
  void clear();

  int64_t nodeCount() const { return std::ssize(nodes); }

private:
  struct Hash {
    size_t operator()(const PrefixNode &node) const;
  };

  void store(const PrefixNode &node, size_t index, PagePool &pool, Page page);
  /// Drops the node if nothing needs it, and then its ancestors likewise.
  void prune(const PrefixNode *node);

  KvCache &cache;
  std::unordered_set<PrefixNode, Hash> nodes;
};

} // namespace ingot
