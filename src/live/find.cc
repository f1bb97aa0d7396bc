#include "live/find.h"

#include <algorithm>

#include "core/reject.h"
#include "core/text.h"
#include "io/hdf5/h5.h"
#include "io/input_file.h"
#include "io/outputs/marks.h"
#include "io/scans/arina_layout.h"
#include "io/scans/formats.h"

namespace assay::live {

namespace fs = std::filesystem;

std::vector<fs::path> list_files(const fs::path& folder) {
  constexpr int kDeepestFolder = 3;
  std::vector<fs::path> files;
  std::error_code vanished;
  std::size_t seen = 0;
  for (fs::recursive_directory_iterator
           entry(folder, fs::directory_options::skip_permission_denied, vanished),
       end;
       entry != end; entry.increment(vanished)) {
    if (++seen > kMaxFilesInAFolder)
      reject("{} holds more than {} files.", folder.string(), kMaxFilesInAFolder);
    const bool hidden = entry->path().filename().string().starts_with('.');
    if (hidden || entry.depth() == kDeepestFolder) entry.disable_recursion_pending();
    if (!hidden && fs::is_regular_file(entry->symlink_status(vanished)))
      files.push_back(entry->path());
  }
  std::ranges::sort(files);
  return files;
}

bool is_result(const fs::path& file) {
  return io::h5::is_hdf5(file) && (io::bears_mark(file, io::OutputKind::result) ||
                                   io::bears_mark(file, io::OutputKind::reconstruction));
}

bool may_name_a_scan(const fs::path& file) {
  const std::string extension = io::lower_extension(file);
  const std::string stem = file.stem().string();
  if (extension == ".npy" || extension == ".npz" || extension == ".hdr" || extension == ".xml")
    return true;
  if (extension == ".raw") return io::list_beside(file, ".xml").empty();
  if (extension == ".mib") {
    return std::ranges::none_of(io::list_beside(file, ".hdr"), [&](const fs::path& hdr) {
      const std::string base = hdr.stem().string();
      return stem.starts_with(base) &&
             (stem == base || parse_number<unsigned>(stem.substr(base.size())));
    });
  }
  constexpr std::array<std::string_view, 7> kHdf5{".h5",   ".hdf", ".hdf5", ".emd",
                                                  ".hspy", ".mat", ".nxs"};
  if (std::ranges::count(kHdf5, extension) == 0) return false;
  constexpr std::string_view kData = "_data_";
  const std::size_t numbered = stem.rfind(kData);
  const bool is_data = numbered != std::string::npos &&
                       stem.size() == numbered + kData.size() + 6 &&
                       parse_number<unsigned>(stem.substr(numbered + kData.size()));
  std::error_code absent;
  const bool is_sidecar = exists(
      file.parent_path() / (stem + io::arina::kMasterSuffix + file.extension().string()), absent);
  return !is_data && !is_sidecar && !is_result(file);
}

std::shared_ptr<const Frames> open_scan(const fs::path& file, const Recipe& recipe) {
  return io::load(absolute(file), recipe.dataset, recipe.job.settings.scan_shape, recipe.loading);
}

std::string name_within(const fs::path& root, const fs::path& file) {
  std::string name;
  for (const fs::path& folder : file.lexically_relative(root).parent_path())
    name += folder.string() + "_";
  return name + io::arina::scan_name(file).value_or(file.stem().string());
}

}  // namespace assay::live
