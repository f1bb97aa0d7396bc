#pragma once

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "core/fields.h"
#include "shared.h"

// Declared fields in Python. assay/_fields.py checks values before they come here.
namespace assay::python {

// In the order of ValueKind.
inline constexpr std::array<std::string_view, 10> kKindNames{
    "flag", "whole", "number", "text", "wholes", "numbers", "texts", "named", "image", "table"};

// An image is not copied, and keeps `owner` alive.
struct ToPython {
  nb::object operator()(std::monostate /*nothing*/) const { return nb::none(); }
  nb::object operator()(const NamedNumbers& numbers) const {
    nb::dict values;
    for (const auto& [name, number] : numbers) values[nb::cast(name)] = number;
    return values;
  }
  nb::object operator()(const SharedImage& image) const {
    if (image.use_count() > 0) return view_of(*image).cast(nb::rv_policy::copy);
    return view_of(*image).cast(nb::rv_policy::reference_internal, owner);
  }
  // A file's name need not be UTF-8.
  nb::object operator()(const std::string& text) const {
    return nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
  }
  nb::object operator()(const std::vector<std::string>& texts) const {
    nb::list list;
    for (const std::string& text : texts) list.append((*this)(text));
    return list;
  }
  template <typename T>
  nb::object operator()(const T& value) const {
    return nb::cast(value);
  }

  nb::handle owner;
};

inline Value from_python(nb::handle value, ValueKind kind) {
  switch (kind) {
    case ValueKind::flag:
      return nb::cast<bool>(value);
    case ValueKind::whole:
      return nb::cast<Index>(value);
    case ValueKind::number:
      return nb::cast<double>(value);
    case ValueKind::text: {
      const auto bytes = nb::cast<nb::bytes>(value);
      return std::string(bytes.c_str(), bytes.size());
    }
    case ValueKind::wholes:
      return nb::cast<std::vector<Index>>(value);
    case ValueKind::numbers:
      return nb::cast<std::vector<double>>(value);
    case ValueKind::texts:
      return nb::cast<std::vector<std::string>>(value);
    case ValueKind::named: {
      const auto numbers = nb::cast<std::map<std::string, double>>(value);
      return NamedNumbers(numbers.begin(), numbers.end());
    }
    case ValueKind::image: {
      const auto array = nb::cast<nb::ndarray<const float, nb::ndim<2>, nb::c_contig>>(value);
      auto image = std::make_shared<Image<float>>(
          Shape{static_cast<Index>(array.shape(0)), static_cast<Index>(array.shape(1))});
      std::copy_n(array.data(), array.size(), image->values.begin());
      return image;
    }
    default:
      return nb::cast<Columns>(value);
  }
}

inline nb::dict values_of(const Fields& fields, nb::handle owner = {}) {
  nb::dict values;
  for (const Field& field : fields)
    values[nb::cast(field.about.name)] = std::visit(ToPython{owner}, field.get());
  return values;
}

inline void assign(const Fields& fields, const nb::dict& values) {
  for (const Field& field : fields) {
    const nb::object name = nb::cast(field.about.name);
    if (values.contains(name)) field.set(from_python(values[name], field.kind));
  }
}

// The arguments of assay._fields.Declaration, for each field.
inline nb::list declarations_of(const Fields& fields) {
  nb::list declarations;
  for (const Field& field : fields) {
    const About& about = field.about;
    declarations.append(nb::make_tuple(about.name, kKindNames.at(static_cast<int>(field.kind) - 1),
                                       field.length, about.meaning, about.unit, about.automatic,
                                       std::visit(ToPython(), field.get())));
  }
  return declarations;
}

// Makes T a class that is built from a dictionary of its fields, and gives them back as one.
template <typename T>
nb::class_<T> bind_declared(nb::module_& module, const char* name, Fields (*fields)(T&)) {
  return nb::class_<T>(module, name)
      .def_static("declarations",
                  [fields] {
                    T usual;
                    return declarations_of(fields(usual));
                  })
      .def_static("of",
                  [fields](const nb::dict& values) {
                    T object;
                    assign(fields(object), values);
                    return object;
                  })
      .def("values",
           [fields](nb::pointer_and_handle<T> self) { return values_of(fields(*self.p), self.h); });
}

}  // namespace assay::python
