#include "io/outputs/outputs.h"

#include "core/atomic_file.h"
#include "core/reject.h"
#include "io/input_file.h"

namespace assay::io {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kHdf5Extensions = " .h5 .hdf .hdf5 ";
// Formats that are built on HDF5, such as EMD, promise a layout of their own.
constexpr std::string_view kOtherExtensions =
    " .arrow .bin .blo .bmp .bz2 .cbf .csv .dat .dm3 .dm4 .doc .docx .edf .eer .emd .emi .eps .fif"
    " .gif .gii .gz .hdr .hspy .htm .html .img .ini .ipynb .joblib .jpeg .jpg .json .log .mat .md"
    " .mib .mp4 .mrc .mrcs .nc .nii .npy .npz .nwb .nxs .onnx .parquet .pdf .pickle .pkl .png .pptx"
    " .pt .pth .py .raw .rds .safetensors .seq .ser .sh .svg .tar .tif .tiff .toml .tsv .txt .webp"
    " .xls .xlsx .xml .xyz .xz .yaml .yml .zarr .zip .zspy .zst ";

bool has_extension_among(const fs::path& path, std::string_view extensions) {
  return extensions.find(" " + lower_extension(path) + " ") != std::string_view::npos;
}

// The system lets root write anything, so the bits are asked too.
bool is_write_protected(const fs::path& path) {
  constexpr auto kWrite = fs::perms::owner_write | fs::perms::group_write | fs::perms::others_write;
  return (fs::status(path).permissions() & kWrite) == fs::perms::none || !os::may_write(path);
}

void refuse_input(const Outputs& outputs, const fs::path& path) {
  for (const fs::path& input : outputs.inputs) {
    std::error_code absent;
    if (fs::equivalent(input, path, absent))
      reject("Writing {} would overwrite an input file.", path.string());
  }
}

template <typename IsOwn>
void apply_rule(const Outputs& outputs, const fs::path& path, const IsOwn& is_own) {
  refuse_input(outputs, path);
  const AtomicFile trial(path);
  if (outputs.force || !fs::exists(fs::symlink_status(path))) return;
  const auto refuse = [&](std::string_view cause) {
    reject("{} is {}, so it will not be replaced without --force (force=True in Python).",
           path.string(), cause);
  };
  if (fs::is_symlink(path)) refuse("a link");
  if (!is_own()) refuse(fmt::format("not known as part of an earlier {}", name_of(outputs.kind)));
  if (is_write_protected(path)) refuse("write-protected");
}

}  // namespace

void Outputs::check(const fs::path& path, std::string_view subject) const {
  apply_rule(*this, path, [&] { return bears_mark(path, kind, subject); });
}

void Outputs::check_hdf5(const fs::path& path) const {
  refuse_input(*this, path);  // the graver cause comes first
  if (has_extension_among(path, kOtherExtensions)) {
    reject("The {} is an HDF5 file, so name it {} and not {}.", name_of(kind),
           fs::path(path).replace_extension(".h5").string(), path.string());
  }
  check(path);
}

void Outputs::check_beside(const fs::path& path, const fs::path& main) const {
  apply_rule(*this, path,
             [&] { return bears_mark(path, kind) || is_unmarked_companion(path, main, kind); });
}

void Outputs::save_page(const fs::path& path, std::string_view html) const {
  write_text(path, marked_page(html, kind));
}

void Outputs::save_text(const fs::path& path, std::string_view text) const {
  write_text(path, text);
  write_receipt(path, kind);
}

void require_folder_name(const fs::path& path, std::string_view otherwise) {
  std::error_code absent;
  if (fs::is_directory(path, absent)) return;
  if (has_extension_among(path, kOtherExtensions) || has_extension_among(path, kHdf5Extensions))
    reject("The results need a folder{}, and {} is named as a file.", otherwise, path.string());
}

fs::path name_beside(fs::path main, std::string_view ending) {
  if (has_extension_among(main, kHdf5Extensions)) main.replace_extension();
  return main += ending;
}

Field force_field(bool& force) {
  return declare(force,
                 {"force", "Replace files that are write-protected or not assay's own", "--force"});
}

}  // namespace assay::io
