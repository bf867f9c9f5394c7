// Logs each access in a few words. Only those of instructions whose range meets a written one are
// ever looked at again, so a load of weights costs little more than finding its range.
#include "simulator/races/Screen.h"

#include "simulator/machine/Fault.h"

namespace ingot::sim {
namespace {

/// So many lanes' accesses in a row, none of which takes its instruction further, may be a wait.
constexpr uint64_t suspiciousIdleLanes = 1 << 23;
/// The log grows by this much between two reviews of what is worth logging.
constexpr size_t logBytesPerReview = 1 << 20;

/// Which bytes were read and written by the current workgroup, and which by the earlier ones.
class Claims {
public:
  void beginWorkgroup() { ++workgroup; }

  /// Fails if an earlier workgroup touched one of the bytes, and either of the two writes.
  bool claim(uint64_t begin, uint64_t end, bool isWrite) {
    while (begin < end) {
      uint64_t count = std::min(end - begin, 64 - begin % 64);
      uint64_t mask = ~uint64_t{0} >> (64 - count) << (begin % 64);
      Line &line = lineAt(begin / 64);
      if (line.workgroup != workgroup)
        line = {workgroup, line.touched, line.written, line.touched, line.written};
      if (mask & (isWrite ? line.touchedEarlier : line.writtenEarlier))
        return false;
      line.touched |= mask;
      line.written |= isWrite ? mask : 0;
      begin += count;
    }
    return true;
  }

  bool claimLanes(uint64_t address, std::span<const uint32_t> distances, uint32_t bytes,
                  bool isWrite) {
    uint64_t begin = distances[0];
    uint64_t end = begin;
    for (uint64_t distance : distances) {
      if (distance < begin || distance > end) {
        if (!claim(address + begin, address + end, isWrite))
          return false;
        begin = end = distance;
      }
      end = std::max(end, distance + bytes);
    }
    return claim(address + begin, address + end, isWrite);
  }

private:
  /// A bit for each of 64 bytes.
  struct Line {
    uint64_t workgroup, touched, written, touchedEarlier, writtenEarlier;
  };
  static constexpr uint64_t linesPerPage = 32;
  using Page = std::array<Line, linesPerPage>;

  Line &lineAt(uint64_t line) {
    uint64_t number = line / linesPerPage;
    auto &[recentNumber, page] = recentPages[number % recentPages.size()];
    if (recentNumber != number) {
      recentNumber = number;
      page = &pages[number];
    }
    return (*page)[line % linesPerPage];
  }

  uint64_t workgroup = 0;
  std::unordered_map<uint64_t, Page> pages;
  std::array<std::pair<uint64_t, Page *>, 128> recentPages = {};
};

} // namespace

void Screen::beginWorkgroup() {
  ++workgroup;
  idleLanes = 0;
  if (purpose == Purpose::Check)
    log.push_back({.site = nextWorkgroup});
}

void Screen::giveUp() {
  gaveUp = true;
  fault("the grid has to run in turns");
}

uint32_t Screen::addSite(const Access &access) {
  // What a workgroup does after it has polled depends on the others, which a sample leaves out.
  if (purpose == Purpose::Check ? isAtomic(access.touch)
                                : purpose == Purpose::Sample && polls(access.touch))
    giveUp();
  sites.push_back(
      {.touch = access.touch, .bytes = access.bytes, .isLogged = purpose == Purpose::Check});
  return placeOfSite[access.site] = sites.size();
}

void Screen::addShape(Site &site, uint32_t lowest, std::span<const uint32_t> offsets) {
  site.shape = shapes.size();
  shapes.resize(shapes.size() + 1 + offsets.size());
  shapes[site.shape] = offsets.size();
  std::ranges::transform(offsets, &shapes[site.shape + 1],
                         [=](uint32_t offset) { return offset - lowest; });
}

bool Screen::access(const Access &access, uint64_t base, std::span<const uint32_t> offsets) {
  uint32_t place = (placeOfSite[access.site] ? placeOfSite[access.site] : addSite(access)) - 1;
  Site &site = sites[place];
  site.bytes = std::max(site.bytes, access.bytes);
  Extent extent = Extent::around(base, offsets, access.bytes);
  if (site.workgroup != workgroup) {
    site.workgroup = workgroup;
    site.inWorkgroup = {};
  }
  idleLanes += offsets.size();
  if (site.inWorkgroup.include(extent)) {
    site.inLaunch.include(extent);
    idleLanes = 0;
  } else if (idleLanes > suspiciousIdleLanes) {
    giveUp();
  }
  if (writes(access.touch))
    keeper.keep(extent, base, offsets, access.bytes);
  if (!site.isLogged)
    return false;

  uint32_t lowest = extent.begin - base;
  const uint32_t *shape = &shapes[site.shape];
  uint32_t changed = shape[0] ^ offsets.size();
  if (!changed)
    for (size_t lane = 0; lane < offsets.size(); ++lane)
      changed |= shape[1 + lane] ^ (offsets[lane] - lowest);
  if (changed)
    addShape(site, lowest, offsets);
  log.push_back({extent.begin, site.shape, place});
  if (logBytes() > reviewedLogBytes + logBytesPerReview)
    stopLoggingDistantReads();
  return false;
}

/// Should a write come near one of these after all, the grid runs in turns.
void Screen::stopLoggingDistantReads() {
  reviewedLogBytes = logBytes();
  markSitesThatMeetWrites({this, 1});
  for (Site &site : sites)
    site.isLogged &= site.meetsWrites;
}

void Screen::markSitesThatMeetWrites(std::span<Screen> screens) {
  std::vector<Extent> written;
  for (const Screen &screen : screens)
    for (const Site &site : screen.sites)
      if (writes(site.touch))
        written.push_back(site.inLaunch);
  std::ranges::sort(written, {}, &Extent::begin);
  for (size_t index = 1; index < written.size(); ++index)
    written[index].end = std::max(written[index].end, written[index - 1].end);
  for (Screen &screen : screens) {
    for (Site &site : screen.sites) {
      auto next = std::ranges::upper_bound(written, site.inLaunch.begin, {}, &Extent::end);
      site.meetsWrites = next != written.end() && next->overlaps(site.inLaunch);
    }
  }
}

bool Screen::needsTurns(std::span<Screen> screens) {
  if (std::ranges::any_of(screens, &Screen::gaveUp))
    return true;
  if (screens.front().purpose != Purpose::Check)
    return false;
  markSitesThatMeetWrites(screens);
  Claims claims;
  for (const Screen &screen : screens) {
    if (std::ranges::any_of(screen.sites,
                            [](const Site &site) { return site.meetsWrites && !site.isLogged; }))
      return true;
    for (const Entry &entry : screen.log) {
      if (entry.site == nextWorkgroup) {
        claims.beginWorkgroup();
      } else if (const Site &site = screen.sites[entry.site]; site.meetsWrites) {
        const uint32_t *shape = &screen.shapes[entry.shape];
        if (!claims.claimLanes(entry.address, {shape + 1, shape[0]}, site.bytes,
                               writes(site.touch)))
          return true;
      }
    }
  }
  return false;
}

} // namespace ingot::sim
