#include "runtime/cli/TerminalChat.h"

#include "runtime/cli/Console.h"
#include "runtime/cli/Keyboard.h"
#include "runtime/cli/LineEditor.h"

namespace ingot::cli {
namespace {

/// Turns are dropped to leave a reply a quarter of the context, but no more than this.
constexpr int64_t mostReplyRoom = 4096;

/// The next message with the earlier turns that are kept, ready to run.
struct Turn {
  /// The number of the oldest exchanges, each a message and its reply, that are left out.
  size_t dropped = 0;
  std::vector<uint32_t> prompt;
  PromptCutter cutter;
};

class TerminalChat {
public:
  TerminalChat(const artifact::Reader &artifact, const RunOptions &options,
               const Prompter &prompter, std::span<const Image> images, ReplyPrinter &printer)
      : artifact(artifact), options(options), prompter(prompter), images(images), printer(printer),
        limit(printer.longestSequence()) {}

  Status run() {
    INGOT_ASSIGN(std::unique_ptr<LineEditor> editor, LineEditor::create());
    note(editor ? "Enter sends, Alt-Enter starts a line, Ctrl-C stops a reply, Ctrl-D ends the chat"
                : "each line is a message");
    while (true) {
      INGOT_ASSIGN(std::string text, editor ? editor->read() : readLine());
      if (text.empty())
        return {};
      size_t newImages = messages.empty() ? images.size() : 0;
      messages.push_back({"user", prompter.withMarkers(std::move(text), newImages)});
      Result<Turn> turn = prepare();
      if (turn) {
        INGOT_TRY(answer(*turn));
        continue;
      }
      // A script could not tell which of its lines had no reply.
      if (!editor)
        return tl::unexpected(turn.error());
      note("not sent: " + turn.error().message);
      messages.pop_back();
    }
  }

private:
  std::span<const Image> imagesAfter(size_t dropped) const {
    return dropped == 0 ? images : std::span<const Image>();
  }

  Result<std::vector<uint32_t>> encode(size_t dropped) const {
    return prompter.encode(std::span(messages).subspan(2 * dropped), imagesAfter(dropped).size());
  }

  /// The fewest exchanges to drop, one at least, for the prompt to have at most `tokens`; else all.
  Result<size_t> exchangesOver(int64_t tokens) const {
    size_t least = 1;
    size_t most = messages.size() / 2;
    while (least < most) {
      size_t middle = (least + most) / 2;
      INGOT_ASSIGN(std::vector<uint32_t> prompt, encode(middle));
      if (std::ssize(prompt) <= tokens)
        most = middle;
      else
        least = middle + 1;
    }
    return most;
  }

  Result<Turn> prepare() const {
    int64_t replyRoom = std::clamp<int64_t>(limit / 4, 1, mostReplyRoom);
    if (options.newTokens >= 0)
      replyRoom = std::min(replyRoom, options.newTokens);
    size_t dropped = 0;
    INGOT_ASSIGN(std::vector<uint32_t> prompt, encode(dropped));
    if (std::ssize(prompt) + replyRoom > limit) {
      // All that is kept must be read again, so room is made for many turns at once.
      INGOT_ASSIGN(dropped, exchangesOver(limit / 2));
      INGOT_ASSIGN(prompt, encode(dropped));
    }
    if (std::ssize(prompt) >= limit)
      return fail("the message makes a prompt of {} tokens by itself, and the context holds {}",
                  prompt.size(), limit);
    INGOT_ASSIGN(PromptCutter cutter, planPrompt(artifact, prompt, imagesAfter(dropped), options));
    return Turn{dropped, std::move(prompt), std::move(cutter)};
  }

  Status answer(const Turn &turn) {
    if (turn.dropped > 0)
      note(fmt::format("the context of {} tokens is full: forgetting the oldest {} of {} turns",
                       limit, turn.dropped, messages.size() / 2));
    messages.erase(messages.begin(), messages.begin() + 2 * turn.dropped);
    images = imagesAfter(turn.dropped);
    INGOT_ASSIGN(PrintedReply reply, printer.answer(turn.prompt, turn.cutter.spans(),
                                                    &prompter.tokenizer, /*startsText=*/true));
    INGOT_TRY(print("\n"));
    if (Keyboard::isInterrupted() && reply.text.empty()) {
      note("stopped: the message is taken back");
      messages.pop_back();
      return {};
    }
    if (Keyboard::isInterrupted())
      note("stopped");
    messages.push_back({"assistant", std::move(reply.text)});
    note(reply.speed);
    return {};
  }

  const artifact::Reader &artifact;
  const RunOptions &options;
  const Prompter &prompter;
  /// Those of the first message.
  std::span<const Image> images;
  ReplyPrinter &printer;
  int64_t limit;
  /// The user's and the model's in turn.
  std::vector<ChatMessage> messages;
};

} // namespace

Status chat(const artifact::Reader &artifact, const RunOptions &options, const Prompter &prompter,
            std::span<const Image> images, ReplyPrinter &printer) {
  return TerminalChat(artifact, options, prompter, images, printer).run();
}

} // namespace ingot::cli
