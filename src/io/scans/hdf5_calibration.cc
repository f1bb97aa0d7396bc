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

void read_hyperspy(const h5::Handle& group, FramesInfo& info) {
  info.format = "hyperspy";
  std::vector<Axis> axes;
  for (int i = 0; i < 4; ++i) {
    const h5::Handle axis = h5::open_group(group, fmt::format("axis-{}", i));
    axes.push_back(
        {h5::read_attribute(axis, "scale").value_or(0), h5::read_text_attribute(axis, "units")});
  }
  if (info.scan_shape) info.set_axes(axes);
  const h5::Handle microscope = h5::open_group(group, "metadata/Acquisition_instrument/TEM");
  info.voltage_kV = positive(h5::read_attribute(microscope, "beam_energy"));
  info.semiangle_mrad = positive(h5::read_attribute(microscope, "convergence_angle"));
}

void read_emd(const h5::Handle& file, const h5::Handle& group, const std::string& top,
              FramesInfo& info) {
  info.format = "emd";
  std::vector<Axis> axes;
  for (int i = 0; i <= 5; ++i) {  // older files count from 1
    if (const h5::Handle vector = h5::open_dataset(group, fmt::format("dim{}", i)))
      axes.push_back({read_step(vector), h5::read_text_attribute(vector, "units")});
  }
  if (axes.size() == 5) axes.erase(axes.begin() + 2);
  if (axes.size() != 4) return;

  if (const h5::Handle calibration = h5::open_group(file, top + "/metadatabundle/calibration")) {
    info.format = "py4dstem";
    for (std::size_t i = 0; i < 4; ++i) {
      const std::string name = i < 2 ? "R_pixel_" : "Q_pixel_";
      if (const auto step = h5::read_number(calibration, name + "size"))
        axes[i] = {*step, h5::read_text(calibration, name + "units")};
    }
  }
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
  info.set_axes(axes);
}

}  // namespace

void read_hdf5_calibration(FramesInfo& info) {
  const h5::Lock lock;
  const h5::Handle file = h5::open_file(info.files[0]);
  const fs::path dataset = fs::path("/") / info.dataset;
  const h5::Handle group = h5::open_group(file, dataset.parent_path().string());
  if (h5::open_group(group, "axis-0")) {
    read_hyperspy(group, info);
  } else if (H5Aexists(*group, "emd_group_type") > 0) {
    read_emd(file, group, dataset.relative_path().begin()->string(), info);
  } else if (InputFile(info.files[0]).peek(0, 6) == "MATLAB") {
    info.format = "matlab";
  }
}

}  // namespace assay::io
