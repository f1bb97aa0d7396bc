#include "core/fields.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "core/reject.h"

namespace assay {
namespace {

std::string label_of(const About& about) {
  if (!about.name.empty()) return fmt::format("The value of {}", about.name);
  return std::string(about.usage.substr(0, about.usage.find(' ')));
}

// How a member of type T is held in a Value.
template <typename T>
struct Conversion {
  using Held = T;
  static Held hold(const T& member) { return member; }
  static T take(const Held& held, const About& /*about*/) { return held; }
};

template <typename T>
requires std::is_same_v<T, int> || std::is_same_v<T, std::uint64_t>
struct Conversion<T> {
  using Held = Index;
  static Held hold(T member) { return static_cast<Index>(member); }
  static T take(Index held, const About& about) {
    if (!std::in_range<T>(held)) reject("{} cannot be {}.", label_of(about), held);
    return static_cast<T>(held);
  }
};

template <typename T, std::size_t N>
struct Conversion<std::array<T, N>> {
  using Held = std::vector<T>;
  static constexpr std::size_t kLength = N;
  static Held hold(const std::array<T, N>& member) { return {member.begin(), member.end()}; }
  static std::array<T, N> take(const Held& held, const About& /*about*/) {
    std::array<T, N> member{};
    std::ranges::copy(held, member.begin());
    return member;
  }
};

template <>
struct Conversion<Shape> {
  using Held = std::vector<Index>;
  static constexpr std::size_t kLength = 2;
  static Held hold(Shape member) { return {member.rows, member.columns}; }
  static Shape take(const Held& held, const About& /*about*/) { return {held[0], held[1]}; }
};

template <>
struct Conversion<std::map<std::string, double>> {
  using Held = NamedNumbers;
  static Held hold(const std::map<std::string, double>& member) {
    return {member.begin(), member.end()};
  }
  static std::map<std::string, double> take(const Held& held, const About& /*about*/) {
    return {held.begin(), held.end()};
  }
};

template <>
struct Conversion<std::string> {
  using Held = std::string;
  static Value hold(const std::string& member) { return member.empty() ? Value() : member; }
  static std::string take(const Held& held, const About& /*about*/) { return held; }
};

// An image can be large, so it is lent and not copied.
template <>
struct Conversion<Image<float>> {
  using Held = SharedImage;
  static Value hold(Image<float>& member) {
    return member.values.empty() ? Value() : SharedImage(SharedImage(), &member);
  }
  static Image<float> take(const Held& held, const About& /*about*/) {
    return held.use_count() == 1 ? std::move(*held) : *held;
  }
};

template <>
struct Conversion<Image<std::uint8_t>> {
  using Held = SharedImage;
  static Value hold(const Image<std::uint8_t>& member) {
    return member.values.empty() ? Value() : std::make_shared<Image<float>>(member);
  }
  static Image<std::uint8_t> take(const Held& held, const About& about) {
    if (std::ranges::any_of(held->values, [](float x) { return std::isnan(x); }))
      reject("The {} has a cell that is not a number.", about.name);
    Image<std::uint8_t> mask(held->shape);
    std::ranges::transform(held->values, mask.values.begin(), [](float x) { return x != 0; });
    return mask;
  }
};

template <typename T>
struct Conversion<std::optional<T>> : Conversion<T> {
  static Value hold(const std::optional<T>& member) {
    return member ? Value(Conversion<T>::hold(*member)) : Value();
  }
};

std::size_t length_of(const Value& value) {
  if (const auto* wholes = std::get_if<std::vector<Index>>(&value)) return wholes->size();
  return std::get<std::vector<double>>(value).size();
}

void check_range(const About& about, const Value& value) {
  if (!about.range || !is_given(value)) return;
  const auto* whole = std::get_if<Index>(&value);
  require_range(about.range->what,
                whole != nullptr ? static_cast<double>(*whole) : std::get<double>(value),
                about.range->low, about.range->high, about.unit);
}

}  // namespace

void Field::set(const Value& value) const {
  if (!is_given(value)) return;
  if (value.index() != static_cast<std::size_t>(kind))
    reject("{} has the wrong type.", label_of(about));
  if (length > 0 && length_of(value) != length)
    reject("{} must be {} numbers, not {}.", label_of(about), length, length_of(value));
  check_range(about, value);
  store(value);
}

template <typename T>
Field declare(T& member, const About& about) {
  using Held = typename Conversion<T>::Held;
  Field field{about, static_cast<ValueKind>(Value(std::in_place_type<Held>).index()),
              [&member] { return Value(Conversion<T>::hold(member)); },
              [&member, about](const Value& value) {
                member = Conversion<T>::take(std::get<Held>(value), about);
              }};
  if constexpr (requires { Conversion<T>::kLength; }) field.length = Conversion<T>::kLength;
  return field;
}

template Field declare(bool&, const About&);
template Field declare(int&, const About&);
template Field declare(Index&, const About&);
template Field declare(std::uint64_t&, const About&);
template Field declare(double&, const About&);
template Field declare(std::string&, const About&);
template Field declare(Shape&, const About&);
template Field declare(std::array<double, 2>&, const About&);
template Field declare(std::array<double, 4>&, const About&);
template Field declare(std::vector<Index>&, const About&);
template Field declare(std::vector<std::string>&, const About&);
template Field declare(std::map<std::string, double>&, const About&);
template Field declare(Image<float>&, const About&);
template Field declare(Image<std::uint8_t>&, const About&);
template Field declare(Columns&, const About&);
template Field declare(std::optional<bool>&, const About&);
template Field declare(std::optional<int>&, const About&);
template Field declare(std::optional<double>&, const About&);
template Field declare(std::optional<Index>&, const About&);
template Field declare(std::optional<std::string>&, const About&);
template Field declare(std::optional<Shape>&, const About&);
template Field declare(std::optional<std::array<double, 2>>&, const About&);
template Field declare(std::optional<std::array<Index, 4>>&, const About&);

Field declare_columns(std::map<std::string, std::vector<double>*> columns, const About& about) {
  const auto get = [columns] {
    Columns table;
    for (const auto& [name, column] : columns) {
      if (!column->empty()) table[name] = *column;
    }
    return table;
  };
  return {about, ValueKind::table, get, [columns = std::move(columns)](const Value& table) {
            const auto& given = std::get<Columns>(table);
            for (const auto& [name, column] : columns)
              *column = given.contains(name) ? given.at(name) : std::vector<double>();
          }};
}

Fields join(std::initializer_list<Fields> lists) {
  Fields all;
  for (const Fields& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

void check_ranges(const Fields& fields) {
  for (const Field& field : fields) {
    if (field.about.range) check_range(field.about, field.get());
  }
}

std::size_t find_choice(std::string_view what, std::span<const std::string_view> names,
                        std::string_view name) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    reject("The {} must be {} or {}, not '{}'.", what,
           fmt::join(names.first(names.size() - 1), ", "), names.back(), name);
  }
  return found - names.begin();
}

}  // namespace assay
