#include "io/hdf5/arrays.h"

#include <fmt/format.h>

#include <cstring>
#include <memory>

#include "core/memory.h"
#include "core/reject.h"
#include "io/hdf5/h5.h"

namespace assay::io {
namespace {

using Places = std::vector<const std::byte*>;

std::string member_name(const h5::Handle& compound, unsigned member) {
  const std::unique_ptr<char, decltype(&H5free_memory)> name(H5Tget_member_name(*compound, member),
                                                             H5free_memory);
  return name.get();
}

// Nothing unless the type is a number. h5py stores a complex number as the members "r" and "i".
std::optional<ElementType> number_type(const h5::Handle& type) {
  const auto bytes = static_cast<Index>(H5Tget_size(*type));
  switch (H5Tget_class(*type)) {
    case H5T_ENUM:
      return number_type(h5::Handle(H5Tget_super(*type)));
    case H5T_INTEGER:
      return find_element_type(H5Tget_sign(*type) == H5T_SGN_NONE ? 'u' : 'i', bytes);
    case H5T_FLOAT:
      return find_element_type('f', bytes);
    case H5T_COMPOUND: {
      const auto is_half = [&](unsigned member, std::string_view name) {
        return member_name(type, member) == name &&
               number_type(h5::Handle(H5Tget_member_type(*type, member))) ==
                   find_element_type('f', bytes / 2);
      };
      const bool complex = find_element_type('f', bytes / 2) && H5Tget_nmembers(*type) == 2 &&
                           is_half(0, "r") && is_half(1, "i");
      return complex ? find_element_type('c', bytes) : std::nullopt;
    }
    default:
      return std::nullopt;
  }
}

template <typename T>
T stored_at(const std::byte* place) {
  T value;
  std::memcpy(&value, place, sizeof(T));
  return value;
}

void add_run(Places& places, const void* first, std::size_t count, std::size_t step) {
  for (std::size_t i = 0; i < count; ++i)
    places.push_back(static_cast<const std::byte*>(first) + i * step);
}

// Takes the values of `type` at `places` apart, until each array holds one plain type.
void add_arrays(const std::string& name, const h5::Handle& type, std::vector<Index> shape,
                const Places& places, Arrays& arrays) {
  const auto number = number_type(type);
  const H5T_class_t kind = number ? H5T_NO_CLASS : H5Tget_class(*type);
  if (kind == H5T_COMPOUND) {
    for (int member = 0; member < H5Tget_nmembers(*type); ++member) {
      Places inner = places;
      for (const std::byte*& place : inner) place += H5Tget_member_offset(*type, member);
      add_arrays(name + "/" + member_name(type, member),
                 h5::Handle(H5Tget_member_type(*type, member)), shape, inner, arrays);
    }
  } else if (kind == H5T_ARRAY || kind == H5T_VLEN) {
    const h5::Handle base(H5Tget_super(*type));
    const std::size_t step = H5Tget_size(*base);
    Places inner;
    std::vector<std::size_t> lengths;
    for (const std::byte* place : places) {
      const hvl_t run = kind == H5T_VLEN
                            ? stored_at<hvl_t>(place)
                            : hvl_t{H5Tget_size(*type) / step, const_cast<std::byte*>(place)};
      add_run(inner, run.p, run.len, step);
      lengths.push_back(run.len);
    }
    arrays[name + "/lengths"] = Array::of(lengths);
    arrays[name + "/lengths"].shape = std::move(shape);
    add_arrays(name, base, {std::ssize(inner)}, inner, arrays);
  } else {
    Array& array = arrays[name] = {number.value_or(ElementType::bytes), std::move(shape), {}};
    const bool pointers = H5Tis_variable_str(*type) > 0;
    std::size_t size = H5Tget_size(*type);
    for (const std::byte* place : places) {
      if (pointers) {
        const char* text = stored_at<const char*>(place);
        if (text == nullptr) text = "";
        place = reinterpret_cast<const std::byte*>(text);
        size = std::strlen(text) + 1;
      }
      array.bytes.insert(array.bytes.end(), place, place + size);
    }
  }
}

void add_dataset(const std::string& name, const h5::Handle& dataset, Arrays& arrays) {
  const auto element = h5::element_type_of(dataset);
  const h5::Handle type =
      element ? h5::memory_type(*element)
              : h5::Handle(H5Tget_native_type(*h5::Handle(H5Dget_type(*dataset)), H5T_DIR_DEFAULT));
  const h5::Handle space(H5Dget_space(*dataset));
  std::vector<Index> shape = h5::dimensions_of(dataset);
  if (H5Sget_simple_extent_type(*space) == H5S_NULL) shape = {0};
  const auto number = number_type(type);
  const std::size_t size = H5Tget_size(*type);
  double count = 1;
  for (const Index length : shape) count *= static_cast<double>(length);
  require_memory(name, count * static_cast<double>(number ? size : 2 * size + 16),
                 available_memory());

  std::vector<std::byte> bytes(static_cast<std::size_t>(count) * size);
  if (!type ||
      (count > 0 && H5Dread(*dataset, *type, H5S_ALL, H5S_ALL, H5P_DEFAULT, bytes.data()) < 0)) {
    reject("Cannot read the dataset {}: {}.", name, h5::last_error());
  }
  if (number) {
    arrays[name] = {*number, std::move(shape), std::move(bytes)};
    return;
  }
  Places places;
  add_run(places, bytes.data(), static_cast<std::size_t>(count), size);
  add_arrays(name, type, std::move(shape), places, arrays);
  if (count > 0) H5Dvlen_reclaim(*type, *space, H5P_DEFAULT, bytes.data());
}

}  // namespace

Arrays read_hdf5_arrays(const std::filesystem::path& path) {
  const h5::Lock lock;
  const h5::Handle file = h5::open_file(path);
  Arrays arrays;
  for (const std::string& name : h5::list_links(file, true)) {
    if (const h5::Handle dataset = h5::open_dataset(file, name))
      add_dataset("/" + name, dataset, arrays);
  }
  return arrays;
}

}  // namespace assay::io
