#include "core/fields_record.h"

#include <nlohmann/json.hpp>

#include <cmath>

#include "core/reject.h"

namespace assay {
namespace {

using Json = nlohmann::ordered_json;

bool is_bulky(ValueKind kind) { return kind == ValueKind::image || kind == ValueKind::table; }

struct ToJson {
  Json operator()(std::monostate /*nothing*/) const { return {}; }
  Json operator()(const SharedImage& /*image*/) const { return {}; }
  Json operator()(const Columns& /*table*/) const { return {}; }
  Json operator()(const NamedNumbers& numbers) const {
    Json object = Json::object();
    for (const auto& [name, number] : numbers) object[name] = number;
    return object;
  }
  template <typename T>
  Json operator()(const T& value) const {
    return value;
  }
};

// A file keeps every list of numbers as floats.
Index to_whole(const Json& json) {
  if (json.is_number_float() && !(std::abs(json.get<double>()) < 0x1p62))
    reject("The result is damaged: {} is no whole number.", json.dump());
  return json.get<Index>();
}

Value from_json(const Json& json, ValueKind kind) {
  switch (kind) {
    case ValueKind::flag:  // a file keeps these as 0 or 1
      return json.is_boolean() ? json.get<bool>() : json != 0;
    case ValueKind::whole:
      return to_whole(json);
    case ValueKind::number:
      return json.get<double>();
    case ValueKind::text:
      return json.get<std::string>();
    case ValueKind::wholes: {
      std::vector<Index> wholes;
      for (const Json& item : json) wholes.push_back(to_whole(item));
      return wholes;
    }
    case ValueKind::numbers:
      return json.get<std::vector<double>>();
    case ValueKind::texts:
      return json.get<std::vector<std::string>>();
    default: {
      NamedNumbers numbers;
      for (const auto& [name, number] : json.items()) numbers.emplace_back(name, number);
      return numbers;
    }
  }
}

Value take_value(const Field& field, const Json& object, PhaseRecord& record) {
  const std::string name(field.about.name);
  if (field.kind == ValueKind::table) return std::move(record.tables[name]);
  if (field.kind == ValueKind::image)
    return std::make_shared<Image<float>>(std::move(record.image(name)));
  if (!object.contains(name) || object[name].is_null()) return {};
  return from_json(object[name], field.kind);
}

}  // namespace

Field derived(std::string_view name, const Value& value) {
  return {{name},
          static_cast<ValueKind>(value.index()),
          [value] { return value; },
          [](const Value&) {}};
}

std::string to_json(const FieldGroups& groups) {
  Json json;
  for (const auto& [group, fields] : groups) {
    Json& object = group.empty() ? json : json[std::string(group)];
    for (const Field& field : fields) {
      if (!is_bulky(field.kind))
        object[std::string(field.about.name)] = std::visit(ToJson(), field.get());
    }
  }
  return json.dump(2, ' ', false, Json::error_handler_t::replace);
}

void write_fields(const FieldGroups& groups, PhaseRecord& record) {
  record.json = to_json(groups);
  for (const FieldGroup& group : groups) {
    for (const Field& field : group.fields) {
      const std::string name(field.about.name);
      const Value value = field.get();
      if (const auto* image = std::get_if<SharedImage>(&value)) record.image(name) = **image;
      if (const auto* table = std::get_if<Columns>(&value); table != nullptr && !table->empty())
        record.tables[name] = *table;
    }
  }
}

void read_fields(PhaseRecord record, const FieldGroups& groups) try {
  const Json json = Json::parse(record.json);
  for (const auto& [group, fields] : groups) {
    const Json& object = group.empty() ? json : json.at(std::string(group));
    for (const Field& field : fields) field.set(take_value(field, object, record));
  }
} catch (const Json::exception& error) {
  reject("The result is damaged: {}.", error.what());
}

}  // namespace assay
