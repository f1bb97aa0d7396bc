#pragma once

#include <nanobind/stl/tuple.h>

#include "assay/core/record.h"
#include "fields.h"

// Pickling for a result, through the record that it is saved as.
namespace assay::python {

using PickledArray = std::tuple<int, std::vector<Index>, nb::bytes>;
using Pickled = std::tuple<std::string, nb::dict, std::map<std::string, Columns>>;

template <typename Result>
Pickled pickle(const Result& result) {
  PhaseRecord record = result.record();
  record.images["phase"] = std::move(record.phase);
  record.images["mean_pattern"] = std::move(record.mean_pattern);
  nb::dict images;
  for (auto& [name, image] : record.images)
    images[name.c_str()] = view_of(image).cast(nb::rv_policy::copy);
  for (const auto& [name, array] : record.arrays)
    images[name.c_str()] = PickledArray{static_cast<int>(array.type), array.shape,
                                        nb::bytes(array.bytes.data(), array.bytes.size())};
  return {record.json, images, record.tables};
}

template <typename Result>
void unpickle(Result* self, const Pickled& state) {
  const auto& [json, images, tables] = state;
  PhaseRecord record;
  record.json = json;
  record.tables = tables;
  for (const auto [key, image] : images) {
    const auto name = nb::cast<std::string>(key);
    if (!nb::isinstance<nb::tuple>(image)) {
      record.image(name) = std::move(*std::get<SharedImage>(from_python(image, ValueKind::image)));
      continue;
    }
    const auto [type, shape, bytes] = nb::cast<PickledArray>(image);
    const auto* first = static_cast<const std::byte*>(bytes.data());
    record.arrays[name] = {static_cast<ElementType>(type), shape, {first, first + bytes.size()}};
  }
  new (self) Result(Result::from_record(std::move(record)));
}

}  // namespace assay::python
