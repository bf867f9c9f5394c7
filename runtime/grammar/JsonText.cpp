// How JSON spells characters and numbers, as parts of a grammar.
#include "runtime/grammar/JsonText.h"

#include "text/Utf8.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>

namespace ingot::grammar {
namespace {

/// The characters that stand for themselves, by the length of their UTF-8. Surrogates have none.
constexpr auto plainRanges = std::to_array<CharacterRange>({{' ', '"' - 1},
                                                            {'"' + 1, '\\' - 1},
                                                            {'\\' + 1, 0x7F},
                                                            {0x80, 0x7FF},
                                                            {0x800, 0xD7FF},
                                                            {0xE000, 0xFFFF},
                                                            {0x10000, lastCharacter}});

/// The ends of the range must be equally long in UTF-8.
State utf8Range(Grammar &grammar, CharacterRange range) {
  std::string low;
  std::string high;
  utf8::append(low, range.first);
  utf8::append(high, range.last);
  // The range is cut until each byte can vary by itself.
  for (size_t tailBytes = 1; tailBytes < low.size(); ++tailBytes) {
    char32_t tail = (1U << 6 * tailBytes) - 1;
    bool startsRagged = (range.first & tail) != 0;
    bool endsRagged = (range.last & tail) != tail;
    if ((range.first | tail) == (range.last | tail) || !(startsRagged || endsRagged))
      continue;
    char32_t cut = startsRagged ? (range.first | tail) + 1 : range.last & ~tail;
    State before = utf8Range(grammar, {range.first, cut - 1});
    return grammar.either(before, utf8Range(grammar, {cut, range.last}));
  }
  State state = ruleEnd;
  for (size_t index = low.size(); index-- > 0;)
    state = grammar.bytes(low[index], high[index], state);
  return state;
}

/// `ranges` holds the first and last byte of each range in turn.
State byteOf(Grammar &grammar, std::string_view ranges, State next) {
  State ways = deadEnd;
  for (size_t index = 0; index < ranges.size(); index += 2)
    ways = grammar.either(ways, grammar.bytes(ranges[index], ranges[index + 1], next));
  return ways;
}

std::string escapeOf(char32_t character) {
  size_t index = std::u32string_view(U"\"\\\b\f\n\r\t").find(character);
  if (index == std::u32string_view::npos)
    return fmt::format("\\u{:04x}", static_cast<uint32_t>(character));
  return {'\\', "\"\\bfnrt"[index]};
}

constexpr size_t wholeDigits = 18;
constexpr size_t boundedFractionDigits = 9;
constexpr uint64_t billion = 1'000'000'000;
constexpr size_t mostIndentation = 40;

State anyNumber(Grammar &grammar, bool isInteger) {
  State digit = grammar.bytes('0', '9', ruleEnd);
  State rest = ruleEnd;
  if (!isInteger) {
    State power = grammar.repeat(digit, 1, 2, rest);
    power = grammar.either(power, byteOf(grammar, "++--", power));
    rest = grammar.either(rest, byteOf(grammar, "eeEE", power));
    rest = grammar.either(rest, grammar.text(".", grammar.repeat(digit, 1, wholeDigits, rest)));
  }
  State positive = grammar.bytes('1', '9', grammar.repeat(digit, 0, wholeDigits - 1, rest));
  State magnitude = grammar.either(positive, grammar.text("0", rest));
  return grammar.either(magnitude, grammar.text("-", magnitude));
}

/// A number in units of its last digit.
using Units = __int128;

/// Reads the digits of a magnitude from `least` to `most`, comparing them with those of the bounds
/// for as long as they are equal. It is a multiple of `step`.
class MagnitudeRange {
public:
  MagnitudeRange(Grammar &grammar, Units least, Units most, Units step, size_t digits)
      : grammar(grammar), step(step), low(fmt::format("{:0{}}", least, digits)),
        high(fmt::format("{:0{}}", most, digits)) {}

  State rule() {
    State ways = deadEnd;
    for (size_t zeros = 0; zeros < wholeDigits && zeros <= low.find_first_not_of('0'); ++zeros) {
      Place place{zeros, true, zeros <= high.find_first_not_of('0'), 0};
      ways = grammar.either(ways, digitAt(place, zeros + 1 == wholeDigits ? '0' : '1'));
    }
    return ways;
  }

private:
  struct Place {
    size_t index;
    bool equalsLow;
    bool equalsHigh;
    /// Of the digits so far, divided by the step.
    Units remainder;
    auto operator<=>(const Place &) const = default;
  };

  /// Ten to the power of the number of digits from `index` on.
  Units spanFrom(size_t index) const {
    Units span = 1;
    for (; index < low.size(); ++index)
      span *= 10;
    return span;
  }

  State digitAt(Place place, char smallest = '0') {
    char least = place.equalsLow ? low[place.index] : '0';
    char most = place.equalsHigh ? high[place.index] : '9';
    Units weight = spanFrom(place.index + 1) % step;
    State ways = deadEnd;
    for (char digit = std::max(least, smallest); digit <= most;) {
      Place next{place.index + 1, place.equalsLow && digit == least,
                 place.equalsHigh && digit == most,
                 (place.remainder + weight * (digit - '0')) % step};
      char last = digit;
      if (!next.equalsLow && !next.equalsHigh && weight == 0)
        last = place.equalsHigh ? most - 1 : most;
      ways = grammar.either(ways, grammar.bytes(digit, last, restAt(next)));
      digit = last + 1;
    }
    return ways;
  }

  State restAt(Place place) {
    if (auto found = built.find(place); found != built.end())
      return found->second;
    if (place.remainder > 0 && step - place.remainder >= spanFrom(place.index))
      return deadEnd;
    State rest = place.index < low.size() ? digitAt(place) : deadEnd;
    if (place.index == wholeDigits)
      rest = grammar.text(".", rest);
    bool reachesLow = !place.equalsLow || low.find_first_not_of('0', place.index) == low.npos;
    if (place.index >= wholeDigits && reachesLow && place.remainder == 0)
      rest = grammar.either(rest, ruleEnd);
    return built[place] = rest;
  }

  Grammar &grammar;
  Units step;
  std::string low;
  std::string high;
  std::map<Place, State> built;
};

/// The least number of units that the lower bound admits. A fraction is compared as the double
/// that a JSON parser makes of it.
Units leastUnits(Bound bound, bool isInteger) {
  long double scale = isInteger ? 1 : std::pow(10.0L, boundedFractionDigits);
  long double nearest = std::round(std::clamp(bound.value, -2e18L, 2e18L) * scale);
  long double parsed = isInteger ? nearest : static_cast<double>(nearest / scale);
  bool isOutside = bound.isExclusive ? parsed <= bound.value : parsed < bound.value;
  return static_cast<Units>(nearest) + (isOutside ? 1 : 0);
}

} // namespace

State stringCharacter(Grammar &grammar, const CharacterSet &set) {
  State ways = deadEnd;
  for (CharacterRange range : set) {
    for (CharacterRange plain : plainRanges) {
      CharacterRange both{std::max(range.first, plain.first), std::min(range.last, plain.last)};
      if (both.first <= both.last)
        ways = grammar.either(ways, utf8Range(grammar, both));
    }
    for (char32_t character = range.first; character <= std::min(range.last, U'\\'); ++character)
      if (character < ' ' || character == '"' || character == '\\')
        ways = grammar.either(ways, grammar.text(escapeOf(character), ruleEnd));
  }
  return ways;
}

State rawCharacter(Grammar &grammar, const CharacterSet &set) {
  constexpr char32_t lastAscii = 0x7F;
  State ways = deadEnd;
  CharacterSet beyondAscii;
  for (CharacterRange range : set) {
    if (range.first <= lastAscii)
      ways = grammar.either(
          ways, grammar.rawBytes(range.first, std::min(range.last, lastAscii), ruleEnd));
    if (range.last > lastAscii)
      beyondAscii.push_back({std::max<char32_t>(range.first, lastAscii + 1), range.last});
  }
  return grammar.either(ways, stringCharacter(grammar, beyondAscii));
}

State anyStringCharacter(Grammar &grammar) {
  State hex = byteOf(grammar, "09afAF", ruleEnd);
  // Surrogates must come in pairs.
  State low = byteOf(grammar, "cfCF", grammar.repeat(hex, 2, 2, ruleEnd));
  low = grammar.text("\\u", byteOf(grammar, "ddDD", low));
  State high = byteOf(grammar, "89abAB", grammar.repeat(hex, 2, 2, low));
  State afterD = grammar.either(high, byteOf(grammar, "07", grammar.repeat(hex, 2, 2, ruleEnd)));
  State code = byteOf(grammar, "09acefACEF", grammar.repeat(hex, 3, 3, ruleEnd));
  code = grammar.either(code, byteOf(grammar, "ddDD", afterD));

  State escaped = byteOf(grammar, R"(""\\//bbffnnrrtt)", ruleEnd);
  State ways = grammar.text("\\", grammar.either(escaped, grammar.text("u", code)));
  for (CharacterRange plain : plainRanges)
    ways = grammar.either(ways, utf8Range(grammar, plain));
  return ways;
}

State whiteSpace(Grammar &grammar) {
  State indentation =
      grammar.repeat(byteOf(grammar, "  \t\t", ruleEnd), 0, mostIndentation, ruleEnd);
  State lineEnds = grammar.repeat(grammar.text("\n", ruleEnd), 1, 2, indentation);
  return grammar.either(grammar.either(ruleEnd, lineEnds), grammar.text(" ", ruleEnd));
}

bool NumberRange::keepMultiplesOf(long double divisor) {
  long double billionths = std::round(divisor * billion);
  if (billionths < 1 || billionths > 1e18L ||
      static_cast<double>(billionths / billion) != static_cast<double>(divisor))
    return false;
  auto added = static_cast<uint64_t>(billionths);
  Units common = step == 0 ? Units{added} : Units{step / std::gcd(step, added)} * added;
  // A digit has at most `remainders` states, and most have `lasting`: the factors that 10 lacks.
  Units remainders = common;
  while (remainders % 10 == 0)
    remainders /= 10;
  Units lasting = remainders;
  for (int factor : {2, 5})
    while (lasting % factor == 0)
      lasting /= factor;
  if (common > Units{billion} * billion || remainders > 4096 || lasting > 50)
    return false;
  step = static_cast<uint64_t>(common);
  return true;
}

bool NumberRange::contains(long double number) const {
  auto isBelow = [&](Bound bound) {
    return number < bound.value || (number == bound.value && !bound.isExclusive);
  };
  auto isAbove = [&](Bound bound) {
    return number > bound.value || (number == bound.value && !bound.isExclusive);
  };
  return std::ranges::all_of(upper, isBelow) && std::ranges::all_of(lower, isAbove) &&
         (step == 0 || std::fmod(std::round(number * billion), step) == 0);
}

State numberWithin(Grammar &grammar, bool isInteger, const NumberRange &range) {
  if (range.lower.empty() && range.upper.empty() && range.step == 0)
    return anyNumber(grammar, isInteger);
  size_t digits = wholeDigits + (isInteger ? 0 : boundedFractionDigits);
  Units most = 0;
  for (size_t digit = 0; digit < digits; ++digit)
    most = most * 10 + 9;
  Units least = -most;
  for (Bound bound : range.lower)
    least = std::max(least, leastUnits(bound, isInteger));
  for (Bound bound : range.upper)
    most = std::min(most, -leastUnits({-bound.value, bound.isExclusive}, isInteger));

  uint64_t step = std::max<uint64_t>(range.step, 1);
  if (isInteger)
    step /= std::gcd(step, billion);
  auto magnitudes = [&](Units from, Units to) {
    return from > to ? deadEnd : MagnitudeRange(grammar, from, to, step, digits).rule();
  };
  State negative = grammar.text("-", magnitudes(std::max<Units>(-most, 1), -least));
  return grammar.either(negative, magnitudes(std::max<Units>(least, 0), most));
}

} // namespace ingot::grammar
