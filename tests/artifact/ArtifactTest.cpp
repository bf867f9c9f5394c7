// The artifact's writer, reader and expressions.
#include "artifact/Expression.h"
#include "support/FileUses.h"
#include "support/OutputFile.h"
#include "tests/harness/SampleArtifact.h"

#include <gmock/gmock.h>

#include <csignal>

namespace ingot::testing {
namespace {

using ::testing::HasSubstr;

std::string contentsOf(const TemporaryFile &file) {
  return std::string(must(MappedFile::open(file.path)).text());
}

std::string sampleContents() {
  TemporaryFile file;
  must(writeSample(file.path));
  return contentsOf(file);
}

Status load(const std::string &contents) {
  TemporaryFile file;
  must(writeFile(file.path, contents));
  INGOT_ASSIGN(artifact::Reader reader, artifact::Reader::open(file.path));
  return reader.checkData();
}

TEST(Artifact, ReadsWhatWasWritten) {
  TemporaryFile file;
  must(writeSample(file.path));
  artifact::Reader reader = must(artifact::Reader::open(file.path));
  const schema::Blob &blob = *reader.header().weights[0]->data;
  auto bytes = must(reader.read(blob));
  ASSERT_EQ(bytes.size(), sampleWeightBytes);
  for (size_t index = 0; index < bytes.size(); ++index)
    ASSERT_EQ(static_cast<size_t>(bytes[index]), index % 256);
  for (const schema::Blob &each : reader.header().blobs)
    EXPECT_EQ(each.offset() % 256, 0);
  EXPECT_EQ(errorOf(reader.checkData()), "no error");
}

// These run in a child, since a process that has lost bytes writes no artifact again.
TEST(ArtifactDeathTest, CutShortAfterOpeningIsAnError) {
  TemporaryFile file;
  must(writeSample(file.path));
  artifact::Reader reader = must(artifact::Reader::open(file.path));
  std::filesystem::resize_file(file.path, 0);
  auto report = [&] {
    std::fputs(errorOf(reader.checkData()).c_str(), stderr);
    std::_Exit(1);
  };
  EXPECT_EXIT(report(), ::testing::ExitedWithCode(1), "was cut short while it was being read");
}

// As on FAT, when a large model has pushed its small files out of the kernel's memory.
TEST(ArtifactDeathTest, AnInputThatIsOnlyRenumberedIsUnchanged) {
  TemporaryFile input, output;
  must(writeFile(input.path, "{}"));
  auto compile = [&] {
    InputRecording recording;
    FileState state = stateOf(input.path).value_or(FileState());
    state.identity.inode = ~state.identity.inode;
    noteMapped(input.path, state);
    std::fputs(errorOf(writeSample(output.path)).c_str(), stderr);
    std::_Exit(0);
  };
  EXPECT_EXIT(compile(), ::testing::ExitedWithCode(0), "no error");
}

TEST(ArtifactDeathTest, OtherBusErrorsAreNotHidden) {
  TemporaryFile file;
  must(writeSample(file.path));
  artifact::Reader reader = must(artifact::Reader::open(file.path));
  EXPECT_DEATH(std::raise(SIGBUS), "");
}

TEST(Artifact, SameInputGivesSameBytes) { EXPECT_EQ(sampleContents(), sampleContents()); }

TEST(Artifact, EveryChangedByteIsCaught) {
  std::string contents = sampleContents();
  for (size_t index = 0; index < contents.size(); ++index) {
    std::string changed = contents;
    changed[index] ^= 1 << (index % 8);
    ASSERT_THAT(errorOf(load(changed)), HasSubstr("damaged")) << "byte " << index;
  }
}

TEST(Artifact, WrongLengthIsCaught) {
  std::string contents = sampleContents();
  for (size_t size : {size_t{8}, size_t{47}, size_t{300}, contents.size() - 1})
    EXPECT_THAT(errorOf(load(contents.substr(0, size))),
                HasSubstr(fmt::format("truncated to {} bytes", size)));
  EXPECT_THAT(errorOf(load(contents + "\n")),
              HasSubstr(fmt::format("should have {}", contents.size())));
}

TEST(Artifact, OtherFilesAreNamed) {
  EXPECT_THAT(errorOf(load("")), HasSubstr("is empty"));
  EXPECT_THAT(errorOf(load("GGUF\3")), HasSubstr("is a GGUF model"));
  EXPECT_THAT(errorOf(load("version https://git-lfs.github.com/spec/v1\n")), HasSubstr("Git LFS"));
  EXPECT_THAT(errorOf(load("<!DOCTYPE html>")), HasSubstr("HTML"));
  EXPECT_THAT(errorOf(load("12345678{\"a\":{}}")), HasSubstr("safetensors"));
}

TEST(Artifact, InvalidHeaderIsRefusedAndTheOldFileStays) {
  using Header = schema::HeaderT;
  auto launch = [](Header &header) -> schema::LaunchT & {
    return *variantOf(header, 0).launches[0];
  };
  const std::vector<std::pair<std::string, HeaderEdit>> cases = {
      {"kernel 2", [&](Header &header) { launch(header).kernel = 2; }},
      {"grid has 2", [&](Header &header) { launch(header).grid.pop_back(); }},
      {"weight 1", [&](Header &header) { launch(header).arguments[Weight]->index = 1; }},
      {"input 5", [&](Header &header) { launch(header).arguments[Rows]->index = 5; }},
      {"unknown kind 5",
       [&](Header &header) { launch(header).arguments[Table]->kind = schema::ArgumentKind{5}; }},
      {"no blob of 7",
       [](Header &header) {
         header.targets[0]->modules[0]->library = std::make_unique<schema::Blob>(256, 7, 0);
       }},
      {"lacks an operand", [&](Header &header) { launch(header).grid[0] = expression("1 +"); }},
      {"leaves 2 values", [&](Header &header) { launch(header).grid[0] = expression("1 1"); }},
      {"dimension 9", [](Header &header) { variantOf(header, 0).limits[0]->dimension = 9; }},
      {"no limits",
       [](Header &header) { variantOf(header, 1).limits.swap(variantOf(header, 0).limits); }},
      {"module 1", [](Header &header) { header.targets[0]->kernels[0]->module_ = 1; }},
      {"threads is 2048", [](Header &header) { header.targets[0]->kernels[0]->threads = 2048; }},
      {"no blob of 301", [](Header &header) { *header.weights[0]->data = {256, 301, 0}; }},
      {"data is missing", [](Header &header) { header.weights[0]->data.reset(); }},
      {"page is 0", [](Header &header) { header.decoder->cache_groups[0]->page_tokens = 0; }},
      {"top-p is 2",
       [](Header &header) {
         header.sampling = std::make_unique<schema::RecommendedSamplingT>();
         header.sampling->top_p = 2;
       }},
      {"suppressed token is",
       [](Header &header) {
         header.vocabulary = std::make_unique<schema::VocabularyT>();
         header.vocabulary->suppressed_first = {header.decoder->logit_count};
       }},
      {"pooling is 99", [](Header &header) { header.pooling = schema::Pooling{99}; }},
      {"no target", [](Header &header) { header.targets.clear(); }},
  };
  TemporaryFile file;
  must(writeFile(file.path, "old"));
  for (const auto &[message, edit] : cases) {
    EXPECT_THAT(errorOf(writeSample(file.path, edit)), HasSubstr(message));
    EXPECT_EQ(contentsOf(file), "old");
  }
}

Result<int64_t> evaluate(const std::string &text) {
  const std::vector<int64_t> dimensions = {3, 10};
  auto parsed = expression(text);
  INGOT_TRY(artifact::validate(*parsed, dimensions.size()));
  return artifact::evaluate(parsed.get(), dimensions);
}

TEST(Expression, Evaluates) {
  EXPECT_EQ(must(evaluate("tokens outputs * 2 +")), 32);
  EXPECT_EQ(must(evaluate("tokens outputs /")), 3);
  EXPECT_EQ(must(evaluate("tokens outputs ^")), 4);
  EXPECT_EQ(must(evaluate("9 outputs ^")), 3);
  EXPECT_EQ(must(evaluate("-10 outputs /")), -4);
  EXPECT_EQ(must(evaluate("-10 outputs ^")), -3);
  EXPECT_EQ(must(evaluate("9223372036854775807 2 ^")), int64_t{1} << 62);
}

TEST(Expression, RefusesWhatHasNoValue) {
  EXPECT_THAT(errorOf(evaluate("4294967296 4294967296 *")), HasSubstr("overflows"));
  EXPECT_THAT(errorOf(evaluate("9223372036854775807 1 +")), HasSubstr("overflows"));
  EXPECT_THAT(errorOf(evaluate("1 0 /")), HasSubstr("divides by 0"));
  EXPECT_THAT(errorOf(evaluate("sequences")), HasSubstr("dimension 3 of 2"));
  std::string deep = "1";
  for (size_t level = 0; level < artifact::maxExpressionDepth; ++level)
    deep = fmt::format("1 {} +", deep);
  EXPECT_THAT(errorOf(evaluate(deep)), HasSubstr("deeper"));
}

} // namespace
} // namespace ingot::testing
