// The cache has a folder for each repository. In it, blobs/ has each file under its hash,
// snapshots/COMMIT/ has links to those under their names, and refs/ has each branch's commit.
#include "compiler/hub/Download.h"

#include "compiler/hub/Http.h"
#include "compiler/hub/ModelFiles.h"
#include "support/MappedFile.h"
#include "support/OutputFile.h"
#include "support/Places.h"
#include "support/Progress.h"
#include "support/json/Json.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Regex.h>
#include <llvm/Support/SHA1.h>
#include <llvm/Support/SHA256.h>
#include <nlohmann/json.hpp>

#include <cstring>
#include <sys/file.h>

namespace fs = std::filesystem;
using llvm::StringRef;

namespace ingot::hub {
namespace {

constexpr size_t maxListingBytes = 16 << 20;
/// In a row, that bring no byte.
constexpr int maxFailedAttempts = 2;

using File = std::unique_ptr<std::FILE, int (*)(std::FILE *)>;

struct RemoteFile {
  /// A large file's SHA-256, or else Git's SHA-1 of the blob.
  std::string hash;
  uint64_t bytes = 0;
};

struct Listing {
  std::string commit;
  std::vector<std::string> files;
};

bool isHash(StringRef text) { return llvm::Regex("^([0-9a-f]{40}|[0-9a-f]{64})$").match(text); }

/// Names from the hub become paths.
bool staysWithin(const fs::path &name) {
  return !name.empty() && name.is_relative() &&
         std::ranges::none_of(name, [](const fs::path &step) { return step == ".."; });
}

std::optional<std::string> readWord(const fs::path &path) {
  Result<MappedFile> file = MappedFile::open(path);
  StringRef word = file ? StringRef(file->text()).trim() : "";
  return word.empty() ? std::nullopt : std::optional(word.str());
}

Status createParent(const fs::path &path) { return createFolder(path.parent_path()); }

Result<File> openToAppend(const fs::path &path) {
  INGOT_TRY(createParent(path));
  File file(std::fopen(path.c_str(), "abe"), std::fclose);
  if (!file)
    return fail("cannot write {}: {}", path.string(), std::strerror(errno));
  return file;
}

bool hasHash(const fs::path &path, const std::string &hash) {
  Result<MappedFile> file = MappedFile::open(path);
  if (!file)
    return false;
  if (hash.size() == 64)
    return llvm::toHex(llvm::SHA256::hash(llvm::arrayRefFromStringRef(file->text())), true) == hash;
  llvm::SHA1 git;
  git.update(fmt::format("blob {}{}", file->text().size(), '\0'));
  git.update(file->text());
  return llvm::toHex(git.final(), /*LowerCase=*/true) == hash;
}

Result<Listing> parseListing(const std::string &text) try {
  INGOT_ASSIGN(nlohmann::json description, parseJson(text, "the hub's list of files"));
  Listing listing{description.at("sha")};
  for (const nlohmann::json &entry : description.at("siblings"))
    listing.files.push_back(entry.at("rfilename"));
  if (!isHash(listing.commit) || !std::ranges::all_of(listing.files, staysWithin))
    return fail("the hub's list of files has a name or a hash that cannot be one");
  return listing;
} catch (const nlohmann::json::exception &error) {
  return fail("the hub's answer is no list of files: {}", error.what());
}

class Repository {
public:
  static Result<Repository> find(const std::string &name, const std::string &revision) {
    fs::path home = environmentValue("HF_HOME").value_or("");
    if (home.empty()) {
      INGOT_ASSIGN(home, userCacheFolder());
      home /= "huggingface";
    }
    Repository repository;
    repository.name = name;
    repository.revision = revision;
    repository.endpoint =
        StringRef(environmentValue("HF_ENDPOINT").value_or("https://huggingface.co")).rtrim('/');
    if (auto token = environmentValue("HF_TOKEN"))
      repository.token = StringRef(*token).trim();
    else
      repository.token = readWord(home / "token");
    auto [owner, model] = StringRef(name).split('/');
    repository.folder = fs::path(environmentValue("HF_HUB_CACHE").value_or(home / "hub")) /
                        fmt::format("models--{}--{}", owner.str(), model.str());
    return repository;
  }

  Result<fs::path> fetch(const std::string &wanted) const {
    std::string offline = StringRef(environmentValue("HF_HUB_OFFLINE").value_or("")).lower();
    if (llvm::is_contained({"1", "on", "true", "yes"}, offline))
      return findCached(wanted, "HF_HUB_OFFLINE is set");
    std::string text;
    Result<int> status = get({fmt::format("{}/api/models/{}/revision/{}", endpoint, name, revision),
                              token, 0, [&](int, std::string_view piece) -> Status {
                                if (text.append(piece).size() > maxListingBytes)
                                  return fail("the hub's list of files is too long");
                                return {};
                              }});
    if (!status)
      return findCached(wanted, status.error().message);
    if (*status == 429 || *status >= 500)
      return findCached(wanted, fmt::format("{} answers with HTTP status {}", endpoint, *status));
    INGOT_TRY(checkStatus(*status));
    INGOT_ASSIGN(Listing listing, parseListing(text));

    INGOT_ASSIGN(Selection selection, selectFiles(listing.files, wanted));
    fs::path snapshot = folder / "snapshots" / listing.commit;
    for (const std::string &file : selection.files)
      INGOT_TRY(fetchFile(listing.commit, file));
    if (revision != listing.commit) {
      INGOT_TRY(createParent(folder / "refs" / revision));
      INGOT_TRY(writeFile(folder / "refs" / revision, listing.commit));
    }
    return selection.model.empty() ? snapshot : snapshot / selection.model;
  }

private:
  Status checkStatus(int status) const {
    if (status / 100 == 2)
      return {};
    if (status == 401 || status == 403)
      return fail("is private, gated or misspelt (HTTP status {}); {}", status,
                  token ? "ask for access on its page, with the account of HF_TOKEN"
                        : "set HF_TOKEN to a token that may read it");
    if (status == 404)
      return fail("was not found at {} (HTTP status 404)", endpoint);
    return fail("could not be fetched: {} answers with HTTP status {}", endpoint, status);
  }

  Result<fs::path> findCached(const std::string &wanted, const std::string &reason) const {
    fs::path snapshot =
        folder / "snapshots" / readWord(folder / "refs" / revision).value_or(revision);
    std::vector<std::string> names;
    std::error_code absent;
    for (const fs::path &path : fs::recursive_directory_iterator(snapshot, absent))
      names.push_back(path.lexically_relative(snapshot));
    Result<Selection> selection = selectFiles(names, wanted);
    if (!selection)
      return fail("is not in the cache at {}, and {}", folder.string(), reason);
    fmt::print(stderr, "ingot: warning: using the cached copy of {}: {}\n", name, reason);
    return selection->model.empty() ? snapshot : snapshot / selection->model;
  }

  Status fetchFile(const std::string &commit, const std::string &file) const {
    fs::path link = folder / "snapshots" / commit / file;
    std::error_code error;
    if (fs::exists(link, error))
      return {};
    std::string url = fmt::format("{}/{}/resolve/{}/{}", endpoint, name, commit, escapePath(file));
    INGOT_ASSIGN(FileFacts facts, head(url, token));
    INGOT_TRY(checkStatus(facts.status));
    if (!isHash(facts.tag) || !facts.bytes)
      return fail("{} does not give the hash and the size of {}", endpoint, file);
    RemoteFile remote{facts.tag, *facts.bytes};
    fs::path blob = folder / "blobs" / remote.hash;
    INGOT_ASSIGN(File lock, openToAppend(folder.parent_path() / ".locks" / folder.filename() /
                                         (remote.hash + ".lock")));
    flock(fileno(lock.get()), LOCK_EX);
    if (!fs::exists(blob, error))
      INGOT_TRY(download(url, file, remote, blob));
    INGOT_TRY(createParent(link));
    if (fs::create_symlink(blob.lexically_relative(link.parent_path()), link, error);
        error && error != std::errc::file_exists)
      return fail("cannot create {}: {}", link.string(), error.message());
    return {};
  }

  /// Goes on from what an earlier attempt, or an earlier run, has left.
  Status download(const std::string &url, const std::string &file, const RemoteFile &remote,
                  const fs::path &blob) const {
    fs::path partial = blob.string() + ".incomplete";
    INGOT_ASSIGN(File stream, openToAppend(partial));
    std::error_code error;
    uint64_t done = fs::file_size(partial, error), furthest = done;
    fmt::print(stderr, "downloading {}: {:.1f} MB{}\n", file, remote.bytes / 1e6,
               done == 0 ? "" : fmt::format(", of which {:.1f} MB are here", done / 1e6));
    Progress progress("downloading " + file, remote.bytes);
    progress.advance(done);
    for (int failures = 0; done < remote.bytes;) {
      bool isFirst = true;
      auto append = [&](int status, std::string_view piece) -> Status {
        // A server may ignore the range.
        if (std::exchange(isFirst, false) && status != 206)
          fs::resize_file(partial, done = 0, error);
        if (piece.size() > remote.bytes - done)
          return fail("{} is longer than the hub said", file);
        if (std::fwrite(piece.data(), 1, piece.size(), stream.get()) != piece.size() ||
            std::fflush(stream.get()) != 0)
          return fail("cannot write {}: {}", partial.string(), std::strerror(errno));
        done += piece.size();
        progress.advance(done - std::min(furthest, done));
        furthest = std::max(furthest, done);
        return {};
      };
      uint64_t before = furthest;
      Result<int> status = get({url, token, done, append});
      if (status)
        INGOT_TRY(checkStatus(*status));
      failures = furthest > before ? 0 : failures + 1;
      if (failures == maxFailedAttempts || std::ferror(stream.get()))
        return fail("was not downloaded whole, and the next run goes on from here: {}",
                    status ? file + " ends early" : status.error().message);
    }
    if (!hasHash(partial, remote.hash)) {
      fs::remove(partial, error);
      return fail("has sent a damaged {}, which does not match its hash; try again", file);
    }
    if (fs::rename(partial, blob, error); error)
      return fail("cannot create {}: {}", blob.string(), error.message());
    return {};
  }

  std::string name;
  std::string revision;
  std::string endpoint;
  std::optional<std::string> token;
  fs::path folder;
};

} // namespace

Result<fs::path> resolve(const fs::path &model) {
  if (!model.native().starts_with("hf:"))
    return model;
  llvm::SmallVector<StringRef> parts;
  constexpr std::string_view word = "[A-Za-z0-9_][A-Za-z0-9_.-]*";
  if (!llvm::Regex(fmt::format("^hf:({0}/{0})(@({0}))?(/(.*))?$", word))
           .match(model.native(), &parts))
    return fail("{} is not of the form hf:OWNER/REPO[@REVISION][/FILE]", model.string());
  INGOT_ASSIGN(Repository repository,
               Repository::find(parts[1].str(), parts[3].empty() ? "main" : parts[3].str()));
  Result<fs::path> path = repository.fetch(parts[5].rtrim('/').str());
  if (!path)
    return fail("hf:{}: {}", parts[1].str(), path.error().message);
  return path;
}

} // namespace ingot::hub
