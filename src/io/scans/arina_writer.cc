#include <algorithm>
#include <deque>

#include "assay/io/save.h"
#include "core/context.h"
#include "core/memory.h"
#include "core/numbers.h"
#include "core/reject.h"
#include "io/hdf5/filters.h"
#include "io/hdf5/writer.h"
#include "io/outputs/outputs.h"
#include "io/scans/arina_layout.h"

namespace assay::io {
namespace {

constexpr Index kFramesPerTask = 16;
const std::string kStack = arina::kDataGroup + "/data";

using Chunks = std::vector<std::vector<std::uint8_t>>;

void write_marked(h5::Writer& writer, AtomicFile& file) {
  writer.set("/", "format", mark_of(OutputKind::scan));
  writer.write_to(file);
}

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
  const FramesInfo& info = frames.info();
  h5::Writer writer;
  const h5::Handle stack =
      writer.add_compressed_stack(kStack, info.element_type, count, info.detector_shape);
  context.fold_in_order(
      divide_up(count, kFramesPerTask),
      [&](Index task) {
        const Index offset = task * kFramesPerTask;
        return compress(frames, first + offset, std::min(kFramesPerTask, count - offset));
      },
      [&](Index task, const Chunks& chunks) {
        Index frame = task * kFramesPerTask;
        for (const auto& chunk : chunks) h5::Writer::write_frame(stack, frame++, chunk);
      });
  writer.set(kStack, "image_nr_low", first + 1);
  writer.set(kStack, "image_nr_high", first + count);
  write_marked(writer, file);
}

void describe_detector(const FramesInfo& info, h5::Writer& master) {
  const auto add = [&](const char* name, ElementType type, auto value) {
    master.add_dataset(arina::kDetectorGroup + name, type, {}, &value);
  };
  add("nimages", ElementType::uint64, Index{1});
  add("ntrigger", ElementType::uint64, info.frame_count);
  if (info.voltage_kV) add("photon_energy", ElementType::float64, 1000 * *info.voltage_kV);
  std::vector<std::uint32_t> mask(info.detector_shape.size());
  for (const Index pixel : info.flagged_pixels) mask.at(pixel) = 1;
  master.add_dataset(arina::kDetectorGroup + "pixel_mask", ElementType::uint32,
                     {info.detector_shape.rows, info.detector_shape.columns}, mask.data());
}

void write_sidecar(const FramesInfo& info, Shape scan, AtomicFile& file) {
  h5::Writer sidecar;
  sidecar.add_group(arina::kSidecarGroup);
  sidecar.set(arina::kSidecarGroup, "NumPixelsY", scan.rows);
  sidecar.set(arina::kSidecarGroup, "NumPixelsX", scan.columns);
  if (info.voltage_kV) sidecar.set(arina::kSidecarGroup, "High Tension", 1000 * *info.voltage_kV);
  if (info.scan_step_A) {
    sidecar.set(arina::kSidecarGroup, "Pixel Size", *info.scan_step_A / 10);
    sidecar.set(arina::kSidecarGroup, "IsPixelSizeCalibrated", Index{info.step_doubt.empty()});
  }
  write_marked(sidecar, file);
}

}  // namespace

void save_arina(const std::filesystem::path& master, const Frames& frames,
                const Execution& execution, Index frames_per_file, bool force) {
  const auto name = arina::scan_name(master);
  if (!name) reject("A master file's name ends in _master.h5, unlike {}.", master.string());
  if (frames_per_file < 1) reject("A data file cannot hold {} frames.", frames_per_file);
  const FramesInfo& info = frames.info();
  Context context(execution);
  std::map<std::string, double> seconds;

  const Index file_count = divide_up(info.frame_count, frames_per_file);
  const auto link = [](Index i) { return fmt::format("data_{:06}", i + 1); };
  const auto data_file = [&](Index i) {
    return master.parent_path() / fmt::format("{}_{}.h5", *name, link(i));
  };
  const auto sidecar = master.parent_path() / (*name + master.extension().string());
  const Outputs outputs{OutputKind::scan, info.files, force};
  outputs.check(master);
  for (Index i = 0; i < file_count; ++i) outputs.check(data_file(i));
  if (info.scan_shape) outputs.check(sidecar);

  std::deque<AtomicFile> files;
  h5::Writer writer;
  AtomicFile& master_file = files.emplace_back(master);
  for (Index i = 0; i < file_count; ++i) {
    const Context::Stage stage(context, fmt::format("file {} of {}", i + 1, file_count), seconds);
    const Index first = i * frames_per_file;
    write_data_file(context, frames, first, std::min(frames_per_file, info.frame_count - first),
                    files.emplace_back(data_file(i)));
    writer.add_link(fmt::format("{}/{}", arina::kDataGroup, link(i)),
                    data_file(i).filename().string(), kStack);
  }
  if (info.scan_shape) write_sidecar(info, *info.scan_shape, files.emplace_back(sidecar));
  describe_detector(info, writer);
  write_marked(writer, master_file);
  // The master goes last, so that it never names a file that is not there.
  std::for_each(files.rbegin(), files.rend(), [](AtomicFile& file) { file.commit(); });
}

}  // namespace assay::io
