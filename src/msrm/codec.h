#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include <cmath>
#include <utility>

#include "assay/core/archive.h"
#include "core/reject.h"
#include "core/text.h"
#include "msrm/fields.h"

// Turns everything in fields.h into JSON and arrays, and back.
namespace assay::msrm {

using Json = nlohmann::ordered_json;

template <typename T>
std::vector<std::string> stored_names() {
  std::vector<std::string> names(1);
  for (const char c : Fields<T>::kNames) {
    if (c == ',') names.emplace_back();
    if (c != ',' && c != ' ') names.back() += c;
  }
  return names;
}

class Encoder {
 public:
  Json operator()(const std::string& text) { return text; }
  Json operator()(double value) {
    return std::isfinite(value)
               ? Json(value)
               : Json{{"float", std::isnan(value) ? "nan" : fmt::format("{}", value)}};
  }
  Json operator()(const Interval& ends) {
    return Json::array({(*this)(ends[0]), (*this)(ends[1])});
  }
  Json operator()(const std::vector<double>& values) { return store(Array::of(values)); }
  Json operator()(const Flags& flags) { return store(Array::of(flags)); }
  Json operator()(const Matrix& matrix) { return store(Array::of(matrix.values), matrix.shape); }

  Json operator()(const Kernel& kernel) {
    Json json{{"family", name_of(kernel.family)}};
    for (std::size_t i = 0; const std::string_view name : parameter_names(kernel.family))
      json[std::string(name)] = kernel.parameters[i++];
    if (kernel.family == Family::sampled)
      json.update({{"lags", kernel.lags}, {"values", kernel.values}});
    return json;
  }

  Json operator()(const Stream& stream) {
    const Shape shape{std::ssize(stream.times), stream.features};
    return {{"participant", stream.participant},
            {"run", stream.run},
            {"modality", stream.modality},
            {"times", store(Array::of(stream.times))},
            {"values", store(Array::of(stream.values), shape)},
            {"mask", stream.mask.empty() ? Json() : store(Array::of(stream.mask), shape)}};
  }

  template <typename T>
  Json operator()(const std::optional<T>& value) {
    return value ? (*this)(*value) : Json();
  }

  template <typename T>
  Json operator()(const T& value) {
    if constexpr (std::is_integral_v<T>) {
      return value;
    } else if constexpr (std::is_enum_v<T>) {
      return stored_names<T>().at(static_cast<std::size_t>(value));
    } else if constexpr (requires { value.begin()->first; }) {
      Json json = Json::object();
      for (const auto& [name, item] : value) json[name] = (*this)(item);
      return json;
    } else if constexpr (requires { value.begin(); }) {
      Json json = Json::array();
      for (const auto& item : value) json.push_back((*this)(item));
      return json;
    } else {
      Json json;
      const std::vector<std::string> names = stored_names<T>();
      auto name = names.begin();
      std::apply([&](const auto&... member) { ((json[*name++] = (*this)(member)), ...); },
                 Fields<T>::tie(value));
      return json;
    }
  }

  Arrays arrays;

 private:
  Json store(Array array, std::optional<Shape> shape = {}) {
    if (shape) array.shape = {shape->rows, shape->columns};
    const std::string name = std::to_string(arrays.size());
    arrays[name] = std::move(array);
    return {{"array", name}};
  }
};

// Reads one value, and names its place in any complaint.
class Decoder {
 public:
  Decoder(const Json& json, const Arrays& arrays, std::string place)
      : json_(json), arrays_(arrays), place_(std::move(place)) {}

  void read(bool& flag) const { flag = expect(json_.is_boolean(), "true or false").get<bool>(); }
  void read(std::string& text) const {
    text = expect(json_.is_string(), "text").get<std::string>();
  }

  void read(double& value) const {
    const std::string* text = tagged("float");
    const auto special = parse_number<double>(text != nullptr ? *text : std::string_view());
    value = special ? *special : expect(json_.is_number(), "a number").get<double>();
  }

  void read(Interval& ends) const {
    const Json& list = expect(json_.is_array() && json_.size() == 2, "two numbers");
    for (const int i : {0, 1}) Decoder(list[i], arrays_, place_).read(ends[i]);
  }

  void read(Matrix& matrix) const {
    const std::vector<Index> shape = load(matrix.values);
    require(shape.size() == 2, "a matrix");
    matrix.shape = {shape[0], shape[1]};
  }

  void read(Kernel& kernel) const {
    require(json_.is_object() && json_.contains("family"), "an object with a family");
    kernel = Kernel::of(parse_family(at("family").get<std::string>()));
    for (const auto& [key, value] : json_.items()) {
      if (key == "lags" || key == "values") {
        at(key).read(key == "lags" ? kernel.lags : kernel.values);
      } else if (key != "family") {
        at(key).read(kernel.parameters[kernel.index_of(key)]);
      }
    }
  }

  void read(Stream& stream) const {
    stream = make_stream(at("participant").get<std::string>(), at("run").get<std::string>(),
                         at("modality").get<std::string>(), at("times").get<std::vector<double>>(),
                         at("values").get<Matrix>(),
                         at("mask").get<std::optional<Flags>>().value_or(Flags()));
  }

  template <typename T>
  void read(std::optional<T>& value) const {
    value.reset();
    if (!json_.is_null()) value = get<T>();
  }

  template <typename T>
  void read(T& value) const {
    if constexpr (std::is_integral_v<T>) {
      require(json_.is_number_integer(), "a whole number");
      require(json_.get<double>() < 0x1p62 && std::in_range<T>(json_.get<Index>()), "within range");
      value = json_.get<T>();
    } else if constexpr (std::is_enum_v<T>) {
      value = static_cast<T>(choose(stored_names<T>(), get<std::string>()));
    } else if constexpr (requires { value.begin()->first; }) {
      value.clear();
      for (const auto& item : expect(json_.is_object(), "an object").items())
        value.insert(value.end(),
                     {item.key(), at(item.key()).get<typename T::value_type::second_type>()});
    } else if constexpr (requires { value.begin(); }) {
      read_list(value);
    } else {
      if constexpr (std::is_same_v<T, Response>) {
        if (json_.is_string()) return void(value = Response::preset(get<std::string>()));
      }
      const std::vector<std::string> names = stored_names<T>();
      for (const auto& item : expect(json_.is_object(), "an object").items())
        choose(names, item.key());
      auto name = names.begin();
      const auto read_member = [&](auto& member) {
        if (json_.contains(*name)) at(*name).read(member);
        ++name;
      };
      std::apply([&](auto&... member) { (read_member(member), ...); }, Fields<T>::tie(value));
    }
  }

  template <typename T>
  [[nodiscard]] T get() const {
    T value{};
    read(value);
    return value;
  }

  [[nodiscard]] Decoder at(const std::string& key) const {
    if (!json_.contains(key)) reject("In {}, '{}' is missing.", place_, key);
    return {json_[key], arrays_, fmt::format("{}.{}", place_, key)};
  }

 private:
  void require(bool holds, std::string_view what) const {
    if (holds) return;
    reject("The value of {} must be {}{}.", place_, what,
           json_.is_primitive() ? ", not " + json_.dump() : "");
  }

  [[nodiscard]] const Json& expect(bool holds, std::string_view what) const {
    require(holds, what);
    return json_;
  }

  // NOLINTNEXTLINE(modernize-use-nodiscard): it also serves as a check alone
  std::size_t choose(const std::vector<std::string>& names, const std::string& name) const {
    const auto found = std::ranges::find(names, name);
    if (found == names.end())
      reject("In {} there is no '{}'; choose from {}.", place_, name, fmt::join(names, ", "));
    return found - names.begin();
  }

  [[nodiscard]] const std::string* tagged(const char* tag) const {
    return json_.contains(tag) ? json_[tag].get_ptr<const std::string*>() : nullptr;
  }

  template <typename T>
  std::vector<Index> load(std::vector<T>& values) const {
    const std::string* name = tagged("array");
    const ElementType type = element_type_of<T>();
    require(name != nullptr && arrays_.contains(*name) && arrays_.at(*name).type == type,
            fmt::format("an array of {}", assay::name_of(type)));
    const Array& array = arrays_.at(*name);
    double count = 1;
    for (const Index length : array.shape) count *= static_cast<double>(length);
    require(count * sizeof(T) == static_cast<double>(array.bytes.size()), "a whole array");
    values.resize(array.bytes.size() / sizeof(T));
    std::ranges::copy(array.bytes, std::as_writable_bytes(std::span(values)).begin());
    return array.shape;
  }

  template <typename T>
  void read_list(std::vector<T>& values) const {
    if constexpr (std::is_arithmetic_v<T>) {
      if (json_.is_object()) return void(load(values));
    }
    values.clear();
    for (const Json& item : expect(json_.is_array(), "a list"))
      values.push_back(Decoder(item, arrays_, place_).get<T>());
  }

  const Json& json_;
  const Arrays& arrays_;
  std::string place_;
};

}  // namespace assay::msrm
