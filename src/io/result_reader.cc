#include <nlohmann/json.hpp>

#include <algorithm>

#include "assay/io/load.h"
#include "assay/io/save.h"
#include "core/memory.h"
#include "core/reject.h"
#include "io/hdf5/h5.h"
#include "io/outputs/marks.h"

namespace assay::io {
namespace {

using Json = nlohmann::json;

constexpr hssize_t kLongestAttribute = 1 << 16;

Json read_value(const h5::Handle& attribute) {
  const h5::Handle space(H5Aget_space(*attribute));
  const hssize_t count = H5Sget_simple_extent_npoints(*space);
  if (count < 0 || count > kLongestAttribute) return {};
  const auto read = [&]<typename T>(std::vector<T> values, hid_t type) {
    if (count > 0) H5Aread(*attribute, type, values.data());
    return Json(values);
  };
  const H5T_class_t kind = H5Tget_class(*h5::Handle(H5Aget_type(*attribute)));
  const Json list = kind == H5T_STRING    ? Json(h5::read_texts(attribute))
                    : kind == H5T_INTEGER ? read(std::vector<Index>(count), H5T_NATIVE_INT64)
                                          : read(std::vector<double>(count), H5T_NATIVE_DOUBLE);
  return H5Sget_simple_extent_ndims(*space) == 0 && list.size() == 1 ? list[0] : list;
}

Json read_attributes(const h5::Handle& object) {
  std::vector<std::string> names;
  const auto collect = [](hid_t, const char* name, const H5A_info_t*, void* out) {
    static_cast<std::vector<std::string>*>(out)->emplace_back(name);
    return herr_t{0};
  };
  H5Aiterate2(*object, H5_INDEX_NAME, H5_ITER_INC, nullptr, collect, &names);
  Json json = Json::object();
  for (const std::string& name : names)
    json[name] = read_value(h5::Handle(H5Aopen(*object, name.c_str(), H5P_DEFAULT)));
  return json;
}

template <typename T>
std::vector<T> read_values(const h5::Handle& dataset, hid_t type,
                           const std::filesystem::path& path) {
  double count = static_cast<double>(H5Tget_size(type)) / sizeof(T);
  for (const Index side : h5::dimensions_of(dataset)) count *= static_cast<double>(side);
  require_memory(path.string(), 4 * count * sizeof(T), available_memory());
  std::vector<T> values(static_cast<std::size_t>(count));
  if (count > 0 && H5Dread(*dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()) < 0)
    reject("The file {} is damaged.", path.string());
  return values;
}

// A reconstruction's datasets that are neither images nor columns.
constexpr std::array<std::pair<std::string_view, ElementType>, 5> kStacksAndLists{
    {{"slices", ElementType::float32},
     {"probe", ElementType::complex64},
     {"misfit", ElementType::float64},
     {"held_out", ElementType::int64},
     {"state", ElementType::uint8}}};

PhaseRecord read_record(const std::filesystem::path& path, OutputKind kind) {
  if (!std::filesystem::exists(path)) reject("The file {} does not exist.", path.string());
  const bool multislice = kind == OutputKind::reconstruction;
  const bool of_that_kind = is_reconstruction(path) == multislice;
  const h5::Lock lock;
  const h5::Handle file = h5::is_hdf5(path) ? h5::open_file(path) : h5::Handle();
  const h5::Handle phase = h5::open_dataset(file, "phase");
  const auto version = h5::read_attribute(file, "format_version");
  if (!version || !phase || !of_that_kind)
    reject("{} is not a result of assay {}.", path.string(), multislice ? "ptycho" : "ssb");
  if (*version > (multislice ? kReconstructionFormatVersion : kResultFormatVersion))
    reject("{} has format version {:g}, so it needs a newer assay.", path.string(), *version);

  PhaseRecord record;
  record.pixel_size_A = h5::read_attribute(phase, "pixel_size_A").value_or(0);
  record.pixel_height_A = h5::read_attribute(phase, "pixel_height_A").value_or(0);
  Json json = read_attributes(file);
  for (const std::string& name : h5::list_links(file, true)) {
    const h5::Handle dataset = h5::open_dataset(file, name);
    const std::vector<Index> shape = h5::dimensions_of(dataset);
    const std::filesystem::path place(name);
    const auto* array = multislice
                            ? std::ranges::find(kStacksAndLists, name,
                                                &decltype(kStacksAndLists)::value_type::first)
                            : kStacksAndLists.end();
    if (const h5::Handle group = h5::open_group(file, name)) {
      Json::json_pointer pointer;
      for (const auto& part : place) pointer /= part.string();
      json[pointer] = read_attributes(group);
    } else if (array != kStacksAndLists.end()) {
      const ElementType type = array->second;
      record.arrays[name] = {type, shape,
                             read_values<std::byte>(dataset, *h5::memory_type(type), path)};
    } else if (shape.size() == 2) {
      Image<float>& image = record.image(name);
      image.shape = {shape[0], shape[1]};
      image.values = read_values<float>(dataset, H5T_NATIVE_FLOAT, path);
    } else if (shape.size() == 1) {
      record.tables[place.parent_path()][place.filename()] =
          read_values<double>(dataset, H5T_NATIVE_DOUBLE, path);
    }
  }
  record.json = json.dump(-1, ' ', false, Json::error_handler_t::replace);
  return record;
}

}  // namespace

bool is_reconstruction(const std::filesystem::path& path) {
  return bears_mark(path, OutputKind::reconstruction) && h5::is_hdf5(path);
}

PhaseRecord load_result(const std::filesystem::path& path) {
  return read_record(path, OutputKind::result);
}

PhaseRecord load_reconstruction(const std::filesystem::path& path) {
  return read_record(path, OutputKind::reconstruction);
}

}  // namespace assay::io
