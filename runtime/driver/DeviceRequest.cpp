// Parses the value of `--device`.
#include "runtime/driver/DeviceChoice.h"
#include "runtime/driver/SharedLibrary.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <optional>
#include <ranges>

namespace ingot::driver {
namespace {

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

std::optional<std::vector<int>> parseIndices(std::string_view text) {
  std::vector<int> indices;
  for (std::size_t start = 0; start <= text.size();) {
    std::size_t comma = std::min(text.find(',', start), text.size());
    std::string_view item = trimmed(text.substr(start, comma - start));
    int index = 0;
    auto [end, error] = std::from_chars(item.data(), item.data() + item.size(), index);
    if (error != std::errc() || end != item.data() + item.size() || index < 0)
      return std::nullopt;
    indices.push_back(index);
    start = comma + 1;
  }
  return indices;
}

bool isProcessor(std::string_view name) {
  return (name.starts_with("gfx") || name.starts_with("sm_")) && name.size() > 3 &&
         name.find_first_not_of("0123456789abcdef", 3) == std::string_view::npos;
}

Result<DeviceRequest> parse(std::string_view text, const char *origin) {
  std::string value(trimmed(text));
  for (char &letter : value)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));

  if (value == "auto")
    return DeviceRequest{};
  if (value == "sim")
    return DeviceRequest{.simulator = true};
  if (value.starts_with("sim:")) {
    std::string processor = value.substr(value.find(':') + 1);
    auto isTarget = [](auto name) { return isProcessor({name.begin(), name.end()}); };
    if (processor.empty() || !std::ranges::all_of(std::views::split(processor, ','), isTarget))
      return fail("{} is '{}'; the simulator takes a target, as in sim:gfx1100 or sim:sm_90",
                  origin, text);
    return DeviceRequest{.simulator = true, .simulatedProcessor = processor};
  }
  if (std::optional<std::vector<int>> indices = parseIndices(value))
    return DeviceRequest{.indices = std::move(*indices)};
  return fail("{} is '{}'; expected auto, a device's index, sim or sim:TARGET", origin, text);
}

} // namespace

Result<DeviceRequest> parseDeviceRequest(std::string_view text) {
  if (!text.empty())
    return parse(text, "--device");
  return parse(environmentValue("INGOT_DEVICE").value_or("auto"), "INGOT_DEVICE");
}

} // namespace ingot::driver
