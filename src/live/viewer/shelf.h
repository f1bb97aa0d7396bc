#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "live/board.h"

namespace assay::live {

// What is plotted over a series. An error is 0 where there is none.
struct CoursePoint {
  std::array<double, 3> values;  // by kCourseNames
  std::array<double, 3> errors;
};
inline constexpr std::array<const char*, 3> kCourseNames{"C10_nm", "C12_nm", "rotation_deg"};

// Nothing if it found no signal.
std::optional<CoursePoint> course_of(const ssb::Fit& fit);

// A result, a scan, or a result with its scan. The page can open no other file.
struct Entry {
  std::string name;
  std::filesystem::path result;
  std::filesystem::path scan;
  std::optional<CoursePoint> course = {};
};

// What the page lists. An entry keeps its place.
class Shelf {
 public:
  void add(Entry entry) {
    entries_.with([&](auto& entries) { entries.push_back(std::move(entry)); });
  }
  [[nodiscard]] std::vector<Entry> from(std::size_t first) {
    return entries_.with([&](const auto& all) {
      return std::vector(all.begin() + std::min(first, all.size()), all.end());
    });
  }
  // Throws InputError if there is none.
  [[nodiscard]] Entry at(std::size_t place);

  // Pairs each result with its scan, if that is among the inputs too.
  void add_inputs(const std::vector<std::filesystem::path>& inputs, const Recipe& recipe,
                  const Observer& observer);

 private:
  Guarded<std::vector<Entry>> entries_;
};

}  // namespace assay::live
