#pragma once

#include <filesystem>
#include <span>
#include <string_view>

#include "core/fields.h"
#include "io/outputs/marks.h"

namespace assay::io {

// The one rule for what a job may replace: an earlier output of the same kind that is not
// write-protected. With `force` it is any file, but never one of the `inputs`.
struct Outputs {
  OutputKind kind;
  std::span<const std::filesystem::path> inputs = {};
  bool force = false;

  // Throws unless `path` can and may be written. See write_receipt for the `subject`.
  void check(const std::filesystem::path& path, std::string_view subject = {}) const;
  // The same, for an HDF5 file, whose extension must promise no other format.
  void check_hdf5(const std::filesystem::path& path) const;
  // The same, for a picture or page that goes with the HDF5 file `main`.
  void check_beside(const std::filesystem::path& path, const std::filesystem::path& main) const;

  // These write with a mark, once the caller has checked all of its paths.
  void save_page(const std::filesystem::path& path, std::string_view html) const;
  void save_text(const std::filesystem::path& path, std::string_view text) const;
};

// Throws if the extension promises a file. In "run_0.25A" it promises nothing.
void require_folder_name(const std::filesystem::path& path, std::string_view otherwise = {});

// The name of the HDF5 file `main`, with `ending` in place of its extension.
std::filesystem::path name_beside(std::filesystem::path main, std::string_view ending);

Field force_field(bool& force);

}  // namespace assay::io
