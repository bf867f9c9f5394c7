// The limits of the JSON reader are exact, and text inside a string counts towards none but size.
#include "support/json/Json.h"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

namespace ingot {
namespace {

using namespace std::string_view_literals;
using testing::HasSubstr;

std::string errorOf(std::string_view text, JsonLimits limits = {}) {
  Result<nlohmann::json> json = parseJson(text, "a.json", limits);
  return json ? "" : json.error().message;
}

TEST(Json, CountsEachValueOnce) {
  for (auto [text, values] : {std::pair{"[1]"sv, 2U},
                              {"[[ ], {\r\n}, [[]]]", 5U},
                              {R"({"a,[": "\",{", "b\\": [null, true]})", 5U}}) {
    EXPECT_EQ(errorOf(text, {.maxValues = values}), "");
    EXPECT_EQ(errorOf(text, {.maxValues = values - 1}),
              fmt::format("a.json has more values than the limit of {}", values - 1));
  }
}

TEST(Json, BoundsNestingAndSize) {
  auto nested = [](size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_EQ(errorOf(nested(64)), "");
  EXPECT_EQ(errorOf('"' + nested(65) + '"'), "");
  EXPECT_EQ(errorOf(nested(65)), "a.json is nested deeper than the limit of 64 levels");
  EXPECT_EQ(errorOf("[1]", {.maxBytes = 3}), "");
  EXPECT_EQ(errorOf("[10]", {.maxBytes = 3}), "a.json has 4 bytes, and the limit is 3");
}

TEST(Json, ReadsWhatTheLibraryReads) {
  std::string_view text = "\xef\xbb\xbf"
                          R"({"b": 1, "": {"x": [-2, 0.5, 18446744073709551615]}, "b": "\u00e9",
                              "a": [null, false, {}, []]})";
  EXPECT_EQ(parseJson(text, "").value().dump(), nlohmann::json::parse(text).dump());
  EXPECT_EQ(parseJson<nlohmann::ordered_json>(text, "").value().dump(),
            nlohmann::ordered_json::parse(text).dump());
}

TEST(Json, SaysWhatIsWrongBriefly) {
  EXPECT_THAT(errorOf("{\n]"), HasSubstr("a.json is not valid JSON: parse error at line 2"));
  EXPECT_THAT(errorOf("{}\0x"sv), HasSubstr("UTF-16"));
  EXPECT_THAT(errorOf(R"("\)"), HasSubstr("not valid JSON"));
  EXPECT_LT(errorOf('"' + std::string(10000, 'a')).size(), 400);
  EXPECT_EQ(parseJsonObject("[]", "a.json").error().message,
            "a.json holds a JSON array, expected an object");
}

} // namespace
} // namespace ingot
