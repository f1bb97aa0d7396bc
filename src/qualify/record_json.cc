// The stored forms of a manifest and a record. One list of fields serves writing and reading.

#include <limits>
#include <nlohmann/json.hpp>

#include "assay/qualify/record.h"
#include "core/reject.h"
#include "qualify/hash.h"
#include "qualify/manifest.h"

namespace assay::qualify {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view kRecordFormat = "assay.qualify.record";
constexpr std::string_view kManifestFormat = "assay.qualify.manifest";

template <typename T, typename Wanted>
concept Is = std::same_as<std::remove_const_t<T>, Wanted>;

void fields(Is<FileHash> auto& file, const auto& field) {
  field("role", file.role);
  field("path", file.path);
  field("sha256", file.sha256);
  field("stamp", file.stamp);
  field("temporary", file.temporary);
}

void fields(Is<Manifest> auto& manifest, const auto& field) {
  field("plan", manifest.plan);
  field("machine", manifest.machine);
  field("files", manifest.files);
  field("digest", manifest.digest);
}

void fields(Is<Check> auto& check, const auto& field) {
  field("output", check.output);
  field("gate", check.gate);
  field("passed", check.passed);
  field("used", check.used);
  field("elements", check.elements);
  field("failures", check.failures);
  field("shared_nans", check.shared_nans);
  field("detail", check.detail);
}

void fields(Is<Pair> auto& pair, const auto& field) {
  field("candidate_first", pair.candidate_first);
  field("baseline", pair.baseline);
  field("candidate", pair.candidate);
}

void fields(Is<Estimate> auto& estimate, const auto& field) {
  field("ratio", estimate.ratio);
  field("interval", estimate.interval);
  field("confidence", estimate.confidence);
  field("baseline_s", estimate.baseline_s);
  field("candidate_s", estimate.candidate_s);
}

void fields(Is<Case> auto& result, const auto& field) {
  field("size", result.size);
  field("verdict", result.verdict);
  field("cause", result.cause);
  field("reason", result.reason);
  field("estimate", result.estimate);
  field("min_effect", result.min_effect);
  field("calibration", result.calibration);
  field("stages", result.stages);
  field("checks", result.checks);
  field("inputs_sha256", result.inputs_sha256);
  field("repeats", result.repeats);
  field("pairs", result.pairs);
  field("calibration_pairs", result.calibration_pairs);
}

void fields(Is<Record> auto& record, const auto& field) {
  field("name", record.name);
  field("started", record.started);
  field("assay_version", record.assay_version);
  field("interrupted", record.interrupted);
  field("warnings", record.warnings);
  field("cases", record.cases);
  field("manifest", record.manifest);
}

template <typename T>
concept Optional = requires(T value) {
  value.has_value();
};
template <typename T>
concept Map = requires {
  typename T::mapped_type;
};
template <typename T>
concept Vector = std::same_as<T, std::vector<typename T::value_type>>;

// What a reader wants first: the verdict, and the estimate that it rests on.
Json headline(Verdict verdict, const std::optional<Estimate>& estimate) {
  return {{"verdict", name_of(verdict)},
          {"ratio", estimate ? Json(estimate->ratio) : Json()},
          {"interval", estimate ? Json(estimate->interval) : Json()}};
}

template <typename T>
constexpr bool kHasFields = Is<T, FileHash> || Is<T, Manifest> || Is<T, Check> || Is<T, Pair> ||
                            Is<T, Estimate> || Is<T, Case> || Is<T, Record>;

template <typename T>
Json write(const T& value) {
  Json json = Vector<T> ? Json::array() : Json::object();
  if constexpr (kHasFields<T>) {
    if constexpr (Is<T, Case>) json = headline(value.verdict, value.estimate);
    fields(value, [&](const char* key, const auto& member) { json[key] = write(member); });
  } else if constexpr (Optional<T>) {
    json = value ? write(*value) : Json();
  } else if constexpr (Map<T>) {
    for (const auto& [key, item] : value) json[key] = write(item);
  } else if constexpr (Vector<T>) {
    for (const auto& item : value) json.push_back(write(item));
  } else if constexpr (std::is_enum_v<T>) {
    json = name_of(value);
  } else {
    json = value;
  }
  return json;
}

template <typename Enum>
Enum find_name(const std::string& name, Enum last) {
  for (int i = 0; i <= static_cast<int>(last); ++i) {
    if (name_of(static_cast<Enum>(i)) == name) return static_cast<Enum>(i);
  }
  reject("This is damaged: '{}' is no verdict or cause.", name);
}

template <typename T>
void read(const nlohmann::json& json, T& value) {
  if constexpr (kHasFields<T>) {
    fields(value, [&](const char* key, auto& member) { read(json.at(key), member); });
  } else if constexpr (Optional<T>) {
    if (!json.is_null()) read(json, value.emplace());
  } else if constexpr (Map<T>) {
    for (const auto& [key, item] : json.get_ref<const nlohmann::json::object_t&>())
      read(item, value[key]);
  } else if constexpr (Vector<T>) {
    for (const auto& item : json.get_ref<const nlohmann::json::array_t&>())
      read(item, value.emplace_back());
  } else if constexpr (Is<T, Verdict>) {
    value = find_name(json.get<std::string>(), Verdict::passed);
  } else if constexpr (Is<T, Cause>) {
    value = find_name(json.get<std::string>(), Cause::background);
  } else if constexpr (Is<T, double>) {
    // JSON has no infinity, so it was written as null.
    value = json.is_null() ? std::numeric_limits<double>::infinity() : json.get<double>();
  } else {
    if (json.is_number_float()) reject("This is damaged: {} is out of place.", json.dump());
    json.get_to(value);
  }
}

std::string dump(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

template <typename T>
std::string to_text(std::string_view format, const Json& first, const T& value) {
  Json json{{"format", format}, {"format_version", kRecordFormatVersion}};
  json.update(first);
  json.update(write(value));
  return dump(json, 1);
}

template <typename T>
T from_text(std::string_view format, std::string_view text) {
  const auto json = nlohmann::json::parse(text, nullptr, false);
  if (json.is_discarded()) reject("This is not JSON, or it is cut off.");
  if (!json.contains("format") || json["format"] != format) reject("This is no {}.", format);
  try {
    const auto version = json.at("format_version").template get<double>();
    if (version != kRecordFormatVersion)
      reject("This has format version {}, which needs a later assay.", version);
    T value;
    read(json, value);
    return value;
  } catch (const nlohmann::json::exception& error) {
    reject("This is damaged: {}.", error.what());
  }
}

}  // namespace

std::string digest_of(const Manifest& manifest) {
  Json json = write(manifest);
  json.erase("digest");
  return hash_text(dump(json, -1));
}

std::string Manifest::json() const { return to_text(kManifestFormat, Json::object(), *this); }

Manifest Manifest::from_json(std::string_view text) {
  return from_text<Manifest>(kManifestFormat, text);
}

std::string Record::json() const {
  const Case& deciding = deciding_case();
  Json first = headline(verdict(), deciding.estimate);
  first["reason"] = deciding.reason;
  return to_text(kRecordFormat, first, *this);
}

Record Record::from_json(std::string_view text) {
  auto record = from_text<Record>(kRecordFormat, text);
  if (record.cases.empty()) reject("This is damaged: it has no cases.");
  return record;
}

}  // namespace assay::qualify
