// A Result as JSON and as a record, and back.

#include <algorithm>

#include "core/fields_record.h"
#include "core/reject.h"
#include "ptycho/fields.h"
#include "stem/fields.h"

namespace assay::ptycho {
namespace {

FieldGroups groups_of(Result& result) {
  const Fields counts{derived("slices", std::ssize(result.slices)),
                      derived("modes", std::ssize(result.probe))};
  return {{"", join({fields_of(result), counts})},
          {"calibration", fields_of(result.calibration)},
          {"given", join({fields_of(result.settings), fields_of(result.options)})},
          {"source", stem::source_fields(result.source)}};
}

FieldGroups groups_to_read(const Result& result) { return groups_of(const_cast<Result&>(result)); }

template <typename T>
Array stack(const std::vector<Image<T>>& images, ElementType type) {
  const Shape shape = images.at(0).shape;
  Array array{type, {std::ssize(images), shape.rows, shape.columns}, {}};
  array.bytes.reserve(images.size() * shape.size() * sizeof(T));
  for (const Image<T>& image : images) {
    const auto bytes = std::as_bytes(std::span(image.values));
    array.bytes.insert(array.bytes.end(), bytes.begin(), bytes.end());
  }
  return array;
}

template <typename T>
std::span<const T> values_of(const Array& array, ElementType type, std::size_t dimensions) {
  if (array.type != type || array.shape.size() != dimensions)
    reject("The result is damaged: it lacks an array.");
  return {reinterpret_cast<const T*>(array.bytes.data()), array.bytes.size() / sizeof(T)};
}

template <typename T>
std::vector<T> list_of(const Array& array) {
  const auto values = values_of<T>(array, element_type_of<T>(), 1);
  return {values.begin(), values.end()};
}

template <typename T>
std::vector<Image<T>> unstack(const Array& array, ElementType type) {
  const auto values = values_of<T>(array, type, 3);
  if (values.empty()) reject("The result is damaged: an array is empty.");
  std::vector<Image<T>> images(array.shape[0], Image<T>({array.shape[1], array.shape[2]}));
  for (auto next = values.begin(); Image<T> & image : images)
    next = std::ranges::copy_n(next, image.shape.size(), image.values.begin()).in;
  return images;
}

}  // namespace

std::string Result::json() const { return assay::to_json(groups_to_read(*this)); }

PhaseRecord Result::record() const {
  PhaseRecord record;
  write_fields(groups_to_read(*this), record);
  record.pixel_size_A = pixel_size_A;
  record.arrays["slices"] = stack(slices, ElementType::float32);
  record.arrays["probe"] = stack(probe, ElementType::complex64);
  record.arrays["misfit"] = Array::of(misfits);
  record.arrays["held_out"] = Array::of(held_out);
  record.arrays["state"] = Array::of(state);
  return record;
}

Result Result::from_record(PhaseRecord record) {
  Result result;
  result.slices = unstack<float>(record.arrays["slices"], ElementType::float32);
  result.probe = unstack<std::complex<float>>(record.arrays["probe"], ElementType::complex64);
  result.misfits = list_of<double>(record.arrays["misfit"]);
  result.held_out = list_of<Index>(record.arrays["held_out"]);
  result.state = list_of<std::uint8_t>(record.arrays["state"]);
  record.arrays.clear();
  read_fields(std::move(record), groups_of(result));
  result.optics.depth_spread_nm = result.thickness_nm;
  if (result.slices[0].shape != result.phase.shape ||
      result.positions.shape != Shape{result.calibration.scan_shape.size(), 2} ||
      result.measured_pattern.values.empty() ||
      result.measured_pattern.shape != result.modelled_pattern.shape ||
      !(result.pixel_size_A > 1e-9 && result.pixel_size_A < 1e9)) {
    reject("The result is damaged: its parts do not fit together.");
  }
  return result;
}

}  // namespace assay::ptycho
