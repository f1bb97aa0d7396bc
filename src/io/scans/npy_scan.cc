#include <fmt/format.h>

#include <array>
#include <bit>
#include <utility>

#include "assay/io/save.h"
#include "core/atomic_file.h"
#include "core/byte_order.h"
#include "core/context.h"
#include "core/numbers.h"
#include "core/reject.h"
#include "io/input_file.h"
#include "io/npy.h"
#include "io/outputs/outputs.h"
#include "io/scans/formats.h"

namespace assay::io {
namespace {

namespace fs = std::filesystem;

class NpyFrames final : public Frames {
 public:
  NpyFrames(const fs::path& path, const NpyHeader& header, std::string format, std::string dataset)
      : stored_(StoredType::parse(header.type)), data_offset_(header.data_offset), file_(path) {
    info_.format = std::move(format);
    info_.dataset = std::move(dataset);
    info_.files = {path};
    info_.element_type = stored_.type;
    info_.set_dimensions(header.shape);
    const Index needed = data_offset_ + info_.frame_count * info_.frame_bytes();
    if (file_.size() < needed) {
      reject("The file {} is cut off: it has {} of {} bytes.", path.string(), file_.size(), needed);
    }
    if (header.fortran_order) map_scattered(header, needed);
  }

 private:
  // In Fortran order one frame is spread over the whole file.
  void map_scattered(const NpyHeader& header, Index bytes) {
    const auto mapping = file_.map(bytes);
    scattered_ = view_frames(header.view_in(mapping.get()), mapping);
  }

  void read_frames(Index first, Index count, std::byte* out) const override {
    if (scattered_) return scattered_->read(first, count, out);
    file_.read(data_offset_ + first * info_.frame_bytes(), count * info_.frame_bytes(), out);
    stored_.make_native(out, count * info_.detector_shape.size());
  }

  StoredType stored_;
  Index data_offset_;
  InputFile file_;
  std::shared_ptr<Frames> scattered_;
};

}  // namespace

std::shared_ptr<Frames> open_array(const fs::path& path, const NpyHeader& header,
                                   std::string format, std::string dataset) {
  if (header.type.empty()) reject("{} holds records, not plain numbers.", path.string());
  return std::make_shared<NpyFrames>(path, header, std::move(format), std::move(dataset));
}

std::shared_ptr<Frames> open_npy(const fs::path& path) {
  return open_array(path, read_npy_header(path), "npy");
}

void save_npy(const fs::path& path, const Frames& frames, const Execution& execution, bool force) {
  constexpr Index kFramesPerTask = 16;
  const FramesInfo& info = frames.info();
  Outputs{OutputKind::scan, info.files, force}.check(path);
  AtomicFile file(path);
  std::vector<Index> shape{info.frame_count};
  if (info.scan_shape) shape = {info.scan_shape->rows, info.scan_shape->columns};
  shape.insert(shape.end(), {info.detector_shape.rows, info.detector_shape.columns});
  const std::string header = make_npy_header(info.element_type, shape);
  file.write(std::as_bytes(std::span(header)));

  Context context(execution);
  std::map<std::string, double> seconds;
  const Context::Stage stage(context, "write", seconds);
  context.fold_in_order(
      divide_up(info.frame_count, kFramesPerTask),
      [&](Index task) {
        const Index count = std::min(kFramesPerTask, info.frame_count - task * kFramesPerTask);
        std::vector<std::byte> bytes(count * info.frame_bytes());
        frames.read(task * kFramesPerTask, count, bytes.data());
        return bytes;
      },
      [&](Index, const std::vector<std::byte>& bytes) { file.write(bytes); });
  file.commit();
  write_receipt(path, OutputKind::scan);
}

}  // namespace assay::io
