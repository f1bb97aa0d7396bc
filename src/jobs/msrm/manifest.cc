#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

#include "assay/io/load.h"
#include "assay/io/table.h"
#include "assay/jobs/msrm.h"
#include "core/fields.h"
#include "core/reject.h"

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

std::vector<Index> choose_columns(const Entry& entry, const io::Table& table,
                                  std::optional<Index> time) {
  std::vector<Index> columns;
  if (const Json* named = entry.find("columns")) {
    for (const Json& name : *named)
      columns.push_back(table.require(entry.as_text(name, "columns")));
  } else {
    columns = table.data_columns();
    std::erase(columns, time.value_or(-1));
  }
  if (columns.empty()) reject("{} has no columns of values.", table.source);
  return columns;
}

std::vector<double> read_times(const Entry& entry, const io::Table& table,
                               std::optional<Index> column) {
  const auto step = entry.get<double>("step");
  if (step && entry.find("time") != nullptr) reject("Give a 'time' column or a 'step', not both.");
  if (!step && !column)
    reject("{} has no column 'time'; name its 'time' column, or give a 'step'.", table.source);
  std::vector<double> times = step ? std::vector<double>() : table.select({&*column, 1}).values;
  for (Index row = 0; step && row < table.values.shape.rows; ++row)
    times.push_back(static_cast<double>(row) * *step);
  const double start = entry.get<double>("start").value_or(0);
  for (double& time : times) time += start;
  return times;
}

msrm::Stream read_stream(const Entry& entry, const std::filesystem::path& file) {
  const std::string participant = entry.required("participant");
  const std::string run = entry.text("run").value_or("run-01");
  const std::string modality = entry.required("modality");
  try {
    const io::Table table = io::load_table(
        file,
        {entry.character("separator"), entry.character("decimal"), entry.get<bool>("header")});
    const auto name = entry.text("time");
    const std::optional<Index> time = name ? table.require(*name) : table.find("time");
    msrm::Matrix values = table.select(choose_columns(entry, table, time));
    const auto threshold = entry.get<double>("above");
    msrm::Flags mask;
    for (double& value : values.values) {
      mask.push_back(!std::isnan(value));
      if (threshold && mask.back() != 0) value = value > *threshold ? 1 : 0;
    }
    const Index missing = std::ranges::find(mask, 0) - mask.begin();
    if (missing == std::ssize(mask)) {
      mask.clear();
    } else if (!entry.get<bool>("mask_missing").value_or(false)) {
      reject(
          "Row {} of the data in {} has an empty cell or NaN. Set \"mask_missing\": true to leave "
          "such values out.",
          missing / values.shape.columns + 1, table.source);
    }
    return msrm::make_stream(participant, run, modality, read_times(entry, table, time),
                             std::move(values), std::move(mask));
  } catch (const InputError& error) {
    reject("For participant '{}', run '{}', modality '{}': {}", participant, run, modality,
           error.what());
  }
}

Json parse_manifest(const std::filesystem::path& path) {
  try {
    return Json::parse(io::load_text(path), [&](int depth, Json::parse_event_t, Json&) {
      if (depth > kDeepest) reject("{} is nested more than {} deep.", path.string(), kDeepest);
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

MsrmManifest read_msrm_manifest(const std::filesystem::path& path, const Execution& execution) {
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
  for (const Json& stream : *streams) {
    if (execution.progress)
      execution.progress(
          "read", static_cast<double>(manifest.data.size()) / static_cast<double>(streams->size()));
    const Entry entry(stream, fmt::format("Stream {} of the manifest", manifest.data.size() + 1),
                      {"participant", "run", "modality", "file", "time", "step", "start", "columns",
                       "above", "mask_missing", "separator", "decimal", "header"});
    manifest.files.push_back(path.parent_path() / entry.required("file"));
    manifest.data.push_back(read_stream(entry, manifest.files.back()));
  }
  return manifest;
}

}  // namespace assay::jobs
