#include "assay/qualify/gate.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <limits>
#include <set>

#include "core/reject.h"
#include "core/text.h"
#include "qualify/elements.h"

namespace assay::qualify {
namespace {

struct Setting {
  std::string_view name;
  Gate::Kind kind;
  double Gate::*value;
};

constexpr std::array<Setting, 5> kSettings{
    {{"ulp", Gate::Kind::ulp, &Gate::ulp},
     {"atol", Gate::Kind::tolerance, &Gate::atol},
     {"rtol", Gate::Kind::tolerance, &Gate::rtol},
     {"of_largest", Gate::Kind::tolerance, &Gate::of_largest},
     {"l2", Gate::Kind::l2, &Gate::l2}}};

constexpr double kInfinity = std::numeric_limits<double>::infinity();

bool has_nan(Value value) { return std::isnan(value.real()) || std::isnan(value.imag()); }
bool is_finite(Value value) { return std::isfinite(value.real()) && std::isfinite(value.imag()); }
bool same(long double a, long double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

long double magnitude(Value value) {
  return value.imag() == 0 ? std::abs(value.real()) : std::abs(value);
}

double share(long double error, long double allowed) {
  return error == 0 ? 0 : allowed == 0 ? kInfinity : static_cast<double>(error / allowed);
}

std::string position(Index flat, const std::vector<Index>& shape) {
  std::vector<Index> indices(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0; flat /= shape[axis])
    indices[axis] = flat % shape[axis];
  return fmt::format("[{}]", fmt::join(indices, ", "));
}

// Each element's error as a share of what the gate allows.
class Judge {
 public:
  Judge(const Gate& gate, const Elements& expected, const Elements& actual)
      : gate_(gate), expected_(expected), actual_(actual) {
    for (Index i = 0; gate.of_largest > 0 && i < expected.count(); ++i) {
      if (is_finite(expected[i])) largest_ = std::max(largest_, magnitude(expected[i]));
    }
  }

  double operator()(Index i, Value want, Value got) {
    if (gate_.kind == Gate::Kind::bitwise) return expected_.same_bits(actual_, i) ? 0 : kInfinity;
    if (!is_finite(want) || !is_finite(got))
      return same(want.real(), got.real()) && same(want.imag(), got.imag()) ? 0 : kInfinity;
    if (gate_.kind == Gate::Kind::ulp)
      return want == got ? 0 : share(expected_.steps_from(actual_, i), gate_.ulp);
    if (gate_.kind == Gate::Kind::tolerance) {
      return share(magnitude(got - want),
                   gate_.atol + gate_.rtol * magnitude(want) + gate_.of_largest * largest_);
    }
    error_squared_ += std::norm(got - want);
    norm_squared_ += std::norm(want);
    return 0;
  }

  [[nodiscard]] double relative_l2() const {
    return share(std::sqrt(error_squared_), std::sqrt(norm_squared_));
  }

 private:
  const Gate& gate_;
  const Elements& expected_;
  const Elements& actual_;
  long double largest_ = 0;
  long double error_squared_ = 0;
  long double norm_squared_ = 0;
};

void compare_elements(const Gate& gate, const Array& expected, const Array& actual, Check& check) {
  const Elements want(expected);
  const Elements got(actual);
  Judge judge(gate, want, got);
  Index worst = 0;
  check.elements = want.count();
  for (Index i = 0; i < check.elements; ++i) {
    const Value a = want[i];
    const Value b = got[i];
    const double used = judge(i, a, b);
    check.shared_nans += has_nan(a) && has_nan(b) ? 1 : 0;
    check.failures += used > 1 ? 1 : 0;
    if (used > check.used) std::tie(check.used, worst) = std::pair(used, i);
  }
  if (check.failures > 0 && check.elements == 1) {
    check.detail = fmt::format("it is {}, not {}", got.text(0), want.text(0));
  } else if (check.failures > 0) {
    check.detail =
        fmt::format("{} of {} elements fail; {} is {}, not {}", check.failures, check.elements,
                    position(worst, expected.shape), got.text(worst), want.text(worst));
  } else if (check.elements > 0 && check.shared_nans == check.elements) {
    check.used = kInfinity;
    check.detail = "every element is NaN on both sides";
  } else if (gate.kind == Gate::Kind::l2) {
    check.used = share(judge.relative_l2(), gate.l2);
    if (check.used > 1)
      check.detail = fmt::format("the relative error in norm is {:.3g}", judge.relative_l2());
  }
}

std::string compare_bytes(const Array& expected, const Array& actual) {
  const auto [a, b] = std::ranges::mismatch(expected.bytes, actual.bytes);
  if (a == expected.bytes.end() && b == actual.bytes.end()) return {};
  return fmt::format("it is not an array of numbers, and differs from byte {} on",
                     a - expected.bytes.begin());
}

}  // namespace

std::string Gate::text() const {
  std::vector<std::string> parts;
  for (const Setting& setting : kSettings) {
    if (setting.kind == kind && (kind != Kind::tolerance || this->*setting.value != 0))
      parts.push_back(fmt::format("{}={}", setting.name, this->*setting.value));
  }
  if (parts.empty()) return kind == Kind::bitwise ? "bitwise" : "atol=0";
  return fmt::format("{}", fmt::join(parts, ","));
}

Gate parse_gate(std::string_view text) {
  std::string lower;
  for (const unsigned char letter : text) {
    if (std::isspace(letter) == 0) lower += static_cast<char>(std::tolower(letter));
  }
  Gate gate;
  if (lower == "bitwise") return gate;
  std::set<std::string_view> seen;
  for (const std::string_view item : split_at(lower, ',')) {
    const std::size_t split = item.find('=');
    const auto* setting = std::ranges::find(kSettings, item.substr(0, split), &Setting::name);
    const double value = parse_number<double>(item.substr(split + 1)).value_or(-1);
    if (setting == kSettings.end() || !(value >= 0 && value < kInfinity) ||
        (!seen.empty() && setting->kind != gate.kind) || !seen.insert(setting->name).second) {
      reject(
          "A gate is bitwise, ulp=N, l2=X or any of atol=A,rtol=R,of_largest=S, with numbers that "
          "are finite and not negative, not '{}'.",
          text);
    }
    gate.kind = setting->kind;
    gate.*setting->value = value;
  }
  return gate;
}

Check apply_gate(const Gate& gate, const Array& expected, const Array& actual) {
  Check check;
  check.gate = gate.text();
  const bool numbers = Elements::readable(expected) && Elements::readable(actual);
  const bool exact = gate.kind == Gate::Kind::bitwise || gate.kind == Gate::Kind::ulp;
  if (expected.type_name() != actual.type_name() && (exact || !numbers)) {
    check.detail = fmt::format("its type is {}, not {}", actual.type_name(), expected.type_name());
  } else if (expected.shape != actual.shape) {
    check.detail = fmt::format("its shape is ({}), not ({})", fmt::join(actual.shape, ", "),
                               fmt::join(expected.shape, ", "));
  } else if (numbers) {
    compare_elements(gate, expected, actual, check);
  } else {
    check.elements = std::ssize(expected.bytes);
    check.detail = compare_bytes(expected, actual);
  }
  check.passed = check.detail.empty();
  if (!check.passed && check.used <= 1) check.used = kInfinity;
  return check;
}

}  // namespace assay::qualify
