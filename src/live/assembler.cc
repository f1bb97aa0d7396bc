#include "live/assembler.h"

#include "core/reject.h"
#include "io/hdf5/filters.h"
#include "io/scans/arina_layout.h"

namespace assay::live {
namespace {

using namespace std::chrono_literals;

constexpr auto kWaitForLateFrames = 250ms;
constexpr auto kLongestSilence = 20s;
constexpr std::size_t kRememberedSeries = 8;
constexpr std::size_t kRememberedScans = 8;  // of one series

FramesInfo describe_scan(const Announcement& announced, const Layout& layout,
                         const StreamFrame& first, Address::Kind kind) {
  FramesInfo info;
  info.format = kind == Address::Kind::dectris ? "dectris stream" : "merlin stream";
  info.element_type = first.type;
  info.frame_count = layout.frames;
  info.scan_shape = layout.scan;
  info.detector_shape = first.shape;
  info.axes_are_known = true;
  info.flagged_pixels = announced.flagged_pixels;
  io::arina::take_energy(announced.energy_eV, info);
  if (kind == Address::Kind::dectris) io::arina::limit_counts(announced.saturation, info);
  return info;
}

}  // namespace

Assembler::Assembler(const LiveJob& job, Address::Kind kind, Index first_number, Board& board)
    : job_(job), kind_(kind), first_number_(first_number), board_(board) {}

Assembler::Series* Assembler::find_series(std::string_view name) {
  const auto found = std::ranges::find(
      series_, name, [](const Series& each) -> std::string_view { return each.announced.series; });
  return found == series_.end() ? nullptr : &*found;
}

void Assembler::announce(Announcement announcement) {
  if (Series* known = find_series(announcement.series); known != nullptr && !known->layout)
    return void(known->announced = std::move(announcement));
  for (Series& earlier : series_) {
    for (auto& [index, scan] : earlier.scans) wind_up(scan);
  }
  if (series_.size() == kRememberedSeries) {
    for (auto& [index, scan] : series_.back().scans) close(scan);
    series_.pop_back();
  }
  series_.push_front({std::move(announcement)});
}

void Assembler::open(const Series& series, const StreamFrame& first, Scan& scan) {
  scan.recording = std::make_shared<Recording>(
      fmt::format("scan_{:04}", first_number_ + opened_++),
      describe_scan(series.announced, series.layout.value(), first, kind_));
  scan.closes_at.reset();
  scan.recording->wants_keeping = job_.keep_frames.value_or(kind_ == Address::Kind::dectris);
  board_.unfinished.with([&](auto& recordings) { recordings.push_back(scan.recording); });
  board_.newest.exchange(scan.recording);
}

void Assembler::take(const StreamFrame& frame) {
  unpack(frame, values_);  // so that only sound frames are kept
  if (find_series(frame.series) == nullptr) announce({std::string(frame.series)});
  Series& series = *find_series(frame.series);
  Shape& detector = series.announced.detector;
  if (detector.rows == 0 || detector.columns == 0) detector = frame.shape;
  if (frame.shape != detector)
    reject("Frame {} is {} x {}, but its series has {} x {}.", frame.number, frame.shape.rows,
           frame.shape.columns, detector.rows, detector.columns);
  if (!series.layout) {
    series.layout.emplace(series.announced, job_.recipe.job.settings.scan_shape,
                          kind_ == Address::Kind::merlin);
    for (const std::string& remark : {series.announced.remark, series.layout->remark}) {
      if (!remark.empty()) board_.note(remark);
    }
  }
  const auto place = series.layout->place(frame.number);
  if (!place) return;

  const auto known = series.scans.find(place->scan);
  if (known == series.scans.end() || !known->second.recording) {
    if (known != series.scans.end() && known->second.received.contains(place->frame))
      return void(++strays_);
    for (auto& [index, other] : series.scans) {
      if (index < place->scan) wind_up(other);
    }
    if (job_.scans && opened_ >= *job_.scans) return;
    if (known == series.scans.end() && series.scans.size() == kRememberedScans) {
      close(series.scans.begin()->second);
      series.scans.erase(series.scans.begin());
    }
    // Frames that come after their scan was closed begin another, so that they are kept too.
    open(series, frame, series.scans[place->scan]);
  }
  Scan& scan = series.scans[place->scan];
  if (frame.type != scan.recording->announced().element_type)
    reject("Frame {} has another type than its scan.", frame.number);
  if (frame.packing == Packing::bitshuffle_lz4 && frame.bytes.size() <= 2 * values_.size()) {
    scan.recording->add(place->frame, frame.bytes);
  } else {
    scan.recording->add(place->frame, io::encode_bitshuffle_lz4(values_, size_of(frame.type)));
  }
}

void Assembler::end(std::string_view series) {
  if (Series* known = find_series(series)) {
    for (auto& [index, scan] : known->scans) wind_up(scan);
  }
}

void Assembler::wind_up(Scan& scan) {
  if (!scan.closes_at) scan.closes_at = Clock::now() + kWaitForLateFrames;
}

void Assembler::close(Scan& scan) {
  if (!scan.recording) return;
  scan.received.add_from(scan.recording->received(), 0, kMaxScanFrames, 0);
  std::exchange(scan.recording, {})->close();
  ++closed_;
}

void Assembler::note_malformed(std::string_view cause) {
  const std::shared_ptr<Recording> newest = board_.newest.get();
  if (newest && !newest->standing().closed) {
    newest->count_malformed();
  } else {
    ++strays_;
  }
  if (Clock::now() - last_complaint_ < 1s) return;
  last_complaint_ = Clock::now();
  board_.note(fmt::format("A message was refused. {}", cause));
}

void Assembler::note_connected(bool connected) {
  if (board_.connected.exchange(connected) == connected || has_all_scans()) return;
  board_.announce(connected ? fmt::format("Connected to {}.", job_.source)
                            : "The connection has ended, and is being tried again.");
}

void Assembler::close_what_is_due(bool is_quiet) {
  const Clock::time_point now = Clock::now();
  for (Series& series : series_) {
    for (auto& [index, scan] : series.scans) {
      if (!scan.recording) continue;
      const Recording::Standing standing = scan.recording->standing();
      if (standing.received == scan.recording->announced().frame_count) wind_up(scan);
      const bool is_over =
          scan.closes_at &&
          now > std::max(*scan.closes_at, standing.last_arrival + kWaitForLateFrames);
      if (is_over || (is_quiet && now > standing.last_arrival + kLongestSilence)) close(scan);
    }
  }
}

void Assembler::close_all() {
  for (Series& series : series_) {
    for (auto& [index, scan] : series.scans) close(scan);
  }
  if (strays_ > 0)
    board_.note(fmt::format("Between the scans, {} messages were repeated or malformed.", strays_));
}

bool Assembler::has_all_scans() const { return job_.scans && closed_ >= *job_.scans; }

}  // namespace assay::live
