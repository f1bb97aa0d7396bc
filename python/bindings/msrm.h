#pragma once

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "archive.h"
#include "assay/msrm/archive.h"
#include "assay/msrm/donors.h"

namespace assay::python {

template <typename T, int kDimensions>
using Input = nb::ndarray<const T, nb::ndim<kDimensions>, nb::c_contig, nb::device::cpu>;
using Vector = Input<double, 1>;

// Participant, run, modality, values, times and mask.
using Streams = std::vector<std::tuple<std::string, std::string, std::string, Input<double, 2>,
                                       Vector, std::optional<Input<bool, 2>>>>;

template <typename Array>
std::span<const double> span_of(const Array& array) {
  return {array.data(), array.size()};
}

inline msrm::Matrix to_matrix(const Input<double, 2>& array) {
  msrm::Matrix matrix({static_cast<Index>(array.shape(0)), static_cast<Index>(array.shape(1))});
  std::ranges::copy(span_of(array), matrix.values.begin());
  return matrix;
}

inline Numpy to_numpy(msrm::Flags flags) {
  const Index size = std::ssize(flags);
  return to_numpy<bool>(std::move(flags), {size});
}

// The streams share the arrays and keep them alive.
inline msrm::Data to_data(const Streams& streams) {
  msrm::Data data;
  for (const auto& stream : streams) {
    const auto& [participant, run, modality, values, times, mask] = stream;
    data.push_back({participant,
                    run,
                    modality,
                    static_cast<Index>(values.shape(1)),
                    span_of(times),
                    span_of(values),
                    {},
                    std::make_shared<Streams::value_type>(stream)});
    if (mask)
      data.back().mask = {reinterpret_cast<const std::uint8_t*>(mask->data()), mask->size()};
  }
  return data;
}

// Participant and modality.
using Targets = std::vector<std::pair<std::string, std::string>>;

inline msrm::Donors to_donors(const Targets& targets, std::string_view source) {
  msrm::Donors donors{.source = msrm::parse_donor_source(source)};
  for (const auto& [participant, modality] : targets)
    donors.targets.insert({participant, modality});
  return donors;
}

template <typename Model>
Model to_model(const Packed& packed) {
  return std::get<Model>(msrm::from_archive(from_python(packed)));
}

// For prediction, which has no GPU path.
inline Execution on(int threads) { return {.threads = threads, .progress = answer_signals()}; }

// The threads and the device, for every call that fits.
using Where = std::pair<int, std::string>;
inline Execution on(const Where& where) {
  return {parse_device(where.second), where.first, 0, answer_signals()};
}

void bind_bayesian(nb::module_& module);

}  // namespace assay::python
