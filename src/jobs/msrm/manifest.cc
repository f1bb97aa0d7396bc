#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>
#include <set>

#include "assay/io/load.h"
#include "assay/jobs/msrm.h"
#include "core/fields.h"
#include "core/memory.h"
#include "core/reject.h"
#include "jobs/msrm/recording.h"

namespace assay::jobs {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kDeepest = 64;

// A JSON object of which every key must be known.
class Entry {
 public:
  Entry(const Json& json, std::string name, const std::vector<std::string_view>& keys)
      : json_(json), name_(std::move(name)) {
    if (!json.is_object()) reject("{} must be a JSON object.", name_);
    for (const auto& item : json.items()) {
      if (std::ranges::find(keys, item.key()) == keys.end())
        reject("{} has a key '{}'; choose from {}.", name_, item.key(), fmt::join(keys, ", "));
    }
  }

  [[nodiscard]] const Json* find(const char* key) const {
    return json_.contains(key) ? &json_[key] : nullptr;
  }

  // A whole number counts as text, so participants and columns can be numbered.
  [[nodiscard]] std::string as_text(const Json& value, const char* key) const {
    if (!value.is_string() && !value.is_number_integer())
      reject("{}: '{}' must be text.", name_, key);
    return value.is_string() ? value.get<std::string>() : value.dump();
  }

  [[nodiscard]] std::optional<std::string> text(const char* key) const {
    return find(key) != nullptr ? std::optional(as_text(json_[key], key)) : std::nullopt;
  }

  [[nodiscard]] std::string required(const char* key) const {
    if (find(key) == nullptr) reject("{} needs a '{}'.", name_, key);
    return as_text(json_[key], key);
  }

  [[nodiscard]] std::optional<char> character(const char* key) const {
    const auto given = text(key);
    if (given && given->size() != 1) reject("{}: '{}' must be one character.", name_, key);
    return given ? std::optional(given->front()) : std::nullopt;
  }

  template <typename T>
  [[nodiscard]] std::optional<T> get(const char* key) const {
    if (find(key) == nullptr) return std::nullopt;
    constexpr bool kFlag = std::is_same_v<T, bool>;
    if (kFlag ? !json_[key].is_boolean() : !json_[key].is_number())
      reject("{}: '{}' must be {}.", name_, key, kFlag ? "true or false" : "a number");
    return json_[key].get<T>();
  }

 private:
  const Json& json_;
  std::string name_;
};

StreamEntry parse_stream(const Json& json, std::size_t number,
                         const std::filesystem::path& folder) {
  const Entry entry(json, fmt::format("Stream {} of the manifest", number),
                    {"participant", "run", "modality", "file", "time", "step", "start", "columns",
                     "above", "mask_missing", "empty_rows", "separator", "decimal", "header"});
  StreamEntry stream{.participant = entry.required("participant"),
                     .run = entry.text("run").value_or("run-01"),
                     .modality = entry.required("modality"),
                     .file = folder / entry.required("file"),
                     .time = entry.text("time"),
                     .step = entry.get<double>("step"),
                     .start = entry.get<double>("start").value_or(0),
                     .above = entry.get<double>("above"),
                     .mask_missing = entry.get<bool>("mask_missing").value_or(false),
                     .table = {entry.character("separator"), entry.character("decimal"),
                               entry.get<bool>("header")}};
  if (stream.file.extension() == ".nii" || stream.file.stem().extension() == ".nii")
    reject("{} is a brain image, and not a table; assay-bids reads those.", stream.file.string());
  if (const Json* named = entry.find("columns")) {
    std::vector<std::string>& columns = stream.columns.emplace();
    for (const Json& name : *named) columns.push_back(entry.as_text(name, "columns"));
  }
  if (const auto choice = entry.text("empty_rows"))
    stream.empty_rows = io::parse_empty_rows(*choice);
  return stream;
}

// Runs `work`, and says in any refusal which stream it is about.
template <typename Work>
auto about(const StreamEntry& entry, const Work& work) {
  try {
    return work();
  } catch (const InputError& error) {
    reject("For participant '{}', run '{}', modality '{}': {}", entry.participant, entry.run,
           entry.modality, error.what());
  }
}

// Gives all runs of one participant's modality the same order of columns, and returns its names.
std::vector<std::string> align_runs(const std::vector<Recording*>& runs,
                                    std::vector<std::string> names,
                                    std::vector<std::string>& warnings) {
  std::string owner = "the model";
  std::vector<std::string> in_use = names;
  for (const Recording* run : runs)
    std::ranges::move(run->names_with_values(), std::back_inserter(in_use));
  for (Recording* run : runs) {
    about(run->entry(), [&] { run->drop_empty_columns(in_use, warnings); });
    if (run->names().empty()) continue;
    if (names.empty()) std::tie(names, owner) = std::pair(run->names(), run->entry().file.string());
    about(run->entry(), [&] { run->arrange(names, owner); });
  }
  return names;
}

void align_columns(std::vector<Recording>& recordings, const std::vector<msrm::ColumnNames>& fitted,
                   MsrmManifest& manifest) {
  std::map<msrm::Target, std::vector<Recording*>> groups;
  for (Recording& own : recordings)
    groups[{own.entry().participant, own.entry().modality}].push_back(&own);
  std::map<msrm::Target, std::vector<std::string>> known;
  for (const auto& [participant, modality, names] : fitted) known[{participant, modality}] = names;
  for (const auto& [pair, runs] : groups) {
    std::vector<std::string> names = align_runs(runs, known[pair], manifest.warnings);
    if (!names.empty())
      manifest.columns.push_back({pair.participant, pair.modality, std::move(names)});
  }
}

Json parse_manifest(const std::filesystem::path& path) {
  using Event = Json::parse_event_t;
  std::vector<std::set<std::string>> keys;  // of each object that is open
  try {
    return Json::parse(io::load_text(path), [&](int depth, Event event, Json& value) {
      if (depth > kDeepest) reject("{} is nested more than {} deep.", path.string(), kDeepest);
      if (event == Event::object_start) keys.emplace_back();
      if (event == Event::object_end) keys.pop_back();
      if (event == Event::key && !keys.back().insert(value.get<std::string>()).second)
        reject("{} has the key {} twice in one object.", path.string(), value.dump());
      return true;
    });
  } catch (const Json::exception& error) {
    reject("{} is not valid JSON: {}.", path.string(), error.what());
  }
}

MsrmManifest::Kind parse_kind(const std::string& name) {
  constexpr std::array<std::string_view, 3> kNames{"r", "map", "posterior"};
  return static_cast<MsrmManifest::Kind>(find_choice("model", kNames, name));
}

}  // namespace

MsrmManifest read_msrm_manifest(const std::filesystem::path& path, const Execution& execution,
                                const std::vector<msrm::ColumnNames>& fitted) {
  const Json json = parse_manifest(path);
  const Entry whole(json, "The manifest",
                    {"version", "model", "settings", "standardize", "streams"});
  if (whole.text("version").value_or("1") != "1")
    reject("This assay reads manifests of version 1.");
  MsrmManifest manifest{.model = parse_kind(whole.text("model").value_or("map")),
                        .standardize = whole.get<bool>("standardize").value_or(true),
                        .files = {path}};
  if (const Json* settings = whole.find("settings")) manifest.settings = settings->dump();
  const Json* streams = whole.find("streams");
  if (streams == nullptr || !streams->is_array() || streams->empty())
    reject("The manifest needs a list of 'streams'.");
  std::vector<Recording> recordings;
  Index room = usable_memory(execution.memory_bytes);
  for (const Json& stream : *streams) {
    if (execution.progress)
      execution.progress(
          "read", static_cast<double>(recordings.size()) / static_cast<double>(streams->size()));
    StreamEntry entry = parse_stream(stream, recordings.size() + 1, path.parent_path());
    entry.table.memory_bytes = std::max<Index>(room, 1);
    manifest.files.push_back(entry.file);
    recordings.push_back(about(entry, [&] { return Recording(entry, manifest.warnings); }));
    room -= recordings.back().bytes();
  }
  align_columns(recordings, fitted, manifest);
  for (Recording& own : recordings)
    manifest.data.push_back(about(own.entry(), [&] { return std::move(own).to_stream(); }));
  msrm::require_overlap(manifest.data);
  std::set<std::string> said;  // one file may serve many streams
  std::erase_if(manifest.warnings, [&](const auto& text) { return !said.insert(text).second; });
  return manifest;
}

}  // namespace assay::jobs
