#include <algorithm>
#include <array>
#include <deque>

#include "core/reject.h"
#include "core/text.h"
#include "io/scans/arina_layout.h"
#include "io/scans/formats.h"
#include "io/scans/hdf5_stack.h"

namespace assay::io {
namespace {

namespace fs = std::filesystem;

// A scan can span more files than a process may keep open.
constexpr std::size_t kOpenFiles = 32;

// Below this, `photon_energy` is an X-ray default and not an electron beam's energy.
constexpr double kLowestBeamEnergy_eV = 20e3;

// data_000001, data_000002, ... in numeric order.
std::vector<std::string> data_links(const h5::Handle& master) {
  const auto number = [](std::string_view name) -> Index {
    constexpr std::string_view kPrefix = "data_";
    return name.starts_with(kPrefix) ? parse_number<Index>(name.substr(kPrefix.size())).value_or(-1)
                                     : -1;
  };
  std::vector<std::string> names = h5::list_links(h5::open_group(master, arina::kDataGroup), false);
  std::erase_if(names, [&](const std::string& name) { return number(name) < 0; });
  std::ranges::sort(names, {}, number);
  return names;
}

class ArinaFrames final : public Frames {
 public:
  explicit ArinaFrames(const fs::path& path) {
    const h5::Lock lock;
    const h5::Handle master = h5::open_file(path);
    info_.format = "arina";
    info_.files = {path};
    const auto number = [&](const char* name) {
      return h5::read_number(master, arina::kDetectorGroup + name);
    };
    const double declared = number("nimages").value_or(0) * number("ntrigger").value_or(1);
    join_data_files(master, declared);
    if (declared > static_cast<double>(info_.frame_count)) {
      info_.warnings.push_back(
          fmt::format("The master file declares {:.0f} frames, but its data files hold only {}.",
                      declared, info_.frame_count));
    }
    if (const auto energy = number("photon_energy"); energy >= kLowestBeamEnergy_eV) {
      info_.voltage_kV = *energy / 1000;
    }
    read_pixel_mask(master);
    if (const auto name = arina::scan_name(path)) {
      read_sidecar(path.parent_path() / (*name + path.extension().string()));
    }
  }

 private:
  struct Part {
    h5::ExternalLink source;
    Index first_frame;
    Index frame_count;
  };

  void join_data_files(const h5::Handle& master, double declared) {
    const fs::path path = info_.files[0];
    Index total = 0;
    for (const std::string& link : data_links(master)) {
      const std::string name = fmt::format("{}/{}", arina::kDataGroup, link);
      const auto source =
          h5::external_link(master, name, path).value_or(h5::ExternalLink{path, name});
      std::error_code absent;
      if (!fs::exists(source.file, absent)) {
        if (total > 0 && static_cast<double>(total) == declared) break;  // a spare link
        reject("The data file {} is missing.", source.file.string());
      }
      const FramesInfo part = Hdf5Stack(source.file, source.object).info();
      if (total > 0 && (part.detector_shape != info_.detector_shape ||
                        part.element_type != info_.element_type)) {
        reject("The frames in {} differ in shape or type from those before.", source.file.string());
      }
      info_.detector_shape = part.detector_shape;
      info_.element_type = part.element_type;
      if (parts_.size() < kOpenFiles) info_.buffer_bytes += part.buffer_bytes;
      if (source.file != path) info_.files.push_back(source.file);
      parts_.push_back({{fs::absolute(source.file), source.object}, total, part.frame_count});
      total += part.frame_count;
    }
    info_.set_dimensions(
        std::array{total, info_.detector_shape.rows, info_.detector_shape.columns});
  }

  void read_pixel_mask(const h5::Handle& master) {
    const h5::Handle dataset = h5::open_dataset(master, arina::kDetectorGroup + "pixel_mask");
    if (!dataset) return;
    const Shape shape = info_.detector_shape;
    std::vector<double> mask(shape.size());
    if (h5::dimensions_of(dataset) != std::vector{shape.rows, shape.columns} ||
        H5Dread(*dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, mask.data()) < 0) {
      info_.warnings.emplace_back("The pixel mask does not fit the frames and was not used.");
      return;
    }
    for (Index pixel = 0; pixel < shape.size(); ++pixel) {
      if (mask[pixel] != 0) info_.flagged_pixels.push_back(pixel);
    }
  }

  void read_sidecar(const fs::path& path) {
    if (!h5::is_hdf5(path)) return;
    const h5::Handle file = h5::open_file(path);
    const h5::Handle group = h5::open_group(file, arina::kSidecarGroup);
    if (!group) return;
    info_.files.push_back(path);
    const auto value = [&](const char* name) {
      return h5::read_attribute(group, name).value_or(0);
    };
    if (value("High Tension") > 0) info_.voltage_kV = value("High Tension") / 1000;
    if (value("Pixel Size") > 0) {
      info_.scan_step_A = 10 * value("Pixel Size");
      info_.scan_step_calibrated = h5::read_attribute(group, "IsPixelSizeCalibrated") != 0;
    }
    const double rows = value("NumPixelsY");
    const double columns = value("NumPixelsX");
    if (!(rows >= 1 && columns >= 1)) return;
    if (rows * columns == static_cast<double>(info_.frame_count)) {
      info_.scan_shape = Shape{static_cast<Index>(rows), static_cast<Index>(columns)};
    } else {
      info_.warnings.push_back(
          fmt::format("The sidecar's scan shape, {:g} x {:g}, does not match the {} frames.", rows,
                      columns, info_.frame_count));
    }
  }

  std::shared_ptr<const Hdf5Stack> open_part(const Part& part) const {
    const h5::Lock lock;
    for (const auto& [owner, stack] : open_) {
      if (owner == &part) return stack;
    }
    auto stack = std::make_shared<const Hdf5Stack>(part.source.file, part.source.object);
    const FramesInfo& found = stack->info();
    if (found.frame_count < part.frame_count || found.frame_bytes() != info_.frame_bytes()) {
      reject("The data file {} changed while it was being read.", part.source.file.string());
    }
    if (open_.size() == kOpenFiles) open_.pop_back();
    open_.emplace_front(&part, stack);
    return stack;
  }

  void read_frames(Index first, Index count, std::byte* out) const override {
    auto part = std::ranges::upper_bound(parts_, first, {}, &Part::first_frame) - 1;
    for (const Index end = first + count; first < end; ++part) {
      const Index run = std::min(end, part->first_frame + part->frame_count) - first;
      open_part(*part)->read(first - part->first_frame, run, out);
      first += run;
      out += run * info_.frame_bytes();
    }
  }

  std::vector<Part> parts_;
  mutable std::deque<std::pair<const Part*, std::shared_ptr<const Hdf5Stack>>> open_;
};

}  // namespace

std::optional<fs::path> find_arina_master(const fs::path& path) {
  const h5::Lock lock;
  const h5::Handle file = h5::open_file(path);
  if (!data_links(file).empty()) return path;
  fs::path master = path.parent_path() /
                    (path.stem().string() + arina::kMasterSuffix + path.extension().string());
  if (h5::open_group(file, arina::kSidecarGroup) && h5::is_hdf5(master)) return master;
  return std::nullopt;
}

std::shared_ptr<Frames> open_arina(const fs::path& master) {
  return std::make_shared<ArinaFrames>(master);
}

}  // namespace assay::io
