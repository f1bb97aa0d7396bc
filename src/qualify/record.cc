#include "assay/qualify/record.h"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <iterator>

#include "core/atomic_file.h"
#include "core/os/file.h"
#include "core/reject.h"
#include "qualify/manifest.h"

namespace assay::qualify {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t kMaxRecordBytes = std::uintmax_t{1} << 30;

// Creating the file is what reserves the name, since another comparison may be saving too.
bool reserve(const RecordPaths& paths) {
  if (fs::exists(paths.markdown) || fs::exists(paths.html)) return false;
  const std::error_code error = os::File().create(paths.json);
  if (error && error != std::errc::file_exists)
    reject("Cannot write {}: {}.", paths.json.string(), error.message());
  return !error;
}

}  // namespace

std::string_view name_of(Verdict verdict) {
  constexpr std::array kNames{"faster",       "equivalent", "inconclusive", "slower",
                              "disqualified", "not run",    "passed"};
  return kNames.at(static_cast<std::size_t>(verdict));
}

std::string_view name_of(Cause cause) {
  constexpr std::array kNames{"none",     "gate",    "crash",       "timeout",     "no output",
                              "fallback", "changed", "unavailable", "interrupted", "background"};
  return kNames.at(static_cast<std::size_t>(cause));
}

Verdict Record::verdict() const {
  const auto count = [&](Verdict wanted) {
    return std::ranges::count(cases, wanted, &Case::verdict);
  };
  if (count(Verdict::disqualified) > 0) return Verdict::disqualified;
  if (count(Verdict::slower) > 0) return Verdict::slower;
  if (interrupted) return Verdict::inconclusive;
  for (const Verdict shared : {Verdict::not_run, Verdict::passed, Verdict::equivalent}) {
    if (count(shared) == std::ssize(cases)) return shared;
  }
  return count(Verdict::faster) + count(Verdict::equivalent) == std::ssize(cases)
             ? Verdict::faster
             : Verdict::inconclusive;
}

const Case& Record::deciding_case() const {
  if (cases.empty()) reject("The record has no cases.");
  return *std::ranges::max_element(cases, {}, [overall = verdict()](const Case& result) {
    return std::pair(result.verdict == overall, result.estimate ? result.estimate->ratio : 0);
  });
}

std::vector<std::string> Record::verify(const Progress& progress) const {
  std::vector<std::string> changes;
  if (digest_of(manifest) != manifest.digest)
    changes.emplace_back("The record's plan or hashes were edited.");
  for (const FileHash& file : manifest.files) {
    if (file.temporary) continue;
    if (const auto change = change_in(file, false, progress))
      changes.push_back(fmt::format("The {} file {} {}.", file.role, file.path, *change));
  }
  return changes;
}

void prepare_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) reject("Cannot make the folder '{}': {}.", folder.string(), error.message());
  const AtomicFile trial(folder / "record");
}

RecordPaths Record::save(const fs::path& folder, const std::string& stem) const {
  prepare_folder(folder);
  for (int number = 1;; ++number) {
    const std::string base = folder / (number == 1 ? stem : fmt::format("{}-{}", stem, number));
    RecordPaths paths{base + ".json", base + ".md", base + ".html"};
    if (!reserve(paths)) continue;
    try {
      write_text(paths.json, json() + "\n");
    } catch (...) {
      fs::remove(paths.json);
      throw;
    }
    write_text(paths.markdown, markdown());
    write_text(paths.html, html());
    return paths;
  }
}

Record load(const fs::path& file) {
  std::error_code error;
  const std::uintmax_t size = fs::file_size(file, error);
  if (error) reject("Cannot read {}: {}.", file.string(), error.message());
  if (size > kMaxRecordBytes) reject("{} is over 1 GiB, the limit for a record.", file.string());
  std::ifstream stream(file, std::ios::binary);
  if (!stream) reject("There is no permission to read {}.", file.string());
  try {
    return Record::from_json(std::string(std::istreambuf_iterator<char>(stream), {}));
  } catch (const InputError& cause) {
    reject("{}: {}", file.string(), cause.what());
  }
}

std::vector<fs::path> find_records(const fs::path& path) {
  std::error_code error;
  if (!fs::is_directory(path, error)) return {path};
  std::vector<fs::path> files;
  for (const fs::path& file : fs::directory_iterator(path, error)) {
    // The page beside it tells a record from the user's own JSON.
    if (file.extension() == ".json" && fs::exists(fs::path(file).replace_extension(".html")))
      files.push_back(file);
  }
  if (files.empty()) reject("The folder {} holds no record.", path.string());
  std::ranges::sort(files, {}, [](const fs::path& file) { return file.stem(); });
  return files;
}

}  // namespace assay::qualify
