// What the programs that write HDF5 record beside their arrays.

#include <cmath>

#include "core/reject.h"
#include "io/hdf5/h5.h"
#include "io/input_file.h"
#include "io/scans/formats.h"

namespace assay::io {
namespace {

namespace fs = std::filesystem;

// The difference of a vector's first two values. It may hold only those, or a label.
double read_step(const h5::Handle& vector) {
  const hsize_t first = 0;
  const hsize_t count = 2;
  const std::vector<Index> dimensions = h5::dimensions_of(vector);
  if (dimensions.size() != 1 || dimensions[0] < 2) return 0;
  const h5::Handle source(H5Dget_space(*vector));
  H5Sselect_hyperslab(*source, H5S_SELECT_SET, &first, nullptr, &count, nullptr);
  std::array<double, 2> values{};
  H5Dread(*vector, H5T_NATIVE_DOUBLE, *h5::Handle(H5Screate_simple(1, &count, nullptr)), *source,
          H5P_DEFAULT, values.data());
  return values[1] - values[0];
}

std::optional<double> positive(std::optional<double> value, double scale = 1) {
  return value > 0 && std::isfinite(*value) ? std::optional(*value * scale) : std::nullopt;
}

std::vector<Axis> read_hyperspy(const h5::Handle& group, FramesInfo& info) {
  info.format = "hyperspy";
  std::vector<Axis> axes;
  for (int i = 0; i < (info.scan_shape ? 4 : 3); ++i) {
    const h5::Handle axis = h5::open_group(group, fmt::format("axis-{}", i));
    axes.push_back(
        {h5::read_attribute(axis, "scale").value_or(read_step(h5::open_dataset(axis, "axis"))),
         h5::read_text_attribute(axis, "units")});
  }
  for (const char* kind : {"SEM", "TEM"}) {
    const h5::Handle microscope =
        h5::open_group(group, fmt::format("metadata/Acquisition_instrument/{}", kind));
    if (const auto energy = positive(h5::read_attribute(microscope, "beam_energy")))
      info.voltage_kV = energy;
    if (const auto angle = positive(h5::read_attribute(microscope, "convergence_angle")))
      info.semiangle_mrad = angle;
  }
  return axes;
}

// From version 0.14 it is beside the tree's root, and in 0.13 beside the array.
void read_py4dstem(const h5::Handle& file, fs::path place, std::vector<Axis>& axes,
                   FramesInfo& info) {
  h5::Handle calibration;
  for (; !calibration && place.has_relative_path(); place = place.parent_path()) {
    for (const char* name : {"metadatabundle/calibration", "calibration"}) {
      if (h5::open_dataset(file, (place / name / "Q_pixel_size").string()))
        calibration = h5::open_group(file, (place / name).string());
    }
  }
  if (!calibration) return;
  info.format = "py4dstem";
  for (std::size_t i = 0; i < 4; ++i) {
    const std::string name = i < 2 ? "R_pixel_" : "Q_pixel_";
    const std::string unit = h5::read_text(calibration, name + "units");
    if (const auto step = h5::read_number(calibration, name + "size"); step && unit != "pixels")
      axes[i] = {*step, unit};
  }
  // Its `probe_semiangle` may be in pixels.
  info.semiangle_mrad = positive(h5::read_number(calibration, "convergence_semiangle_mrad"));
}

std::vector<Axis> read_emd(const h5::Handle& file, const fs::path& place, FramesInfo& info) {
  const h5::Handle group = h5::open_group(file, place.string());
  const std::string top = place.has_relative_path() ? place.relative_path().begin()->string() : "";
  info.format = "emd";
  info.axes_are_reversed = top == "signals";  // as HyperSpy writes it
  std::vector<Axis> axes;
  for (int i = 0; i <= 5; ++i) {  // older files count from 1
    if (const h5::Handle vector = h5::open_dataset(group, fmt::format("dim{}", i)))
      axes.push_back({read_step(vector), h5::read_text_attribute(vector, "units")});
  }
  if (axes.size() == 5) axes.erase(axes.begin() + 2);
  if (axes.size() != 4) return axes;

  read_py4dstem(file, place, axes, info);
  if (const h5::Handle simulation =
          h5::open_group(file, top + "/metadata/metadata_0/original/simulation_parameters")) {
    info.format = "prismatic";
    info.voltage_kV = positive(h5::read_attribute(simulation, "E"));
    info.semiangle_mrad = positive(h5::read_attribute(simulation, "sa"));
    // Its labels may say nm, but it always works in angstroms.
    for (std::size_t i = 0; i < 4; ++i) axes[i].unit = i < 2 ? "A" : "1/A";
  }
  if (const auto kilovolts = h5::read_number(
          file, top + "/TIA0/tags/ObjectInfo/ExperimentalDescription/High tension_kV"))
    info.voltage_kV = positive(kilovolts);
  return axes;
}

}  // namespace

std::vector<Axis> read_hdf5_calibration(FramesInfo& info) {
  const h5::Lock lock;
  const h5::Handle file = h5::open_file(info.files[0]);
  const fs::path place = (fs::path("/") / info.dataset).parent_path();
  const h5::Handle group = h5::open_group(file, place.string());
  if (h5::open_group(group, "axis-0")) return read_hyperspy(group, info);
  if (H5Aexists(*group, "emd_group_type") > 0) return read_emd(file, place, info);
  if (InputFile(info.files[0]).peek(0, 6) == "MATLAB") {
    info.format = "matlab";
    info.axes_are_reversed = true;
  }
  return {};
}

}  // namespace assay::io
