#include "assay/io/archive.h"

#include "core/os/memory.h"
#include "core/reject.h"
#include "io/hdf5/arrays.h"
#include "io/hdf5/writer.h"
#include "io/outputs/outputs.h"

namespace assay::io {
namespace {

constexpr const char* kDescription = "/description";
constexpr std::string_view kArrays = "/arrays/";

// Nothing unless the file is a model.
std::optional<double> version_of(const std::filesystem::path& path) {
  if (!h5::is_hdf5(path)) return std::nullopt;
  const h5::Lock lock;
  const h5::Handle file = h5::open_file(path);
  return h5::open_dataset(file, kDescription) ? h5::read_attribute(file, "format_version")
                                              : std::nullopt;
}

}  // namespace

void save_archive(const std::filesystem::path& path, Archive archive, bool force) {
  Outputs{OutputKind::model, {}, force}.check_hdf5(path);
  AtomicFile file(path);
  h5::Writer writer;
  mark_hdf5(writer, OutputKind::model);
  writer.set("/", "format_version", Index{kModelFormatVersion});
  writer.add_dataset(kDescription, ElementType::uint8, {std::ssize(archive.json)},
                     archive.json.data());
  for (auto& [name, array] : archive.arrays) {
    if (array.type != ElementType::uint8 && array.type != ElementType::float64)
      reject("A model cannot hold {}.", array.type_name());
    writer.add_dataset(std::string(kArrays) + name, array.type, array.shape, array.bytes.data());
    array = {};
  }
  os::return_freed_memory();
  writer.write_to(file);
  file.commit();
}

Archive load_archive(const std::filesystem::path& path) {
  if (!std::filesystem::exists(path)) reject("There is no file {}.", path.string());
  const std::optional<double> version = version_of(path);
  if (!version) reject("{} is not an assay model.", path.string());
  if (*version != 1 && *version != kModelFormatVersion) {
    reject("{} has format version {:g}, and this assay reads up to {}; upgrade it.", path.string(),
           *version, kModelFormatVersion);
  }
  Archive archive;
  for (auto& [name, array] : read_hdf5_arrays(path)) {
    if (name == kDescription)
      archive.json.assign(reinterpret_cast<const char*>(array.bytes.data()), array.bytes.size());
    if (name.starts_with(kArrays)) archive.arrays[name.substr(kArrays.size())] = std::move(array);
  }
  return archive;
}

}  // namespace assay::io
