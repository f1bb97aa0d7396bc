#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <chrono>
#include <memory>
#include <optional>
#include <utility>

#include "assay/core/execution.h"
#include "assay/core/image.h"
#include "unlocked.h"

namespace assay::python {

namespace nb = nanobind;

using ReleaseGil = nb::call_guard<Unlocked>;
using Pair = std::pair<Index, Index>;
using FloatArray = nb::ndarray<nb::numpy, float, nb::ndim<2>>;

inline Pair to_pair(Shape shape) { return {shape.rows, shape.columns}; }

inline std::optional<Shape> to_shape(std::optional<Pair> pair) {
  return pair ? std::optional(Shape{pair->first, pair->second}) : std::nullopt;
}

// An array over `image`, which its owner must keep alive.
inline FloatArray view_of(Image<float>& image) {
  return FloatArray(image.values.data(), {static_cast<std::size_t>(image.shape.rows),
                                          static_cast<std::size_t>(image.shape.columns)});
}

// Progress for a call that has released the GIL: it lets Python handle Ctrl-C now and then.
inline Progress answer_signals() {
  using Clock = std::chrono::steady_clock;
  return [due = Clock::now()](std::string_view, double) mutable {
    if (Clock::now() < due) return;
    due = Clock::now() + std::chrono::milliseconds(50);
    const nb::gil_scoped_acquire gil;
    Unlocked::stop_if_exiting();
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  };
}

}  // namespace assay::python
