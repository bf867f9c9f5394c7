#include "runtime/cli/LineEditor.h"

#include "runtime/cli/Console.h"
#include "runtime/cli/Keyboard.h"
#include "text/Utf8.h"

#include <histedit.h>

#include <clocale>
#include <cstdlib>
#include <termios.h>
#include <unistd.h>
#include <vector>

namespace ingot::cli {
namespace {

/// Makes this thread's characters UTF-8 for a time. A container often has no locale set, and
/// libedit then drops all but ASCII.
class Utf8Locale {
public:
  Utf8Locale() : locale(newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr)) {
    if (!locale)
      locale = newlocale(LC_CTYPE_MASK, "", nullptr);
    earlier = uselocale(locale);
  }
  Utf8Locale(const Utf8Locale &) = delete;
  ~Utf8Locale() {
    uselocale(earlier);
    if (locale)
      freelocale(locale);
  }

private:
  locale_t locale;
  locale_t earlier;
};

using Screen = std::unique_ptr<std::FILE, int (*)(std::FILE *)>;

/// A buffered stream to the terminal, even if stderr is redirected.
Screen openScreen() {
  for (int descriptor : {STDERR_FILENO, STDOUT_FILENO})
    if (isatty(descriptor))
      return {fdopen(dup(descriptor), "w"), std::fclose};
  const char *name = ttyname(STDIN_FILENO);
  return {name ? std::fopen(name, "we") : nullptr, std::fclose};
}

class LibeditEditor final : public LineEditor {
public:
  LibeditEditor(Screen screen, std::unique_ptr<Keyboard> keyboard)
      : screen(std::move(screen)), keyboard(std::move(keyboard)) {}

  ~LibeditEditor() override {
    if (!editor)
      return;
    markPastes(false);
    el_end(editor);
    tcsetattr(STDIN_FILENO, TCSANOW, &modesBefore);
  }

  Status start() {
    Utf8Locale locale;
    tcgetattr(STDIN_FILENO, &modesBefore);
    editor = el_init("ingot", stdin, screen.get(), stderr);
    if (!editor)
      return fail("cannot set up the terminal");
    el_wset(editor, EL_CLIENTDATA, this);
    el_wset(editor, EL_EDITOR, L"emacs");
    el_wset(editor, EL_PROMPT, +[](EditLine *) { return L"> "; });
    el_wset(
        editor, EL_GETCFN,
        +[](EditLine *line, wchar_t *character) { return of(line).nextCharacter(*character); });
    // The kernel cuts a line at 4095 bytes, so it must not collect lines during a reply either.
    el_wset(editor, EL_SETTY, L"-x", L"-icanon", L"-echo", L"-icrnl", nullptr);
    el_wset(editor, EL_SETTY, L"-d", L"-icrnl", L"-inlcr", nullptr);

    addCommand<&LibeditEditor::enter>(L"ingot-enter", {L"^J"});
    addCommand<&LibeditEditor::breakLine>(L"ingot-break-line", {L"\\e^J"});
    addCommand<&LibeditEditor::paste>(L"ingot-paste", {L"\\e[200~"});
    addCommand<&LibeditEditor::recallOlder>(L"ingot-older", {L"^P", L"\\e[A", L"\\eOA"});
    addCommand<&LibeditEditor::recallNewer>(L"ingot-newer", {L"^N", L"\\e[B", L"\\eOB"});
    for (auto [key, command] : {std::pair(L"^I", L"ed-insert"),
                                {L"^W", L"ed-delete-prev-word"},
                                {L"\\e[3~", L"ed-delete-next-char"},
                                {L"\\e[1~", L"ed-move-to-beg"},
                                {L"\\e[4~", L"ed-move-to-end"},
                                {L"\\e[1;5C", L"em-next-word"},
                                {L"\\e[1;5D", L"ed-prev-word"}})
      el_wset(editor, EL_BIND, key, command, nullptr);
    return {};
  }

  Result<std::string> read() override {
    Utf8Locale locale;
    while (true) {
      Keyboard::forgetInterrupt();
      markPastes(true);
      editingModes.reset();
      recalled = history.size();
      int count = 0;
      const wchar_t *line = el_wgets(editor, &count);
      std::wstring typed = line ? std::wstring(line, count) : std::wstring();
      if (Keyboard::isInterrupted()) {
        show(currentText().empty() ? "^C\n(Ctrl-D ends the chat)\n" : "^C\n");
        continue;
      }
      if (!line) {
        show("\n");
        return "";
      }
      if (typed.ends_with(L'\n'))
        typed.pop_back();
      if (typed.find_first_not_of(L" \t\n") == typed.npos)
        continue;
      std::string message;
      for (wchar_t character : typed)
        utf8::append(message, character);
      if (message.size() > maxTextBytes) {
        note(fmt::format("the message is longer than the limit of {} MiB", maxTextBytes >> 20));
        continue;
      }
      if (history.empty() || history.back() != typed)
        history.push_back(std::move(typed));
      return message;
    }
  }

private:
  static LibeditEditor &of(EditLine *line) {
    void *self = nullptr;
    el_wget(line, EL_CLIENTDATA, &self);
    return *static_cast<LibeditEditor *>(self);
  }

  template <unsigned char (LibeditEditor::*Command)()>
  void addCommand(const wchar_t *name, std::initializer_list<const wchar_t *> keys) {
    el_wset(
        editor, EL_ADDFN, name, name,
        +[](EditLine *line, wint_t) { return (of(line).*Command)(); });
    for (const wchar_t *key : keys)
      el_wset(editor, EL_BIND, key, name, nullptr);
  }

  void show(const char *text) {
    std::fputs(text, screen.get());
    std::fflush(screen.get());
  }

  /// Asks the terminal to put marks around a paste, or no longer to.
  void markPastes(bool isWanted) {
    const char *terminal = std::getenv("TERM");
    if (terminal && terminal != std::string_view("dumb"))
      show(isWanted ? "\033[?2004h" : "\033[?2004l");
  }

  /// As read(2) returns.
  int nextCharacter(wchar_t &character) {
    if (!editingModes)
      tcgetattr(STDIN_FILENO, &editingModes.emplace());
    using Kind = Keyboard::Event::Kind;
    while (true) {
      Keyboard::Event event = keyboard->next();
      character = static_cast<wchar_t>(event.character);
      if (event.kind == Kind::Character)
        return 1;
      if (event.kind == Kind::Interrupt || event.kind == Kind::End)
        return event.kind == Kind::End ? 0 : -1;
      if (event.kind == Kind::Resume) {
        // The shell has had the terminal in between.
        tcsetattr(STDIN_FILENO, TCSANOW, &*editingModes);
        markPastes(true);
      } else {
        show("\r");
        el_resize(editor);
      }
      el_wset(editor, EL_REFRESH);
    }
  }

  std::wstring currentText() const {
    const LineInfoW *line = el_wline(editor);
    return {line->buffer, line->lastchar};
  }

  void moveToEnd() {
    const LineInfoW *line = el_wline(editor);
    el_cursor(editor, line->lastchar - line->cursor);
  }

  unsigned char insert(const std::wstring &text) {
    return text.empty() || el_winsertstr(editor, text.c_str()) == 0 ? CC_REFRESH : CC_ERROR;
  }

  unsigned char breakLine() { return insert(L"\n"); }

  bool isTextWaiting() {
    std::optional<char32_t> next = keyboard->peek();
    return next && (*next >= ' ' || *next == '\n' || *next == '\t');
  }

  /// Not every terminal marks a paste. Nobody types on that soon after Enter.
  unsigned char enter() {
    std::wstring pasted = L"\n";
    for (wchar_t character = 0; pasted.size() <= maxTextBytes && isTextWaiting();) {
      if (nextCharacter(character) != 1)
        return CC_EOF;
      pasted += character;
    }
    // Its last line end sends it.
    bool sends = pasted.ends_with(L'\n');
    if (sends)
      pasted.pop_back();
    if (unsigned char outcome = insert(pasted); !sends || outcome == CC_ERROR)
      return outcome;
    // libedit's own command draws the line, leaves it, and ends it with '\n'.
    el_wpush(editor, L"\r");
    return CC_REFRESH;
  }

  unsigned char paste() {
    constexpr std::wstring_view endMark = L"\033[201~";
    std::wstring pasted;
    for (wchar_t character = 0; !pasted.ends_with(endMark);) {
      if (nextCharacter(character) != 1)
        return CC_EOF;
      // Past the limit it is refused when sent, so more of it need not be kept.
      if (pasted.size() > maxTextBytes + 2 * endMark.size())
        pasted.erase(pasted.size() - endMark.size(), 1);
      if (character != 0)
        pasted += character;
    }
    pasted.resize(pasted.size() - endMark.size());
    return insert(pasted);
  }

  /// libedit's own history keeps only 1024 characters of the message that is being written.
  unsigned char recall(size_t index) {
    if (index > history.size())
      return CC_ERROR;
    std::wstring shown = currentText();
    moveToEnd();
    el_wdeletestr(editor, shown.size());
    if (recalled == history.size())
      draft = std::move(shown);
    recalled = index;
    return insert(index == history.size() ? draft : history[index]);
  }
  unsigned char recallOlder() { return recall(recalled - 1); }
  unsigned char recallNewer() { return recall(recalled + 1); }

  Screen screen;
  std::unique_ptr<Keyboard> keyboard;
  EditLine *editor = nullptr;
  termios modesBefore = {};
  std::optional<termios> editingModes;
  std::vector<std::wstring> history;
  /// An index into the history, or its size for the draft.
  size_t recalled = 0;
  std::wstring draft;
};

} // namespace

Result<std::unique_ptr<LineEditor>> LineEditor::create() {
  if (!isatty(STDIN_FILENO))
    return nullptr;
  Screen screen = openScreen();
  if (!screen)
    return fail("cannot write to the terminal that stdin is");
  INGOT_ASSIGN(std::unique_ptr<Keyboard> keyboard, Keyboard::create());
  auto editor = std::make_unique<LibeditEditor>(std::move(screen), std::move(keyboard));
  INGOT_TRY(editor->start());
  return editor;
}

} // namespace ingot::cli
