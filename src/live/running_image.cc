#include "live/running_image.h"

#include <fmt/format.h>

#include <cmath>

#include "assay/jobs/joint.h"
#include "core/numbers.h"
#include "jobs/scan_job.h"
#include "ssb/coarseness.h"

namespace assay::live {
namespace {

constexpr Index kFirstRows = 16;  // fewer hardly sample the frequencies down the scan
constexpr Index kFirstFrames = 1024;
constexpr Index kEnoughFrames = 12000;  // for a fit that need not be made again
constexpr Index kRowsBetweenFits = 3;   // as a factor
constexpr Index kOverlapRows = 24;
constexpr Index kWidestPreview = 2048;
constexpr Index kGlanceSide = 32;  // of the binned detector
constexpr double kExplainedAtAGlance = 0.9;
constexpr std::chrono::milliseconds kBetweenStrips(100);

bool is_sure(const ssb::Fit& fit) {
  return fit.trusted_order > 0 && (fit.rotation_resolved || fit.options.rotation_deg);
}

ssb::Settings for_rows(ssb::Settings settings, const FramesInfo& info, Index top, Index bottom) {
  settings.scan_shape = info.scan_shape;
  settings.region = {top, bottom, 0, info.scan_shape.value().columns};
  settings.taper_px = 0;
  return settings;
}

}  // namespace

RunningImage::RunningImage(jobs::SsbJob job, Board& board, std::function<bool()> wants_to_stop)
    : job_(std::move(job)), board_(board) {
  job_.settings.execution.progress = [this, wants_to_stop = std::move(wants_to_stop)](
                                         std::string_view, double) {
    if (wants_to_stop() || (is_settling_ && board_.newest.get() != recording_.lock()))
      throw Outdated{};
  };
}

void RunningImage::begin(const std::shared_ptr<Recording>& recording) {
  if (shown_ && is_sure(shown_->fit)) carried_ = std::make_shared<ssb::Result>(std::move(*shown_));
  if (const auto finished = board_.last_result.get(); finished != last_result_.lock()) {
    last_result_ = finished;
    if (!carried_ || is_sure(finished->fit)) carried_ = finished;
  }
  recording_ = recording;
  name_ = recording->name();
  scan_ = recording->announced().scan_shape.value_or(Shape{});
  shown_.reset();
  is_settling_ = false;
  tried_rows_ = imaged_rows_ = 0;
}

Index RunningImage::first_rows() const {
  return std::max<Index>(
      std::min(scan_.rows / 2, std::max(kFirstRows, kFirstFrames / scan_.columns)), 2);
}

Index RunningImage::longest_strip() const {
  return std::max(2 * kOverlapRows, kEnoughFrames / scan_.columns);
}

bool RunningImage::wants_fit(Index rows) const {
  if (tried_rows_ == 0) return rows >= first_rows();
  const bool has_enough =
      tried_rows_ * scan_.columns >= (shown_ && is_sure(shown_->fit) ? 1 : 8) * kEnoughFrames;
  return rows >= (shown_ ? kRowsBetweenFits : 2) * tried_rows_ && (!shown_ || !has_enough);
}

bool RunningImage::work() try {
  const std::shared_ptr<Recording> newest = board_.newest.get();
  if (!newest) return false;
  if (newest != recording_.lock()) begin(newest);
  const Recording::Standing standing = newest->standing();
  if (scan_.size() == 0) return false;
  const Index rows = standing.reached / scan_.columns;
  if (board_.preview.with(
          [&](const Preview& shown) { return shown.name == name_ && shown.is_final; }))
    return false;
  // The result itself is about to be made.
  const bool is_next = board_.unfinished.with([&](const auto& all) { return all.size() <= 1; });
  if (is_next && rows == scan_.rows) return false;
  if (wants_fit(rows)) {
    fit(newest->frames(), rows);
  } else if (shown_ && rows > imaged_rows_ &&
             (rows > imaged_rows_ + longest_strip() || Clock::now() >= next_strip_)) {
    next_strip_ = Clock::now() + kBetweenStrips;
    extend(newest->frames(), std::min(rows, imaged_rows_ + longest_strip()));
  } else {
    return false;
  }
  return true;
} catch (const Outdated&) {
  return true;
} catch (const InputError& refusal) {
  board_.note(fmt::format("There is no running image yet. {}", refusal.what()));
  return false;
}

ssb::Result RunningImage::fit_rows(const std::shared_ptr<const Frames>& frames, Index rows,
                                   jobs::SsbJob job, bool settles) const {
  const ssb::SSB engine(frames, for_rows(std::move(job.settings), frames->info(), 0, rows));
  ssb::Fit found = engine.find_aberrations(job.search);
  is_settling_ = settles;
  if (settles) found = jobs::settle_rivals(engine, std::move(found));
  is_settling_ = false;
  found.defocus_slope = {};  // it holds about the middle of these rows alone
  const auto most =
      static_cast<int>(std::max<Index>(kWidestPreview / std::max(scan_.rows, scan_.columns), 1));
  ssb::Result result = engine.reconstruct(found, job.upsampling_factor, job.image);
  return result.upsampling_factor <= most ? result : engine.reconstruct(found, most, job.image);
}

// With the earlier optics, but for the defocus and the astigmatism. Nothing if those no longer fit.
std::optional<ssb::Result> RunningImage::follow(const std::shared_ptr<const Frames>& frames,
                                                Index rows) const {
  constexpr double kLeastOfEarlier = 0.8;
  if (!carried_ || job_.optics) return std::nullopt;
  jobs::SsbJob job = job_;
  job.search.search = ssb::Search::standard;
  job.search = ssb::reuse_optics(carried_->fit, ssb::Refit::defocus, job.search);
  job.search.other_branch = false;
  for (const char* name : {"C12_nm", "phi12_deg"}) {
    if (!job_.search.aberrations.contains(name)) job.search.aberrations.erase(name);
  }
  job.settings = ssb::reuse_calibration(*carried_, frames->info(), job.settings);
  ssb::Result result = fit_rows(frames, rows, job, false);
  if (result.fit.trusted_order == 0 ||
      result.fit.explained.value_or(1) < kLeastOfEarlier * carried_->fit.explained.value_or(0))
    return std::nullopt;
  return result;
}

// On a binned detector, which is several times quicker. Nothing unless that is clearly enough.
std::optional<ssb::Result> RunningImage::glance(const std::shared_ptr<const Frames>& frames,
                                                Index rows) const try {
  jobs::SsbJob job = jobs::complete(job_, frames->info());
  const auto [down, across] = frames->info().detector_shape;
  const Index bin = std::min(down, across) / kGlanceSide;
  if (bin <= job.settings.bin || job.settings.center_px || job.settings.detector_step_mrad ||
      job.search.detector_blur_px)
    return std::nullopt;
  job.settings.bin = bin;
  job.search.tilt = false;
  ssb::Result result = fit_rows(frames, rows, job, false);
  // Wide pixels can mimic a smaller defocus on a wrong scale.
  if (!is_sure(result.fit) || result.fit.explained.value_or(0) < kExplainedAtAGlance ||
      result.fit.scale_excess != 0 ||
      !ssb::coarseness_warnings(result.fit, result.calibration).empty())
    return std::nullopt;
  result.fit.detector_blur_px = 0;  // it is in binned pixels
  return result;
} catch (const InputError&) {
  return std::nullopt;
}

void RunningImage::fit(const std::shared_ptr<const Frames>& frames, Index rows) {
  const bool is_first = !shown_;
  // However many have come, a first picture is wanted soon. Only a weak signal needs more.
  if (is_first && std::exchange(tried_rows_, rows) == 0)
    tried_rows_ = rows = std::min(rows, first_rows());
  if (!is_first) tried_rows_ = rows = std::min(rows, kRowsBetweenFits * tried_rows_);
  std::optional<ssb::Result> found = follow(frames, rows);
  if (!found && is_first) found = glance(frames, rows);
  if (!found) found = fit_rows(frames, rows, jobs::complete(job_, frames->info()), !is_first);
  if (found->fit.trusted_order == 0 && found->fit.options.search != ssb::Search::none) {
    if (is_first) board_.note(fmt::format("The first rows of {} show no signal.", name_));
    return;
  }
  const Index factor = found->upsampling_factor;
  // Rows that were imaged with the earlier optics stay until they are imaged again.
  const Shape whole{factor * scan_.rows, factor * scan_.columns};
  const bool goes_on = shown_ && shown_->phase.shape == whole;
  const Image<float> strip =
      std::exchange(found->phase, goes_on ? std::move(shown_->phase) : Image<float>(whole, NAN));
  found->calibration.scan_shape = scan_;
  found->settings.execution.progress = {};
  shown_ = std::move(found);
  imaged_rows_ = 0;
  paste(strip, 0, rows);
}

void RunningImage::extend(const std::shared_ptr<const Frames>& frames, Index rows) {
  ssb::Result& shown = shown_.value();
  const Index top = std::max<Index>(imaged_rows_ - kOverlapRows, 0);
  ssb::Settings settings =
      for_rows(jobs::complete(job_, frames->info()).settings, frames->info(), top, rows);
  settings.semiangle_mrad = shown.calibration.semiangle_mrad;
  settings.scan_step_A.reset();
  settings.scan_matrix_A = shown.calibration.scan_matrix_A;
  try {
    paste(ssb::SSB(frames, settings)
              .reconstruct(shown.fit, shown.upsampling_factor, job_.image)
              .phase,
          top, rows);
  } catch (const InputError&) {
    imaged_rows_ = rows;  // these rows are blank, and the next may not be
    throw;
  }
}

// Each strip is wrong near its edges, so it fades in over the middle of what it shares with the
// last.
void RunningImage::paste(const Image<float>& strip, Index top_row, Index rows) {
  ssb::Result& shown = shown_.value();
  const Index factor = shown.upsampling_factor;
  const auto shared = static_cast<float>(factor * (imaged_rows_ - top_row));
  for (Index row = 0; row < strip.shape.rows; ++row) {
    const float weight =
        shared > 0 ? std::clamp(3 * static_cast<float>(row) / shared - 1, 0.0F, 1.0F) : 1;
    for (Index column = 0; column < strip.shape.columns; ++column) {
      float& value = shown.phase(factor * top_row + row, column);
      value = std::isnan(value) ? strip(row, column) : std::lerp(value, strip(row, column), weight);
    }
  }
  imaged_rows_ = rows;
  board_.show({name_, std::make_shared<ssb::Result>(shown), rows});
}

}  // namespace assay::live
