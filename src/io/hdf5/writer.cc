#include "io/hdf5/writer.h"

#include <fmt/format.h>

#include <array>
#include <stdexcept>

#include "io/hdf5/filters.h"

namespace assay::io::h5 {
namespace {

template <typename Status>
Status check(Status status) {
  if (status < 0) throw std::runtime_error("HDF5 could not build a file: " + last_error() + ".");
  return status;
}

Handle make_space(const std::vector<Index>& dimensions) {
  const std::vector<hsize_t> sizes(dimensions.begin(), dimensions.end());
  return Handle(check(H5Screate_simple(static_cast<int>(sizes.size()), sizes.data(), nullptr)));
}

Handle text_type() {
  Handle type(check(H5Tcopy(H5T_C_S1)));
  check(H5Tset_size(*type, H5T_VARIABLE));
  check(H5Tset_cset(*type, H5T_CSET_UTF8));
  return type;
}

}  // namespace

Writer::Writer() {
  const Lock lock;
  const Handle access(check(H5Pcreate(H5P_FILE_ACCESS)));
  check(H5Pset_fapl_core(*access, 1 << 22, false));
  // HDF5 tells open files apart by name, and first tries to open that name on disk.
  const std::string name = fmt::format("/dev/null/{}", static_cast<const void*>(this));
  file_ = Handle(check(H5Fcreate(name.c_str(), H5F_ACC_EXCL, H5P_DEFAULT, *access)));
  with_parents_ = Handle(check(H5Pcreate(H5P_LINK_CREATE)));
  check(H5Pset_create_intermediate_group(*with_parents_, 1));
}

void Writer::add_group(const std::string& path) {
  const Lock lock;
  const Handle group(
      check(H5Gcreate2(*file_, path.c_str(), *with_parents_, H5P_DEFAULT, H5P_DEFAULT)));
}

void Writer::add_link(const std::string& path, const std::string& file, const std::string& object) {
  const Lock lock;
  check(H5Lcreate_external(file.c_str(), object.c_str(), *file_, path.c_str(), *with_parents_,
                           H5P_DEFAULT));
}

void Writer::add_dataset(const std::string& path, ElementType type,
                         const std::vector<Index>& dimensions, const void* values) {
  const Lock lock;
  const Handle element = memory_type(type);
  const Handle dataset(check(H5Dcreate2(*file_, path.c_str(), *element, *make_space(dimensions),
                                        *with_parents_, H5P_DEFAULT, H5P_DEFAULT)));
  check(H5Dwrite(*dataset, *element, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
}

Handle Writer::add_compressed_stack(const std::string& path, ElementType type, Index count,
                                    Shape frame) {
  const Lock lock;
  const Handle creation(check(H5Pcreate(H5P_DATASET_CREATE)));
  const std::array<hsize_t, 3> chunk{1, static_cast<hsize_t>(frame.rows),
                                     static_cast<hsize_t>(frame.columns)};
  check(H5Pset_chunk(*creation, 3, chunk.data()));
  const std::array<unsigned, 5> parameters{0, 3, static_cast<unsigned>(size_of(type)), 0,
                                           kBitshuffleWithLz4};
  check(H5Pset_filter(*creation, kBitshuffleFilter, H5Z_FLAG_MANDATORY, parameters.size(),
                      parameters.data()));
  return Handle(check(H5Dcreate2(*file_, path.c_str(), *memory_type(type),
                                 *make_space({count, frame.rows, frame.columns}), *with_parents_,
                                 *creation, H5P_DEFAULT)));
}

void Writer::write_frame(const Handle& stack, Index frame, std::span<const std::uint8_t> chunk) {
  const Lock lock;
  const std::array<hsize_t, 3> offset{static_cast<hsize_t>(frame), 0, 0};
  check(H5Dwrite_chunk(*stack, H5P_DEFAULT, 0, offset.data(), chunk.size(), chunk.data()));
}

void Writer::set(const std::string& path, const std::string& name, Index value) {
  const Lock lock;
  set_attribute(path, name, H5T_NATIVE_INT64, {}, &value);
}

void Writer::set(const std::string& path, const std::string& name, double value) {
  const Lock lock;
  set_attribute(path, name, H5T_NATIVE_DOUBLE, {}, &value);
}

void Writer::set(const std::string& path, const std::string& name, const std::string& value) {
  const Lock lock;
  const char* text = value.c_str();
  set_attribute(path, name, *text_type(), {}, &text);
}

void Writer::set(const std::string& path, const std::string& name,
                 const std::vector<double>& values) {
  const Lock lock;
  set_attribute(path, name, H5T_NATIVE_DOUBLE, {std::ssize(values)}, values.data());
}

void Writer::set(const std::string& path, const std::string& name,
                 const std::vector<std::string>& values) {
  const Lock lock;
  std::vector<const char*> texts;
  texts.reserve(values.size());
  for (const std::string& value : values) texts.push_back(value.c_str());
  set_attribute(path, name, *text_type(), {std::ssize(values)}, texts.data());
}

void Writer::set_flag(const std::string& path, const std::string& name, bool value) {
  const Lock lock;
  const std::array<std::int8_t, 2> codes{0, 1};
  const Handle type(check(H5Tenum_create(H5T_NATIVE_INT8)));
  check(H5Tenum_insert(*type, "FALSE", codes.data()));
  check(H5Tenum_insert(*type, "TRUE", &codes[1]));
  set_attribute(path, name, *type, {}, &codes.at(value ? 1 : 0));
}

void Writer::set_attribute(const std::string& path, const std::string& name, hid_t type,
                           const std::vector<Index>& dimensions, const void* values) {
  const Handle object(check(H5Oopen(*file_, path.c_str(), H5P_DEFAULT)));
  const Handle attribute(check(
      H5Acreate2(*object, name.c_str(), type, *make_space(dimensions), H5P_DEFAULT, H5P_DEFAULT)));
  if (dimensions.empty() || dimensions[0] > 0) check(H5Awrite(*attribute, type, values));
}

void Writer::write_to(AtomicFile& file) const {
  std::optional<Lock> lock(std::in_place);
  check(H5Fflush(*file_, H5F_SCOPE_LOCAL));
  const ssize_t size = check(H5Fget_file_image(*file_, nullptr, 0));
  // The core driver's handle is the address of its pointer to the image, which need not be copied.
  void* handle = nullptr;
  check(H5Fget_vfd_handle(*file_, H5P_DEFAULT, &handle));
  const std::span image(*static_cast<const std::byte**>(handle), size);
  lock.reset();  // so that others can read while the disk is busy
  file.write(image);
}

}  // namespace assay::io::h5
