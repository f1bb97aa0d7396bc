#pragma once

#include <nanobind/stl/array.h>

#include "assay/jobs/handover.h"
#include "records.h"

namespace assay::python {

// The settings' JSON, the probe, the positions and the probe's pixel.
inline nb::tuple hand_over(const jobs::Experiment& experiment, const std::string& tool) {
  const jobs::Handover handover = [&] {
    const nb::gil_scoped_release unlocked;
    return jobs::hand_over(experiment, jobs::parse_tool(tool));
  }();
  const auto parts = [](const Array& array) {
    return nb::make_tuple(nb::bytes(array.bytes.data(), array.bytes.size()),
                          std::string(array.type_name()), array.shape);
  };
  return nb::make_tuple(handover.settings, parts(handover.probe), parts(handover.positions),
                        handover.pixel_size_A);
}

}  // namespace assay::python
