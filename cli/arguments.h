#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "assay/core/execution.h"
#include "assay/core/image.h"

namespace assay::cli {

// What was typed for each option, by its long name. A malformed value throws InputError.
class Arguments {
 public:
  explicit Arguments(std::map<std::string, std::vector<std::string>> typed)
      : typed_(std::move(typed)) {}

  [[nodiscard]] bool has(const std::string& name) const { return !typed_.at(name).empty(); }
  [[nodiscard]] const std::vector<std::string>& all(const std::string& name) const {
    return typed_.at(name);
  }
  [[nodiscard]] std::string text(const std::string& name, const std::string& otherwise = {}) const;
  [[nodiscard]] std::optional<double> number(const std::string& name) const;
  [[nodiscard]] std::optional<int> whole(const std::string& name) const;
  [[nodiscard]] std::optional<double> fraction(const std::string& name) const;  // 2% or 0.02
  [[nodiscard]] std::vector<Index> wholes(const std::string& name) const;       // 1,8,512
  [[nodiscard]] std::vector<double> numbers(const std::string& name) const;     // 0.2,0.3
  [[nodiscard]] std::optional<bool> yes_or_no(const std::string& name) const;   // or "auto"
  [[nodiscard]] std::optional<Shape> shape(const std::string& name) const;      // 128x256
  [[nodiscard]] std::optional<std::array<double, 2>> pair(const std::string& name) const;  // 1,2
  [[nodiscard]] std::map<std::string, double> assignments(
      const std::string& name) const;  // a=1,b=2

  // From --threads and --memory, with progress on standard error.
  [[nodiscard]] Execution execution() const;

 private:
  std::map<std::string, std::vector<std::string>> typed_;
};

}  // namespace assay::cli
