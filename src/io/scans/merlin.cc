#include <algorithm>
#include <array>
#include <map>

#include "core/memory.h"
#include "core/reject.h"
#include "core/text.h"
#include "io/input_file.h"
#include "io/scans/formats.h"
#include "io/scans/merlin_frame.h"
#include "io/scans/merlin_lines.h"

namespace assay::io {
namespace {

namespace fs = std::filesystem;

constexpr Index kLongestHdr = 1 << 16;
constexpr std::size_t kOpenMibFiles = 32;

// A name's stem without its final digits, and their value.
std::pair<std::string, Index> split_number(const fs::path& path) {
  const std::string stem = path.stem().string();
  const std::size_t end = stem.find_last_not_of("0123456789") + 1;
  return {stem.substr(0, end), parse_number<Index>(stem.substr(end)).value_or(-1)};
}

// The .mib files whose names are `base` and a number, in numeric order.
std::vector<fs::path> list_numbered(const fs::path& beside, const std::string& base) {
  std::multimap<Index, fs::path> numbered;
  for (const fs::path& file : list_beside(beside, ".mib")) {
    const std::string stem = file.stem().string();
    if (!stem.starts_with(base)) continue;
    if (const auto number = parse_number<unsigned>(stem.substr(base.size())))
      numbered.emplace(*number, file);
  }
  std::vector<fs::path> files;
  for (const auto& [number, file] : numbered) files.push_back(file);
  return files;
}

std::optional<fs::path> find_beside(const fs::path& beside, const std::string& stem,
                                    std::string_view extension) {
  for (const fs::path& file : list_beside(beside, extension)) {
    if (file.stem() == stem) return file;
  }
  return std::nullopt;
}

merlin::Header read_header(const InputFile& file, Index offset, const fs::path& path) {
  const auto header = merlin::parse_header(file.peek(offset, merlin::kLongestHeader));
  if (!header) reject("The file {} has no Merlin frame at byte {}.", path.string(), offset);
  return *header;
}

// The .hdr file, and the .mib files that may belong to it.
struct Acquisition {
  explicit Acquisition(const fs::path& named) {
    const std::string stem = named.stem().string();
    if (InputFile(named).peek(0, 4) != merlin::kMagic) {
      hdr = named;
      const auto single = find_beside(named, stem, ".mib");
      files = single ? std::vector{*single} : list_numbered(named, stem);
      if (files.empty())
        reject("The data file {} is missing.", fs::path(named).replace_extension(".mib").string());
    } else if (hdr = find_beside(named, stem, ".hdr"); !hdr) {
      const std::string base = split_number(named).first;
      hdr = find_beside(named, base, ".hdr");
      const std::vector<fs::path> numbered = list_numbered(named, base);
      files.assign(std::ranges::find(numbered, named), numbered.end());
    }
    if (files.empty()) files = {named};
    if (hdr) text = InputFile(*hdr).peek(0, kLongestHdr);
  }

  [[nodiscard]] Index number(std::string_view key) const { return merlin::hdr_number(text, key); }

  std::optional<fs::path> hdr;
  std::vector<fs::path> files;
  std::string text;
};

merlin::Header first_header(const Acquisition& acquisition) {
  merlin::Header header = read_header(InputFile(acquisition.files[0]), 0, acquisition.files[0]);
  if (!header.counter_depth) header.counter_depth = acquisition.number("Counter Depth");
  return header;
}

class MerlinFrames final : public Frames {
 public:
  MerlinFrames(const fs::path& named, const Acquisition& acquisition, std::optional<Shape> given,
               Index skipped)
      : first_(first_header(acquisition)),
        decoder_(first_),
        stride_(first_.bytes + decoder_.stored_bytes()) {
    info_.format = "merlin";
    info_.element_type = decoder_.type();
    info_.files = {named};
    if (acquisition.hdr && acquisition.hdr != named) info_.files.push_back(*acquisition.hdr);
    info_.axes_are_known = true;
    join_files(acquisition.files);
    require_frames_left(stored_, skipped);
    skipped_ = skipped;
    stored_ -= skipped;
    const auto [rows, columns] = decoder_.shape();
    info_.set_dimensions(std::array{stored_, rows, columns});
    info_.flagged_pixels = merlin::filler_pixels(first_);

    lines_ = find_lines(acquisition, given);
    if (!lines_) return;
    info_.set_dimensions(std::array{lines_->shape().rows, lines_->columns, rows, columns});
    std::ranges::copy(lines_->warnings(stored_), std::back_inserter(info_.warnings));
    for (Index end = lines_->columns; const merlin::Lines::Line& line : lines_->lines) {
      info_.lost_frames.add(end - lines_->columns + line.count, lines_->columns - line.count);
      end += lines_->columns;
    }
  }

 private:
  struct Part {
    fs::path path;
    Index first_frame;
    std::shared_ptr<const InputFile> file;  // null where there are too many to keep open
  };

  // A later file belongs only if its frames' numbers carry on.
  void join_files(const std::vector<fs::path>& paths) {
    for (const fs::path& path : paths) {
      const auto file = std::make_shared<const InputFile>(path);
      const auto header = merlin::parse_header(file->peek(0, merlin::kLongestHeader));
      if (!header || header->stored != first_.stored || header->code != first_.code ||
          header->bytes != first_.bytes || header->number < first_.number + stored_) {
        break;
      }
      if (header->number > first_.number + stored_)
        reject("A data file is missing before {}.", path.string());
      if (file->size() < stride_ && parts_.empty())
        reject("The file {} is cut off in its first frame.", path.string());
      parts_.push_back(
          {fs::absolute(path), stored_, paths.size() <= kOpenMibFiles ? file : nullptr});
      if (path != info_.files[0]) info_.files.push_back(path);
      stored_ += file->size() / stride_;
      if (file->size() % stride_ == 0) continue;
      info_.warnings.push_back(
          fmt::format("The last frame of {} is cut off, and is left out.", path.string()));
      break;
    }
    if (first_.number > 1) {
      info_.warnings.push_back(fmt::format(
          "The frames start at number {}, so an earlier file may be missing.", first_.number));
    }
  }

  [[nodiscard]] std::optional<merlin::Lines> find_lines(const Acquisition& acquisition,
                                                        std::optional<Shape> given) const {
    const Shape recorded{acquisition.number("ScanY"), acquisition.number("ScanX")};
    const Shape named = given.value_or(recorded);
    const bool known = std::min(named.rows, named.columns) > 0 &&
                       std::max(named.rows, named.columns) <= kMaxScanSide;
    if (known && named.size() == stored_) return merlin::even_lines(named, named.columns);

    std::vector<double> starts;
    std::vector<double> exposures;
    for (Index frame = 0; frame < stored_; ++frame) {
      visit(frame, [&](const InputFile& file, Index offset, const fs::path& path) {
        const merlin::Header header = read_header(file, offset, path);
        starts.push_back(header.start_s);
        exposures.push_back(header.exposure_s);
      });
    }
    auto timed = merlin::lines_between_flybacks(exposures);
    if (timed && timed->shape() == named) return timed;
    // A shape that is given with too few rows and columns must not pass for one with spare frames.
    const Index most_spare = named == recorded ? stored_ : named.columns;
    if (auto spaced = known ? merlin::lines_with_spares(named, stored_, most_spare) : std::nullopt)
      return spaced;
    if (timed && known && timed->shape().rows == named.rows && timed->columns > named.columns)
      return timed->cut_to(named.columns);
    if (given) return std::nullopt;
    if (timed) return timed;
    if (known && stored_ < named.size() && stored_ >= named.columns)
      return merlin::even_lines({stored_ / named.columns, named.columns}, named.columns);
    const Index burst = acquisition.number("Frames per Trigger");
    if (burst > 1 && burst < stored_ && stored_ % burst == 0)
      return merlin::even_lines({stored_ / burst, burst}, burst);
    return merlin::lines_between_pauses(starts);
  }

  template <typename Use>
  void visit(Index frame, const Use& use) const {
    frame += skipped_;
    const Part& part = *(std::ranges::upper_bound(parts_, frame, {}, &Part::first_frame) - 1);
    const auto file = part.file ? part.file : std::make_shared<const InputFile>(part.path);
    use(*file, (frame - part.first_frame) * stride_, part.path);
  }

  void read_frames(Index first, Index count, std::byte* out) const override {
    Buffer<std::byte> stored(stride_);
    for (Index i = first; i < first + count; ++i, out += info_.frame_bytes()) {
      Index frame = i;
      if (lines_) {
        const auto line = lines_->lines[i / lines_->columns];
        frame = i % lines_->columns < line.count ? line.first + i % lines_->columns : -1;
      }
      if (frame < 0) {
        std::fill_n(out, info_.frame_bytes(), std::byte{0});
        continue;
      }
      visit(frame, [&](const InputFile& file, Index offset, const fs::path& path) {
        file.read(offset, stride_, stored.data());
        if (std::string_view(reinterpret_cast<const char*>(stored.data()), 4) != merlin::kMagic)
          reject("The file {} is damaged at frame {}.", path.string(), frame);
      });
      decoder_.decode(&stored[first_.bytes], out);
    }
  }

  merlin::Header first_;
  merlin::Decoder decoder_;
  Index stride_;
  Index stored_ = 0;  // after those that are skipped
  Index skipped_ = 0;
  std::vector<Part> parts_;
  std::optional<merlin::Lines> lines_;
};

}  // namespace

std::shared_ptr<Frames> open_merlin(const fs::path& path, std::optional<Shape> scan_shape,
                                    Index skipped) {
  return std::make_shared<MerlinFrames>(path, Acquisition(path), scan_shape, skipped);
}

}  // namespace assay::io
