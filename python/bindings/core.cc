#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "assay/core/error.h"
#include "assay/core/frames.h"
#include "assay/core/record.h"
#include "assay/core/version.h"
#include "result_memory.h"
#include "shared.h"

namespace assay::python {
namespace {

// NumPy's array interface covers the big-endian and extended types that DLPack cannot describe.
std::shared_ptr<Frames> view_array(const nb::object& array) {
  const nb::object interface = array.attr("__array_interface__");
  ArrayView view{PyLong_AsVoidPtr(nb::object(interface["data"][0]).ptr()),
                 nb::cast<std::string>(interface["typestr"]),
                 nb::cast<std::vector<Index>>(array.attr("shape")),
                 nb::cast<std::vector<Index>>(array.attr("strides"))};
  const std::shared_ptr<PyObject> owner(array.inc_ref().ptr(), [](PyObject* object) {
    const nb::gil_scoped_acquire gil;
    Py_DECREF(object);
  });
  return view_frames(view, owner);
}

void read_into(const Frames& frames, Index first,
               const nb::ndarray<std::uint8_t, nb::ndim<2>, nb::c_contig, nb::device::cpu>& out) {
  if (static_cast<Index>(out.shape(1)) != frames.info().frame_bytes()) {
    throw InputError("Each row of the output must be one frame long.");
  }
  const nb::gil_scoped_release unlocked;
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
      .def_ro("flagged_pixels", &FramesInfo::flagged_pixels)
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

  nb::class_<PhaseRecord>(module, "PhaseRecord")
      .def_ro("json", &PhaseRecord::json)
      .def(
          "image",
          [](PhaseRecord& record, const std::string& name) -> std::optional<FloatArray> {
            if (!record.images.contains(name)) return std::nullopt;
            return view_of(record.images.at(name));
          },
          nb::rv_policy::copy)
      .def_ro("tables", &PhaseRecord::tables)
      .def_prop_ro("phase", [](PhaseRecord& record) { return view_of(record.phase); })
      .def_prop_ro("mean_pattern",
                   [](PhaseRecord& record) { return view_of(record.mean_pattern); });
}

}  // namespace assay::python
