// Writes values as text, exactly as Python does.
#include "text/jinja/Printing.h"

#include "text/Utf8.h"

#include <utf8proc.h>

#include <algorithm>
#include <cmath>

namespace ingot::jinja {
namespace {

std::string spellNumber(const Value &number) {
  if (!number.isReal())
    return std::to_string(*number.asInteger());
  if (std::isnan(*number.asNumber()))
    return "nan";
  std::string digits = fmt::format("{}", *number.asNumber());
  return digits.find_first_not_of("-0123456789") == digits.npos ? digits + ".0" : digits;
}

bool isPrintable(char32_t codePoint) {
  char category = *utf8proc_category_string(static_cast<int32_t>(codePoint));
  return codePoint == ' ' || (category != 'C' && category != 'Z');
}

/// Appends `\n` and the like, if `codePoint` is one of those that `escaped` lists.
bool appendShortEscape(std::string &out, char32_t codePoint, std::u32string_view escaped) {
  if (escaped.find(codePoint) == escaped.npos)
    return false;
  size_t control = std::u32string_view(U"\b\f\n\r\t").find(codePoint);
  out += '\\';
  out += control == escaped.npos ? static_cast<char>(codePoint) : "bfnrt"[control];
  return true;
}

void appendPythonString(std::string &out, std::string_view text) {
  bool prefersDouble = text.find('\'') != text.npos && text.find('"') == text.npos;
  char quote = prefersDouble ? '"' : '\'';
  out += quote;
  while (!text.empty()) {
    utf8::Character character = utf8::first(text);
    text.remove_prefix(character.length);
    uint32_t codePoint = character.codePoint;
    if (appendShortEscape(out, codePoint, prefersDouble ? U"\\\n\r\t" : U"\\\n\r\t'"))
      continue;
    if (isPrintable(codePoint))
      utf8::append(out, codePoint);
    else if (codePoint <= 0xFF)
      out += fmt::format("\\x{:02x}", codePoint);
    else if (codePoint <= 0xFFFF)
      out += fmt::format("\\u{:04x}", codePoint);
    else
      out += fmt::format("\\U{:08x}", codePoint);
  }
  out += quote;
}

Status appendRepr(std::string &out, const Value &value);

Status appendListRepr(std::string &out, const List &list) {
  bool isTuple = list.kind == ListKind::Tuple;
  out += isTuple ? '(' : '[';
  for (const Value &item : list.items) {
    out += &item == list.items.data() ? "" : ", ";
    INGOT_TRY(appendRepr(out, item));
  }
  out += !isTuple ? "]" : list.items.size() == 1 ? ",)" : ")";
  return {};
}

Status appendDictRepr(std::string &out, const Dict &dict) {
  out += '{';
  for (const Dict::Entry &entry : dict.entries()) {
    out += &entry == dict.entries().data() ? "" : ", ";
    INGOT_TRY(appendRepr(out, entry.first));
    out += ": ";
    INGOT_TRY(appendRepr(out, entry.second));
  }
  out += '}';
  return {};
}

Status appendRepr(std::string &out, const Value &value) {
  if (value.isNone())
    out += "None";
  else if (value.isUndefined())
    out += "Undefined";
  else if (value.isBoolean())
    out += value.isTrue() ? "True" : "False";
  else if (value.asNumber())
    out += spellNumber(value);
  else if (const std::string *text = value.asText())
    appendPythonString(out, *text);
  else if (const List *list = value.asList())
    INGOT_TRY(appendListRepr(out, *list));
  else if (const Dict *dict = value.asDict())
    INGOT_TRY(appendDictRepr(out, *dict));
  else
    return fail("cannot print {}", value.describe());
  return checkSize(out.size());
}

class JsonWriter {
public:
  JsonWriter(std::string &out, const JsonStyle &style) : out(out), style(style) {}

  Status write(const Value &value, int level) {
    if (const std::string *text = value.asText()) {
      writeString(*text);
    } else if (const List *list = value.asList()) {
      INGOT_TRY(writeList(*list, level));
    } else if (const Dict *dict = value.asDict()) {
      INGOT_TRY(writeDict(*dict, level));
    } else {
      INGOT_ASSIGN(std::string spelling, spellScalar(value));
      out += spelling;
    }
    return checkSize(out.size());
  }

private:
  static Result<std::string> spellScalar(const Value &value) {
    if (value.isNone())
      return "null";
    if (value.isBoolean())
      return value.isTrue() ? "true" : "false";
    std::optional<double> number = value.asNumber();
    if (!number)
      return fail("cannot write {} as JSON", value.describe());
    if (std::isinf(*number))
      return *number > 0 ? "Infinity" : "-Infinity";
    return std::isnan(*number) ? "NaN" : spellNumber(value);
  }

  void writeString(std::string_view text) {
    out += '"';
    while (!text.empty()) {
      utf8::Character character = utf8::first(text);
      text.remove_prefix(character.length);
      uint32_t codePoint = character.codePoint;
      if (appendShortEscape(out, codePoint, U"\"\\\b\f\n\r\t"))
        continue;
      if (codePoint >= ' ' && (codePoint <= '~' || !style.escapesNonAscii))
        utf8::append(out, codePoint);
      else if (codePoint <= 0xFFFF)
        out += fmt::format("\\u{:04x}", codePoint);
      else
        out += fmt::format("\\u{:04x}\\u{:04x}", 0xD800 + ((codePoint - 0x10000) >> 10),
                           0xDC00 + (codePoint & 0x3FF));
    }
    out += '"';
  }

  Status startLine(int level) {
    if (!style.indent)
      return {};
    INGOT_TRY(checkSize(out.size() + level * style.indent->size()));
    out += '\n';
    for (int done = 0; done < level; ++done)
      out += *style.indent;
    return {};
  }

  template <class Items, class WriteItem>
  Status writeBracketed(std::string_view brackets, const Items &items, int level,
                        WriteItem writeItem) {
    out += brackets.front();
    for (size_t index = 0; index < items.size(); ++index) {
      if (index > 0)
        out += style.itemSeparator;
      INGOT_TRY(startLine(level + 1));
      INGOT_TRY(writeItem(items[index]));
    }
    if (!items.empty())
      INGOT_TRY(startLine(level));
    out += brackets.back();
    return {};
  }

  Status writeList(const List &list, int level) {
    return writeBracketed("[]", list.items, level,
                          [&](const Value &item) { return write(item, level + 1); });
  }

  Status writeDict(const Dict &dict, int level) {
    using Member = std::pair<std::string, const Value *>;
    std::vector<Member> members;
    for (const auto &[key, value] : dict.entries()) {
      INGOT_ASSIGN(std::string name, key.asText() ? *key.asText() : spellScalar(key));
      members.emplace_back(std::move(name), &value);
    }
    if (style.sortsKeys)
      std::ranges::sort(members);
    return writeBracketed("{}", members, level, [&](const Member &member) {
      writeString(member.first);
      out += style.keySeparator;
      return write(*member.second, level + 1);
    });
  }

  std::string &out;
  const JsonStyle &style;
};

} // namespace

Result<std::string> toText(const Value &value, Budget &budget) {
  if (const std::string *text = value.asText()) {
    INGOT_TRY(budget.spendBytes(text->size()));
    return *text;
  }
  std::string out;
  if (!value.isUndefined())
    INGOT_TRY(appendRepr(out, value));
  INGOT_TRY(budget.spendDecoding(std::max(value.weight(), out.size())));
  return out;
}

Result<std::string> toJson(const Value &value, const JsonStyle &style) {
  std::string out;
  INGOT_TRY(JsonWriter(out, style).write(value, 0));
  return out;
}

} // namespace ingot::jinja
