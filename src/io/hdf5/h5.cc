#include "io/hdf5/h5.h"

#include <cmath>
#include <cstring>

#include "core/reject.h"
#include "io/hdf5/filters.h"

namespace assay::io::h5 {
namespace {

std::recursive_mutex& library_mutex() {
  static std::recursive_mutex mutex;
  return mutex;
}

bool holds_one_element(const Handle& space) { return H5Sget_simple_extent_npoints(*space) == 1; }

Handle half_precision() {
  Handle type(H5Tcopy(H5T_NATIVE_FLOAT));
  H5Tset_fields(*type, 15, 10, 5, 0, 10);
  H5Tset_size(*type, 2);
  H5Tset_ebias(*type, 15);
  return type;
}

}  // namespace

Lock::Lock() : guard_(library_mutex()) {
  H5Eget_auto2(H5E_DEFAULT, &printer_, &printer_data_);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  [[maybe_unused]] static const bool kRegistered = (register_filters(), true);
}

Lock::~Lock() {
  // HDF5 cannot shut down, and says so at exit, while another thread's stack holds an error.
  H5Eclear2(H5E_DEFAULT);
  H5Eset_auto2(H5E_DEFAULT, printer_, printer_data_);
}

Handle::~Handle() {
  if (id_ < 0) return;
  const Lock lock;
  H5Idec_ref(id_);
}

std::string last_error() {
  std::string cause = "unknown HDF5 error";
  const auto keep_innermost = [](unsigned depth, const H5E_error2_t* error, void* out) {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(out) = error->desc;
    return herr_t{0};
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_innermost, &cause);
  std::erase(cause, '\n');
  return cause;
}

bool failed_as_too_new() {
  const std::string cause = last_error();
  return cause.find("version number") != std::string::npos ||
         cause.find("version is out of bounds") != std::string::npos;
}

std::string too_new(const std::string& what) {
  return fmt::format(
      "{} is too new for HDF5 {}.{}, which this assay uses; write it with libver=\"earliest\", or "
      "open it with h5py and pass the dataset to assay.ssb.SSB.",
      what, H5_VERS_MAJOR, H5_VERS_MINOR);
}

bool is_hdf5(const std::filesystem::path& path) {
  if (std::error_code absent; !std::filesystem::is_regular_file(path, absent)) return false;
  const Lock lock;
  return H5Fis_hdf5(path.c_str()) > 0;
}

Handle open_file(const std::filesystem::path& path) {
  if (std::error_code absent; std::filesystem::is_other(path, absent))
    reject("{} is not a regular file.", path.string());
  Handle file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT));
  if (file) return file;
  const std::string cause = last_error();
  if (failed_as_too_new() && !cause.starts_with("bad superblock"))
    throw InputError(too_new(path.string()));
  if (cause.starts_with("truncated file")) reject("The file {} is cut off.", path.string());
  reject("Cannot open {}: {}.", path.string(), cause);
}

Handle open_dataset(const Handle& parent, const std::string& name) {
  return Handle(H5Dopen2(*parent, name.c_str(), H5P_DEFAULT));
}

Handle require_dataset(const Handle& file, const std::string& name,
                       const std::filesystem::path& path) {
  Handle dataset = open_dataset(file, name);
  if (dataset) return dataset;
  if (failed_as_too_new()) throw InputError(too_new(name + " in " + path.string()));
  reject("{} has no dataset {}.", path.string(), name);
}

Handle open_group(const Handle& parent, const std::string& name) {
  return Handle(H5Gopen2(*parent, name.c_str(), H5P_DEFAULT));
}

std::vector<Index> dimensions_of(const Handle& dataset) {
  const Handle space(H5Dget_space(*dataset));
  std::vector<hsize_t> sizes(std::max(H5Sget_simple_extent_ndims(*space), 0));
  H5Sget_simple_extent_dims(*space, sizes.data(), nullptr);
  return {sizes.begin(), sizes.end()};
}

std::vector<Index> chunk_of(const Handle& dataset) {
  const Handle creation(H5Dget_create_plist(*dataset));
  if (H5Pget_layout(*creation) != H5D_CHUNKED) return {};
  std::vector<hsize_t> sizes(dimensions_of(dataset).size());
  H5Pget_chunk(*creation, static_cast<int>(sizes.size()), sizes.data());
  return {sizes.begin(), sizes.end()};
}

Index count_chunks(const Handle& dataset) {
  hsize_t count = 0;
  H5Dget_num_chunks(*dataset, *Handle(H5Dget_space(*dataset)), &count);
  return static_cast<Index>(count);
}

bool is_fully_written(const Handle& dataset) {
  const std::vector<Index> shape = dimensions_of(dataset);
  const std::vector<Index> chunk = chunk_of(dataset);
  if (chunk.empty()) return H5Dget_storage_size(*dataset) > 0;
  double needed = 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    needed *= std::ceil(static_cast<double>(shape[axis]) / static_cast<double>(chunk[axis]));
  return static_cast<double>(count_chunks(dataset)) >= needed;
}

std::optional<ElementType> element_type_of(const Handle& dataset) {
  Handle type(H5Dget_type(*dataset));
  if (H5Tget_class(*type) == H5T_ENUM) type = Handle(H5Tget_super(*type));
  const auto bytes = static_cast<Index>(H5Tget_size(*type));
  switch (H5Tget_class(*type)) {
    case H5T_INTEGER:
      return find_element_type(H5Tget_sign(*type) == H5T_SGN_NONE ? 'u' : 'i', bytes);
    case H5T_FLOAT:
      // A 16-bit float with another exponent, such as bfloat16, would overflow float16.
      return find_element_type('f', bytes == 2 && H5Tget_ebias(*type) != 15 ? 4 : bytes);
    default:
      return std::nullopt;
  }
}

Handle memory_type(ElementType type) {
  if (type == ElementType::float16) return half_precision();
  if (type == ElementType::complex64) {  // as h5py keeps them
    Handle pair(H5Tcreate(H5T_COMPOUND, 2 * sizeof(float)));
    H5Tinsert(*pair, "r", 0, H5T_NATIVE_FLOAT);
    H5Tinsert(*pair, "i", sizeof(float), H5T_NATIVE_FLOAT);
    return pair;
  }
  if (!holds_counts(type)) reject("A dataset cannot hold {}.", name_of(type));
  // In the order of ElementType.
  const hid_t native[] = {H5T_NATIVE_UINT8,  H5T_NATIVE_UINT16, H5T_NATIVE_UINT32,
                          H5T_NATIVE_UINT64, H5T_NATIVE_INT8,   H5T_NATIVE_INT16,
                          H5T_NATIVE_INT32,  H5T_NATIVE_INT64,  H5I_INVALID_HID,
                          H5T_NATIVE_FLOAT,  H5T_NATIVE_DOUBLE, H5T_NATIVE_LDOUBLE};
  return Handle(H5Tcopy(native[static_cast<int>(type)]));
}

std::vector<std::string> list_links(const Handle& group, bool recursive) {
  std::vector<std::string> names;
  const auto collect = [](hid_t, const char* name, const H5L_info_t*, void* out) {
    static_cast<std::vector<std::string>*>(out)->emplace_back(name);
    return herr_t{0};
  };
  if (recursive) {
    H5Lvisit(*group, H5_INDEX_NAME, H5_ITER_INC, collect, &names);
  } else {
    H5Literate(*group, H5_INDEX_NAME, H5_ITER_INC, nullptr, collect, &names);
  }
  return names;
}

std::filesystem::path locate(const std::filesystem::path& linked,
                             const std::filesystem::path& holder) {
  const std::filesystem::path path = holder.parent_path() / linked;
  // An absolute path often belongs to the acquisition computer.
  std::error_code absent;
  const bool moved = linked.is_absolute() && !std::filesystem::exists(path, absent);
  return moved ? holder.parent_path() / linked.filename() : path;
}

std::optional<ExternalLink> external_link(const Handle& parent, const std::string& name,
                                          const std::filesystem::path& holder) {
  H5L_info_t info;
  if (H5Lget_info(*parent, name.c_str(), &info, H5P_DEFAULT) < 0 ||
      info.type != H5L_TYPE_EXTERNAL) {
    return std::nullopt;
  }
  std::vector<char> value(info.u.val_size);
  const char* file = nullptr;
  const char* object = nullptr;
  if (H5Lget_val(*parent, name.c_str(), value.data(), value.size(), H5P_DEFAULT) < 0 ||
      H5Lunpack_elink_val(value.data(), value.size(), nullptr, &file, &object) < 0) {
    return std::nullopt;
  }
  return ExternalLink{locate(file, holder), object};
}

std::optional<double> read_number(const Handle& parent, const std::string& dataset) {
  const Handle source = open_dataset(parent, dataset);
  double value = 0;
  if (source && holds_one_element(Handle(H5Dget_space(*source))) &&
      H5Dread(*source, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, &value) >= 0) {
    return value;
  }
  return std::nullopt;
}

std::optional<double> read_attribute(const Handle& object, const std::string& name) {
  const Handle source(H5Aopen(*object, name.c_str(), H5P_DEFAULT));
  double value = 0;
  if (source && holds_one_element(Handle(H5Aget_space(*source))) &&
      H5Aread(*source, H5T_NATIVE_DOUBLE, &value) >= 0) {
    return value;
  }
  return std::nullopt;
}

std::vector<std::string> read_texts(const Handle& attribute_or_dataset) {
  constexpr hssize_t kLongest = 1 << 12;
  const hid_t source = *attribute_or_dataset;
  const bool attribute = H5Iget_type(source) == H5I_ATTR;
  const Handle type(attribute ? H5Aget_type(source) : H5Dget_type(source));
  const hssize_t count = H5Sget_simple_extent_npoints(
      *Handle(attribute ? H5Aget_space(source) : H5Dget_space(source)));
  const std::size_t size = H5Tget_size(*type);
  if (H5Tget_class(*type) != H5T_STRING || count < 1 || count > kLongest || size > kLongest)
    return {};
  const auto read = [&](void* out) {
    return 0 <= (attribute ? H5Aread(source, *type, out)
                           : H5Dread(source, *type, H5S_ALL, H5S_ALL, H5P_DEFAULT, out));
  };
  std::vector<std::string> texts;
  if (H5Tis_variable_str(*type) > 0) {
    std::vector<char*> pointers(count);
    if (!read(pointers.data())) return {};
    for (char* text : pointers) {
      texts.emplace_back(text == nullptr ? "" : text);
      H5free_memory(text);
    }
  } else if (std::string all(count * size, '\0'); read(all.data())) {
    for (hssize_t i = 0; i < count; ++i)
      texts.emplace_back(&all[i * size], strnlen(&all[i * size], size));
  }
  return texts;
}

std::string read_text(const Handle& parent, const std::string& dataset) {
  const std::vector<std::string> texts = read_texts(open_dataset(parent, dataset));
  return texts.empty() ? "" : texts[0];
}

std::string read_text_attribute(const Handle& object, const std::string& name) {
  const std::vector<std::string> texts =
      read_texts(Handle(H5Aopen(*object, name.c_str(), H5P_DEFAULT)));
  return texts.empty() ? "" : texts[0];
}

}  // namespace assay::io::h5
