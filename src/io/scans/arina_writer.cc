#include "io/scans/arina_writer.h"

#include <algorithm>
#include <deque>

#include "assay/io/save.h"
#include "core/context.h"
#include "core/numbers.h"
#include "core/reject.h"
#include "io/hdf5/filters.h"
#include "io/outputs/outputs.h"
#include "io/scans/arina_layout.h"

namespace assay::io {
namespace {

constexpr Index kFramesPerTask = 16;

using Chunks = std::vector<std::vector<std::uint8_t>>;

std::string link_name(Index file) { return fmt::format("data_{:06}", file + 1); }

void mark_as_scan(h5::Writer& writer) { writer.set("/", "format", mark_of(OutputKind::scan)); }

Chunks compress(const Frames& frames, Index first, Index count) {
  const FramesInfo& info = frames.info();
  std::vector<std::uint8_t> raw(count * info.frame_bytes());
  frames.read(first, count, raw.data());
  Chunks chunks;
  for (Index i = 0; i < count; ++i) {
    chunks.push_back(
        encode_bitshuffle_lz4(std::span(raw).subspan(i * info.frame_bytes(), info.frame_bytes()),
                              size_of(info.element_type)));
  }
  return chunks;
}

void write_data_file(Context& context, const Frames& frames, Index first, Index count,
                     AtomicFile& file) {
  const arina::DataFile data(frames.info(), first, count);
  context.fold_in_order(
      divide_up(count, kFramesPerTask),
      [&](Index task) {
        const Index offset = task * kFramesPerTask;
        return compress(frames, first + offset, std::min(kFramesPerTask, count - offset));
      },
      [&](Index task, const Chunks& chunks) {
        Index frame = task * kFramesPerTask;
        for (const auto& chunk : chunks) data.add(frame++, chunk);
      });
  data.write_to(file);
}

void describe_detector(const FramesInfo& info, h5::Writer& master) {
  const auto add = [&](const char* name, ElementType type, auto value) {
    master.add_dataset(arina::kDetectorGroup + name, type, {}, &value);
  };
  add("nimages", ElementType::uint64, Index{1});
  add("ntrigger", ElementType::uint64, info.frame_count);
  if (info.voltage_kV) add("photon_energy", ElementType::float64, 1000 * *info.voltage_kV);
  if (info.largest_count)
    master.add_dataset(arina::kDetector + "saturation_value", ElementType::float64, {},
                       &*info.largest_count);
  std::vector<std::uint32_t> mask(info.detector_shape.size());
  for (const Index pixel : info.flagged_pixels) mask.at(pixel) = 1;
  master.add_dataset(arina::kDetectorGroup + "pixel_mask", ElementType::uint32,
                     {info.detector_shape.rows, info.detector_shape.columns}, mask.data());
}

}  // namespace

namespace arina {

DataFile::DataFile(const FramesInfo& info, Index first, Index count)
    : stack_(writer_.add_compressed_stack(kFrames, info.element_type, count, info.detector_shape)) {
  writer_.set(kFrames, "image_nr_low", first + 1);
  writer_.set(kFrames, "image_nr_high", first + count);
  mark_as_scan(writer_);
}

void DataFile::add(Index frame, std::span<const std::uint8_t> chunk) const {
  h5::Writer::write_frame(stack_, frame, chunk);
}

std::filesystem::path data_path(const std::filesystem::path& master, Index file) {
  return master.parent_path() / fmt::format("{}_{}.h5", scan_name(master).value(), link_name(file));
}

std::filesystem::path sidecar_path(const std::filesystem::path& master) {
  return master.parent_path() / (scan_name(master).value() + master.extension().string());
}

void write_master(const std::filesystem::path& master, const FramesInfo& info, Index data_files,
                  AtomicFile& file) {
  h5::Writer writer;
  for (Index i = 0; i < data_files; ++i)
    writer.add_link(kDataGroup + "/" + link_name(i), data_path(master, i).filename().string(),
                    kFrames);
  describe_detector(info, writer);
  mark_as_scan(writer);
  writer.write_to(file);
}

void write_sidecar(const FramesInfo& info, Shape scan, AtomicFile& file) {
  h5::Writer sidecar;
  sidecar.add_group(kSidecarGroup);
  sidecar.set(kSidecarGroup, "NumPixelsY", scan.rows);
  sidecar.set(kSidecarGroup, "NumPixelsX", scan.columns);
  if (info.voltage_kV) sidecar.set(kSidecarGroup, "High Tension", 1000 * *info.voltage_kV);
  if (info.scan_step_A) {
    sidecar.set(kSidecarGroup, "Pixel Size", *info.scan_step_A / 10);
    sidecar.set(kSidecarGroup, "IsPixelSizeCalibrated", Index{info.step_doubt.empty()});
  }
  mark_as_scan(sidecar);
  sidecar.write_to(file);
}

}  // namespace arina

void save_arina(const std::filesystem::path& master, const Frames& frames,
                const Execution& execution, Index frames_per_file, bool force) {
  if (!arina::scan_name(master))
    reject("A master file's name ends in _master.h5, unlike {}.", master.string());
  if (frames_per_file < 1) reject("A data file cannot hold {} frames.", frames_per_file);
  const FramesInfo& info = frames.info();
  Context context(execution);
  std::map<std::string, double> seconds;

  const Index file_count = divide_up(info.frame_count, frames_per_file);
  const Outputs outputs{OutputKind::scan, info.files, force};
  outputs.check(master);
  for (Index i = 0; i < file_count; ++i) outputs.check(arina::data_path(master, i));
  if (info.scan_shape) outputs.check(arina::sidecar_path(master));

  std::deque<AtomicFile> files;
  AtomicFile& master_file = files.emplace_back(master);
  for (Index i = 0; i < file_count; ++i) {
    const Context::Stage stage(context, fmt::format("file {} of {}", i + 1, file_count), seconds);
    const Index first = i * frames_per_file;
    write_data_file(context, frames, first, std::min(frames_per_file, info.frame_count - first),
                    files.emplace_back(arina::data_path(master, i)));
  }
  if (info.scan_shape)
    arina::write_sidecar(info, *info.scan_shape, files.emplace_back(arina::sidecar_path(master)));
  arina::write_master(master, info, file_count, master_file);
  // The master goes last, so that it never names a file that is not there.
  std::for_each(files.rbegin(), files.rend(), [](AtomicFile& file) { file.commit(); });
}

}  // namespace assay::io
