// Hands out the page numbers of one cache group's pool, with reference counts.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace ingot {

using Page = int32_t;

/// What a page table holds where there is no page. It lies far outside any pool, so a kernel that
/// follows it faults instead of reading another sequence's keys.
inline constexpr Page absentPage = 0x7f7f7f7f;
inline constexpr int64_t maxPoolPages = int64_t{1} << 28;

/// The order in which a fresh pool hands out its pages. The shuffle is the same in every run.
enum class PageOrder { Ascending, Descending, Shuffled };

class PagePool {
public:
  PagePool(int64_t pages, PageOrder order);

  /// A page with one reference, if any is free.
  std::optional<Page> allocate();
  void retain(Page page);
  /// The page is free again once its last reference is released.
  void release(Page page);

  int64_t freePages() const { return std::ssize(freeList); }
  int64_t pagesInUse() const { return std::ssize(references) - freePages(); }

private:
  std::vector<Page> freeList;
  std::vector<uint32_t> references;
};

} // namespace ingot
