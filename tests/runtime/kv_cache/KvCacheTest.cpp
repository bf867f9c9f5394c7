// The page pool and the page tables, against a key-by-key model.
#include "runtime/kv_cache/KvCache.h"

#include <gmock/gmock.h>

#include <map>
#include <random>
#include <set>

namespace ingot {
namespace {

using ::testing::ElementsAre;

void addGroup(schema::DecoderT &decoder, uint32_t pageTokens, uint32_t keepFirst = 0,
              std::optional<uint32_t> keepLast = {}) {
  auto &group = *decoder.cache_groups.emplace_back(std::make_unique<schema::CacheGroupT>());
  group.page_tokens = pageTokens;
  group.keep_first = keepFirst;
  group.keep_last = keepLast;
}

std::vector<Page> drain(PageOrder order) {
  PagePool pool(6, order);
  std::vector<Page> pages;
  while (std::optional<Page> page = pool.allocate())
    pages.push_back(*page);
  return pages;
}

TEST(PagePool, HandsOutPagesInTheGivenOrder) {
  EXPECT_THAT(drain(PageOrder::Ascending), ElementsAre(0, 1, 2, 3, 4, 5));
  EXPECT_THAT(drain(PageOrder::Descending), ElementsAre(5, 4, 3, 2, 1, 0));
  std::vector<Page> shuffled = drain(PageOrder::Shuffled);
  EXPECT_THAT(shuffled, ::testing::UnorderedElementsAre(0, 1, 2, 3, 4, 5));
  EXPECT_NE(shuffled, drain(PageOrder::Ascending));
  EXPECT_NE(shuffled, drain(PageOrder::Descending));
  EXPECT_EQ(shuffled, drain(PageOrder::Shuffled));
}

TEST(PagePool, SharedPageIsFreeAfterItsLastRelease) {
  PagePool pool(1, PageOrder::Ascending);
  Page page = *pool.allocate();
  pool.retain(page);
  pool.release(page);
  EXPECT_FALSE(pool.allocate());
  pool.release(page);
  EXPECT_EQ(pool.allocate(), page);
}

TEST(KvCache, FullPoolTakesNothingFromTheOthers) {
  schema::DecoderT decoder;
  addGroup(decoder, 4);
  addGroup(decoder, 4);
  KvCache cache(decoder, std::vector<int64_t>{8, 2}, 1, PageOrder::Ascending);
  EXPECT_FALSE(cache.extend(0, 9));
  EXPECT_THAT(cache.pagesInUse(), ElementsAre(0, 0));
  EXPECT_TRUE(cache.extend(0, 8));
}

TEST(KvCache, WindowedPoolDoesNotGrowWithTheContext) {
  schema::DecoderT decoder;
  addGroup(decoder, 16);
  addGroup(decoder, 16, 4, 128);
  EXPECT_THAT(pagesNeeded(decoder, 2048, 1), ElementsAre(128, 10));
  EXPECT_THAT(pagesNeeded(decoder, 65536, 1), ElementsAre(4096, 10));
}

/// Whether a query at `position` or later may read `key`.
bool isLive(const schema::CacheGroupT &group, int64_t key, int64_t position) {
  return !group.keep_last || key < group.keep_first || key > position - *group.keep_last;
}

/// A device's view of one sequence: the table as the edits left it, and the key in each place.
struct Shadow {
  std::map<int64_t, Page> table;
  int64_t length = 0;
};

TEST(KvCache, HoldsExactlyTheLiveKeys) {
  for (uint32_t seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    schema::DecoderT decoder;
    addGroup(decoder, 1 + random() % 5, random() % 7,
             seed % 5 == 0 ? std::nullopt : std::optional<uint32_t>(1 + random() % 12));
    const schema::CacheGroupT &group = *decoder.cache_groups[0];
    constexpr int64_t context = 60;
    int64_t stepTokens = 1 + random() % 9;
    std::array<Shadow, 2> shadows;
    std::vector<int64_t> pool = {2 * pagesNeeded(decoder, context, stepTokens)[0]};
    KvCache cache(decoder, pool, shadows.size(), PageOrder::Shuffled);
    // For each place in the pool, the slot and position of the key last written there.
    std::map<int64_t, std::pair<int32_t, int64_t>> stored;

    for (int round = 0; round < 50; ++round) {
      int32_t slot = random() % 2;
      Shadow &shadow = shadows[slot];
      auto placeOf = [&](int64_t key) {
        return int64_t{shadow.table.at(key / group.page_tokens)} * group.page_tokens +
               key % group.page_tokens;
      };
      if (random() % 6 == 0 || shadow.length == context) {
        int64_t length = random() % (shadow.length + 1);
        bool possible = true;
        for (int64_t key = 0; key < length; ++key)
          if (isLive(group, key, length) &&
              cache.pageTable(0, slot)[key / group.page_tokens] == absentPage)
            possible = false;
        bool done = cache.truncate(slot, length);
        // A window of one key needs no earlier key, but it does need the page that it writes to.
        if (group.keep_last != 1U)
          ASSERT_EQ(done, possible);
        shadow.length = done ? length : shadow.length;
        continue;
      }

      int64_t position = shadow.length;
      shadow.length = std::min<int64_t>(position + 1 + random() % stepTokens, context);
      ASSERT_TRUE(cache.extend(slot, shadow.length - position));
      for (const PageTableEdit &edit : cache.takeEdits())
        shadows[edit.slot].table[edit.index] = edit.page;
      for (int64_t key = position; key < shadow.length; ++key)
        stored[placeOf(key)] = {slot, key};

      std::set<int64_t> livePages;
      for (int64_t key = 0; key < shadow.length; ++key) {
        if (!isLive(group, key, position))
          continue;
        livePages.insert(key / group.page_tokens);
        ASSERT_NE(shadow.table.at(key / group.page_tokens), absentPage);
        ASSERT_EQ(stored.at(placeOf(key)), std::pair(slot, key));
      }
      for (auto [index, page] : shadow.table)
        ASSERT_EQ(page != absentPage, livePages.contains(index)) << "page " << index;
    }
    cache.clear(0);
    cache.clear(1);
    ASSERT_THAT(cache.pagesInUse(), ElementsAre(0));
  }
}

} // namespace
} // namespace ingot
