#include <fmt/format.h>
#include <fmt/ranges.h>

#include <pugixml.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <set>

#include "core/byte_order.h"
#include "core/reject.h"
#include "core/text.h"
#include "io/input_file.h"
#include "io/scans/formats.h"

namespace assay::io {
namespace {

namespace fs = std::filesystem;

constexpr Index kSide = 128;
constexpr Index kStoredBytes = (kSide + 2) * kSide * 4;  // two rows of metadata follow the image
constexpr Index kImageBytes = kSide * kSide * 4;
constexpr Index kLongestXml = 1 << 20;
constexpr std::size_t kLongestName = 255;

class Description {
 public:
  Description() = default;
  explicit Description(const fs::path& xml) {
    const InputFile file(xml);
    if (file.size() > kLongestXml) return;
    const std::string text = file.peek(0, kLongestXml);
    document_.load_buffer(text.data(), text.size(), pugi::parse_default, pugi::encoding_utf8);
  }

  // Without the folder, which belongs to the acquisition computer.
  [[nodiscard]] std::string raw_name() const {
    const std::string name(trimmed(at("raw_file").attribute("filename").value()));
    return name.substr(name.find_last_of("/\\") + 1, kLongestName);
  }
  [[nodiscard]] pugi::xml_node at(const char* path) const {
    return document_.document_element().first_element_by_path(path);
  }
  [[nodiscard]] double number(const char* path) const {
    const double value = parse_number<double>(at(path).child_value()).value_or(0);
    return std::isfinite(value) ? value : 0;
  }

 private:
  pugi::xml_document document_;
};

// Neither block of scan parameters need be the one that was used.
std::optional<Shape> find_scan_shape(const Description& xml, const fs::path& raw) {
  const auto side = [](std::string_view text) -> Index {
    return parse_number<int>(text).value_or(0);
  };
  const Shape listed{side(xml.at("pix_y").child_value()), side(xml.at("pix_x").child_value())};
  if (listed.rows > 0 && listed.columns > 0) return listed;
  // Else the name says, as in scan_x256_y128.raw.
  const std::string name = raw.filename().string();
  const auto digits_at = [&](std::size_t start) {
    return name.substr(start, name.find_first_not_of("0123456789", start) - start);
  };
  for (std::size_t x = name.find("_x"); x != std::string::npos; x = name.find("_x", x + 1)) {
    const std::string columns = digits_at(x + 2);
    const std::size_t y = x + 2 + columns.size();
    if (!columns.empty() && name.compare(y, 2, "_y") == 0 && !digits_at(y + 2).empty())
      return Shape{side(digits_at(y + 2)), side(columns)};
  }
  return std::nullopt;
}

// In metres, across the scan's longer side.
double find_field_of_view(const Description& xml) {
  const double scale = xml.number("iom_measurements/full_scan_field_of_view/scale_factor");
  if (scale > 0) return xml.number("iom_measurements/full_scan_field_of_view/x") / scale;
  const std::string_view pair =
      xml.at("iom_measurements/optics.get_full_scan_field_of_view").child_value();
  return parse_number<double>(split_at(pair.substr(pair.find('[') + 1), ',')[0]).value_or(0);
}

// How much the first frame differs from a later one, if frames lie `stride` bytes apart. With the
// wrong stride the pattern slides by two rows a frame.
double drift(const InputFile& file, Index stride) {
  constexpr Index kLater = 16;
  std::vector<float> first(kSide * kSide);
  std::vector<float> later(kSide * kSide);
  file.read(0, kImageBytes, first.data());
  file.read(kLater * stride, kImageBytes, later.data());
  double sum = 0;
  for (std::size_t i = 0; i < first.size(); ++i) {
    const double difference = std::abs(static_cast<double>(first[i]) - later[i]);
    if (std::isfinite(difference)) sum += difference;
  }
  return sum;
}

// 65 frames without footers take as many bytes as 64 with them.
void require_footers(const InputFile& file, const fs::path& raw, std::optional<Shape> scan) {
  constexpr double kClearlyLess = 0.9;
  if (file.size() == 0 || file.size() % kImageBytes != 0) return;
  const Index frames = file.size() / kImageBytes;
  const bool lacks_them =
      scan ? frames == scan->size()
           : file.size() % kStoredBytes != 0 ||
                 drift(file, kStoredBytes) > kClearlyLess * drift(file, kImageBytes);
  if (!lacks_them) return;
  reject(
      "{} seems to have no footers, as an EMPAD-G2's or a plain file has none. If it holds "
      "finished "
      "counts, name it and give --detector-shape and --element-type, which for an EMPAD-G2 are "
      "128x128 and float32.",
      raw.string());
}

class EmpadFrames final : public Frames {
 public:
  EmpadFrames(std::vector<fs::path> files, const fs::path& raw, const Description& xml)
      : file_(raw) {
    info_.format = "empad";
    info_.files = std::move(files);
    info_.element_type = ElementType::float32;
    info_.axes_are_known = true;
    const auto scan = find_scan_shape(xml, raw);
    require_footers(file_, raw, scan);
    const Index count = file_.size() / kStoredBytes;
    if (count == 0 || file_.size() % kStoredBytes != 0)
      reject(
          "{} has {} bytes, which is not a whole number of EMPAD frames of {}. If it is plain "
          "frames, give --detector-shape and --element-type.",
          raw.string(), file_.size(), kStoredBytes);
    const double volts = std::max(xml.number("iom_measurements/high_voltage"),
                                  xml.number("iom_measurements/source.get_voltage"));
    if (volts > 0) info_.voltage_kV = volts / 1000;

    if (!scan) {
      info_.set_dimensions(std::array{count, kSide, kSide});
      return;
    }
    info_.set_dimensions(std::array{scan->rows, scan->columns, kSide, kSide});
    if (scan->size() != count) {
      reject("The scan is {} x {}, which needs {} frames, but {} holds {}.", scan->rows,
             scan->columns, scan->size(), raw.string(), count);
    }
    if (const double field = find_field_of_view(xml); std::isnormal(field) && field > 0) {
      info_.scan_step_A = 1e10 * field / static_cast<double>(std::max(scan->rows, scan->columns));
      doubt_step(xml);
    }
  }

 private:
  // Readers disagree about whether the field of view allows for `scan_size`. Either mode's may have
  // been used, unless only the other's resolution is the scan's.
  void doubt_step(const Description& xml) {
    const auto number = [](pugi::xml_node block, const char* name) {
      return parse_number<double>(block.child_value(name)).value_or(1);
    };
    const auto fits = [&](pugi::xml_node block) {
      return number(block, "scan_resolution_x") == static_cast<double>(info_.scan_shape->columns) &&
             number(block, "scan_resolution_y") == static_cast<double>(info_.scan_shape->rows);
    };
    const auto blocks = xml.at(".").children("scan_parameters");
    const bool any_fits = std::any_of(blocks.begin(), blocks.end(), fits);
    std::set<double> steps;
    for (const pugi::xml_node block : blocks) {
      const double size = number(block, "scan_size");
      if (size != 1 && std::isnormal(size) && (fits(block) || !any_fits))
        steps.insert(size * *info_.scan_step_A);
    }
    if (steps.empty()) return;
    info_.step_doubt = fmt::format(
        "The recorded scan step, {:.4g} angstroms, takes the whole field of view; if the scan size "
        "applies, it is {:.4g}.",
        *info_.scan_step_A, fmt::join(steps, " or "));
  }

  void read_frames(Index first, Index count, std::byte* out) const override {
    for (Index i = 0; i < count; ++i)
      file_.read((first + i) * kStoredBytes, info_.frame_bytes(), out + i * info_.frame_bytes());
    StoredType{ElementType::float32, std::endian::native == std::endian::big}.make_native(
        out, count * kSide * kSide);
  }

  InputFile file_;
};

}  // namespace

std::shared_ptr<Frames> open_empad_xml(const fs::path& path) {
  const Description xml(path);
  if (xml.raw_name().empty())
    reject("{} is not an EMPAD's XML file: it is malformed, over 1 MB, or names no raw file.",
           path.string());
  const fs::path raw = path.parent_path() / xml.raw_name();
  return std::make_shared<EmpadFrames>(std::vector{path, raw}, raw, xml);
}

std::shared_ptr<Frames> open_empad_raw(const fs::path& path) {
  std::vector<fs::path> files{path};
  for (const fs::path& file : list_beside(path, ".xml")) {
    if (fs::is_regular_file(file) && Description(file).raw_name() == path.filename())
      files.push_back(file);
  }
  if (files.size() > 2)
    reject("Several XML files describe {}, so name one of them.", path.string());
  return std::make_shared<EmpadFrames>(files, path,
                                       files.size() == 2 ? Description(files[1]) : Description());
}

}  // namespace assay::io
