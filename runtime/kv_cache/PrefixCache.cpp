#include "runtime/kv_cache/PrefixCache.h"

#include <xxhash.h>

#include <algorithm>
#include <bit>

namespace ingot {

size_t PrefixCache::Hash::operator()(const PrefixNode &node) const {
  return XXH3_64bits_withSeed(node.key.data(), node.key.size() * sizeof(uint32_t),
                              std::bit_cast<uintptr_t>(node.parent));
}

const PrefixNode *PrefixCache::find(const PrefixNode *parent, PrefixKey key) const {
  auto found = nodes.find({parent, std::move(key)});
  return found == nodes.end() ? nullptr : &*found;
}

void PrefixCache::hold(const PrefixNode *node) {
  if (node)
    ++node->holders;
}

void PrefixCache::letGo(const PrefixNode *node) {
  if (node)
    --node->holders;
  prune(node);
}

void PrefixCache::prune(const PrefixNode *node) {
  auto isAbsent = [](Page page) { return page == absentPage; };
  while (node && node->holders == 0 && std::ranges::all_of(node->pages, isAbsent)) {
    const PrefixNode *parent = node->parent;
    nodes.erase(nodes.find(*node));
    if (parent)
      --parent->holders;
    node = parent;
  }
}

void PrefixCache::store(const PrefixNode &node, size_t index, PagePool &pool, Page page) {
  // The newer copy stays: an older one would be evicted before the pages that follow it.
  if (Page older = std::exchange(node.pages[index], page); older != absentPage)
    pool.forget(older);
  pool.keep(page, [this, entry = &node, index] {
    entry->pages[index] = absentPage;
    prune(entry);
  });
}

const PrefixNode *PrefixCache::append(const PrefixNode *parent, PrefixKey key, int32_t slot,
                                      int64_t index) {
  std::span<PagePool> pools = cache.pools();
  auto [node, isNew] =
      nodes.insert({parent, std::move(key), std::vector(pools.size(), absentPage)});
  if (isNew)
    hold(parent);
  hold(&*node);
  letGo(parent);
  for (int32_t group = 0; group < std::ssize(pools); ++group)
    store(*node, group, pools[group], cache.pageTable(group, slot)[index]);
  return &*node;
}

void PrefixCache::clear() {
  std::span<PagePool> pools = cache.pools();
  for (const PrefixNode &node : nodes)
    for (size_t index = 0; index < node.pages.size(); ++index)
      if (node.pages[index] != absentPage)
        pools[index].forget(node.pages[index]);
  nodes.clear();
}

} // namespace ingot
