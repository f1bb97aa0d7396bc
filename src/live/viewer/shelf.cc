#include "live/viewer/shelf.h"

#include "assay/jobs/joint.h"
#include "core/reject.h"
#include "live/find.h"

namespace assay::live {
namespace {

namespace fs = std::filesystem;

struct Listed {
  fs::path file;
  std::string name;
  bool was_named;  // and not just found in a folder
  bool is_paired = false;
};

// The file that the result names, or else the only one of that name, since data get moved.
Listed* find_scan(const FramesInfo& source, std::multimap<fs::path, Listed>& scans) {
  if (source.files.empty()) return nullptr;
  const auto [first, end] = scans.equal_range(source.files[0].stem());
  std::error_code absent;
  for (auto scan = first; scan != end; ++scan) {
    if (fs::equivalent(scan->second.file.parent_path(), source.files[0].parent_path(), absent))
      return &scan->second;
  }
  return first != end && std::next(first) == end ? &first->second : nullptr;
}

}  // namespace

std::optional<CoursePoint> course_of(const ssb::Fit& fit) {
  if (fit.trusted_order == 0) return std::nullopt;
  CoursePoint point{{fit.aberrations["C10_nm"], fit.aberrations["C12_nm"], fit.rotation_deg}, {}};
  for (std::size_t i = 0; i < kCourseNames.size(); ++i) {
    if (const auto error = fit.errors.find(kCourseNames.at(i)); error != fit.errors.end())
      point.errors.at(i) = error->second;
  }
  return point;
}

Entry Shelf::at(std::size_t place) {
  return entries_.with([&](const auto& all) {
    if (place >= all.size()) reject("There is no entry {}.", place);
    return all[place];
  });
}

void Shelf::add_inputs(const std::vector<fs::path>& inputs, const Recipe& recipe,
                       const Observer& observer) {
  std::vector<Listed> results;
  std::multimap<fs::path, Listed> scans;  // by stem
  for (const fs::path& given : inputs) {
    const fs::path input = absolute(given);
    const bool is_folder = fs::is_directory(input) && io::python_format(input).empty();
    for (const fs::path& file : is_folder ? list_files(input) : std::vector{input}) {
      const Listed listed{file, name_within(is_folder ? input : input.parent_path(), file),
                          !is_folder};
      if (is_result(file)) {
        results.push_back(listed);
      } else if (listed.was_named || may_name_a_scan(file)) {
        if (listed.was_named) open_scan(file, recipe);  // to refuse it at once
        scans.emplace(file.stem(), listed);
      }
    }
  }
  for (const Listed& listed : results) {
    if (observer.wants_to_stop()) return;
    jobs::SsbJob reader;
    try {
      reader.take_optics_from(listed.file);
    } catch (const InputError& refusal) {
      if (listed.was_named) throw;
      observer.on_note(refusal.what());
      continue;
    }
    Listed* scan =
        reader.optics->source.summed > 1 ? nullptr : find_scan(reader.optics->source, scans);
    if (scan != nullptr) scan->is_paired = true;
    add({listed.name, listed.file, scan != nullptr ? scan->file : "",
         course_of(reader.optics->fit)});
  }
  for (const auto& [stem, scan] : scans) {
    if (!scan.is_paired) add({scan.name, {}, scan.file});
  }
  if (from(0).empty()) reject("There is no scan or result in {}.", inputs.at(0).string());
}

}  // namespace assay::live
