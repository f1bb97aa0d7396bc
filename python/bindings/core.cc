#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <cstring>

#include "assay/core/error.h"
#include "assay/core/frames.h"
#include "assay/core/version.h"
#include "core/byte_order.h"
#include "core/memory.h"
#include "result_memory.h"
#include "shared.h"

namespace assay::python {
namespace {

// A reference that any thread may drop.
std::shared_ptr<PyObject> hold(const nb::object& object) {
  return {object.inc_ref().ptr(), [](PyObject* held) {
            const nb::gil_scoped_acquire gil;
            Py_DECREF(held);
          }};
}

// NumPy's array interface covers the big-endian and extended types that DLPack cannot describe.
std::shared_ptr<Frames> view_array(const nb::object& array) {
  const nb::object interface = array.attr("__array_interface__");
  ArrayView view{PyLong_AsVoidPtr(nb::object(interface["data"][0]).ptr()),
                 nb::cast<std::string>(interface["typestr"]),
                 nb::cast<std::vector<Index>>(array.attr("shape")),
                 nb::cast<std::vector<Index>>(array.attr("strides"))};
  return view_frames(view, hold(array));
}

using Axes = std::vector<std::pair<double, std::string>>;

std::vector<Axis> to_axes(const Axes& pairs) {
  std::vector<Axis> axes;
  for (const auto& [step, unit] : pairs) axes.push_back({step, unit});
  return axes;
}

// `source` is an assay._lazy.Source.
class CalledFrames final : public Frames {
 public:
  CalledFrames(const nb::object& read, const std::string& type, const std::vector<Index>& shape,
               Index buffer_bytes, const nb::object& source, const std::vector<Axis>& axes)
      : read_(hold(read)) {
    const auto field = [&]<typename T>(const char* name, T& target) {
      target = nb::cast<T>(source.attr(name));
    };
    field("format", info_.format);
    field("files", info_.files);
    field("dataset", info_.dataset);
    field("voltage_kV", info_.voltage_kV);
    field("semiangle_mrad", info_.semiangle_mrad);
    field("warnings", info_.warnings);
    field("step_doubt", info_.step_doubt);
    info_.element_type = StoredType::parse(type).type;
    info_.buffer_bytes = buffer_bytes;
    info_.set_dimensions(shape);
    if (!detector_comes_first(axes)) info_.set_axes(axes);
  }

 private:
  void read_frames(Index first, Index count, std::byte* out) const override {
    const nb::gil_scoped_acquire gil;
    const auto bytes = nb::cast<nb::ndarray<const std::uint8_t, nb::c_contig>>(
        nb::handle(read_.get())(first, count));
    std::memcpy(out, bytes.data(), bytes.size());
  }

  std::shared_ptr<PyObject> read_;
};

void read_into(const Frames& frames, Index first,
               const nb::ndarray<std::uint8_t, nb::ndim<2>, nb::c_contig, nb::device::cpu>& out) {
  if (static_cast<Index>(out.shape(1)) != frames.info().frame_bytes()) {
    throw InputError("Each row of the output must be one frame long.");
  }
  const Unlocked unlocked;
  frames.read(first, static_cast<Index>(out.shape(0)), out.data());
}

}  // namespace

NB_MODULE(_core, module) {
  // A tensor that is alive at exit never gives back its array, which would be reported as a leak.
  nb::set_leak_warnings(false);
  module.def("version", &version);
  module.def("allocate_result", &ResultMemory::allocate);

  nb::class_<FramesInfo>(module, "FramesInfo")
      .def_ro("format", &FramesInfo::format)
      .def_ro("files", &FramesInfo::files)
      .def_ro("dataset", &FramesInfo::dataset)
      .def_ro("frame_count", &FramesInfo::frame_count)
      .def_ro("voltage_kV", &FramesInfo::voltage_kV)
      .def_ro("scan_step_A", &FramesInfo::scan_step_A)
      .def_ro("row_step_A", &FramesInfo::row_step_A)
      .def_ro("semiangle_mrad", &FramesInfo::semiangle_mrad)
      .def_ro("detector_step_mrad", &FramesInfo::detector_step_mrad)
      .def_ro("detector_step_inv_A", &FramesInfo::detector_step_inv_A)
      .def_ro("flagged_pixels", &FramesInfo::flagged_pixels)
      .def_ro("step_doubt", &FramesInfo::step_doubt)
      .def_ro("warnings", &FramesInfo::warnings)
      .def_prop_ro("element_type",
                   [](const FramesInfo& info) { return name_of(info.element_type); })
      .def_prop_ro("detector_shape",
                   [](const FramesInfo& info) { return to_pair(info.detector_shape); })
      .def(
          "scan_shape",
          [](const FramesInfo& info, std::optional<Pair> given) -> std::optional<Pair> {
            if (!given && !info.scan_shape) return std::nullopt;
            return to_pair(info.resolve_scan_shape(to_shape(given)));
          },
          nb::arg("given").none());

  nb::class_<Frames>(module, "Frames")
      .def_prop_ro("info", &Frames::info)
      .def("read", &read_into, nb::arg("first"), nb::arg("out").noconvert());
  module.def("view_array", &view_array);
  module.def("call_for_frames",
             [](const nb::object& read, const std::string& type, const std::vector<Index>& shape,
                Index buffer_bytes, const nb::object& source) -> std::shared_ptr<Frames> {
               const std::vector<Axis> axes = to_axes(nb::cast<Axes>(source.attr("axes")));
               auto frames =
                   std::make_shared<CalledFrames>(read, type, shape, buffer_bytes, source, axes);
               return detector_comes_first(axes) ? swap_axes(frames, axes) : frames;
             });
  module.def("bin_frames", &bin_frames);
  module.def("check_dimensions",
             [](const std::vector<Index>& shape) { FramesInfo().set_dimensions(shape); });
  module.def("detector_comes_first",
             [](const Axes& axes) { return detector_comes_first(to_axes(axes)); });
  module.def("count_threads", [] { return count_threads({}); });
  module.def("available_memory", &available_memory);
}

}  // namespace assay::python
