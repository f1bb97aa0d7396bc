#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "assay/core/image.h"

// An option, or a field of a result, is declared once, as a Field. The command's flag, Python's
// keyword, JSON, the stored file and a series' fingerprint all follow from that.
namespace assay {

using NamedNumbers = std::vector<std::pair<std::string, double>>;
using Columns = std::map<std::string, std::vector<double>>;
using SharedImage = std::shared_ptr<Image<float>>;

// After the first, which means that nothing is given, these are in the order of ValueKind.
using Value =
    std::variant<std::monostate, bool, Index, double, std::string, std::vector<Index>,
                 std::vector<double>, std::vector<std::string>, NamedNumbers, SharedImage, Columns>;

enum class ValueKind { flag = 1, whole, number, text, wholes, numbers, texts, named, image, table };

inline bool is_given(const Value& value) { return value.index() != 0; }

struct Range {
  std::string_view what;  // the quantity, as a refusal calls it
  double low;
  double high;
};

// What users are told of a field.
struct About {
  std::string_view name = {};  // in Python, JSON and files
  std::string_view meaning = {};
  // On the command line, such as "--voltage KV", "-o,--output FILE" or a positional "input FILE".
  // With no placeholder it is a switch, which turns the default over. One with no default has
  // two names, such as "--tilt,!--no-tilt".
  std::string_view usage = {};
  std::string_view unit = {};  // "bytes" may also be typed as 2G, and a "share" as 2%
  std::optional<Range> range = {};
  std::string_view automatic = {};  // a word that leaves the choice to assay
  bool required = false;
};

// A member of some object, which must outlive it.
struct Field {
  About about;
  ValueKind kind;
  std::function<Value()> get;
  std::function<void(const Value&)> store;  // is never handed a value of another kind or length
  std::size_t length = 0;                   // of a list whose length is fixed

  // Throws InputError unless the value is of this kind, length and range. If nothing is given, the
  // member stays as it is.
  void set(const Value& value) const;
};

using Fields = std::vector<Field>;

// Defined for the types that fields.cc lists.
template <typename T>
Field declare(T& member, const About& about);

// An enumeration, which is known by the names that `parse` and `name_of` agree on.
template <typename Choice>
Field declare(Choice& member, Choice (*parse)(std::string_view), const About& about) {
  return {about, ValueKind::text, [&member] { return std::string(name_of(member)); },
          [&member, parse](const Value& name) { member = parse(std::get<std::string>(name)); }};
}

// A table whose columns are members of their own.
Field declare_columns(std::map<std::string, std::vector<double>*> columns, const About& about);

Fields join(std::initializer_list<Fields> lists);

// Each declared type T has a function `Fields fields_of(T&)`. These fields may only be read.
template <typename T>
Fields fields_to_read(const T& object) {
  return fields_of(const_cast<T&>(object));
}

// For members that were assigned directly.
void check_ranges(const Fields& fields);

// The place of `name` among `names`, or an InputError that lists them.
std::size_t find_choice(std::string_view what, std::span<const std::string_view> names,
                        std::string_view name);

}  // namespace assay
