#include "ptycho/fitter.h"

#include <algorithm>
#include <numeric>

#include "core/memory.h"
#include "core/numbers.h"
#include "core/os/memory.h"

namespace assay::ptycho {
namespace {

constexpr double kDiverged = 1.15;  // of the loss before the pass
constexpr double kBlownUp = 2;
constexpr double kStillFilling = 0.3;  // the gain of a pass

// By how far the loss lies from that of the mean pattern. Far above it, too, the gradient is real.
double confidence_of(const Score& score) {
  constexpr double kClear = 0.15;
  return std::clamp(std::abs(score.flat_loss / score.loss() - 1) / kClear, 0.05, 1.0);
}

Index planes_of(const Specimen& specimen) { return 2 + std::ssize(specimen.layers); }

}  // namespace

double work_of(const Estimate& estimate) {
  return static_cast<double>((estimate.specimen.slices() + 1) * estimate.count_modes() *
                             square(estimate.side));
}

Index bytes_of(const Track& track) {
  return 3 * Index{sizeof(float)} * planes_of(track.estimate.specimen) *
         track.estimate.specimen.phase.shape.size();
}

Fitter::Fitter(const Setup& setup, Context& context, std::function<void()> poll)
    : setup_(setup),
      context_(context),
      poll_(std::move(poll)),
      patterns_(setup.scan, setup.detector),
      backend_(make_backend(setup.scan.settings.execution.device, context)) {}

const Model& Fitter::model(const Estimate& estimate) {
  if (!model_ || !model_->suits(estimate)) model_.emplace(setup_, estimate);
  return *model_;
}

Index Fitter::require_room(const Estimate& estimate, Shape specimen, Index other_bytes) const {
  // The estimate, its momentum, its state before the pass and its gradient; then a result's copies.
  constexpr double kCopies = 8;
  constexpr double kBytesOfFrame = 200;
  constexpr double kReadingBytes = 16 << 20;  // for each thread
  const FramesInfo& info = setup_.scan.frames->info();
  const double pixels = static_cast<double>(specimen.rows) * static_cast<double>(specimen.columns);
  double bytes =
      kCopies * sizeof(float) * static_cast<double>(planes_of(estimate.specimen) + 1) * pixels;
  require_memory("the specimen's slices", bytes, context_.memory_limit());
  const Window window = setup_.detector.layout(estimate.side, estimate.oversampling).window;
  const auto held_out = std::ssize(setup_.raster.area(Raster::Part::whole).held_out);
  bytes +=
      static_cast<double>(other_bytes + info.buffer_bytes + 4 * held_out * window.detector.size() +
                          cpu::working_bytes(window, specimen, estimate.specimen.slices(),
                                             estimate.count_modes(), context_.threads())) +
      kBytesOfFrame * static_cast<double>(info.frame_count) + kReadingBytes * context_.threads();
  require_memory("the slices and their waves", bytes, context_.memory_limit());
  return context_.memory_limit() - static_cast<Index>(bytes);
}

void Fitter::hold_patterns(const Track& track, Index other_bytes) {
  patterns_.hold(context_, area(track).frames,
                 require_room(track.estimate, track.estimate.specimen.phase.shape, other_bytes),
                 poll_);
}

void Fitter::release() {
  patterns_.hold(context_, {}, 0, [] {});
  found_ = {};
  backend_ = make_backend(setup_.scan.settings.execution.device, context_);
  os::return_freed_memory();
}

const Evaluation& Fitter::evaluate(const Estimate& estimate, std::span<const Index> frames,
                                   Wanted wanted) {
  const Model& own = model(estimate);
  const Scene scene = own.scene(estimate);
  const std::vector<Visit> visits = own.visits(estimate, frames);
  const auto read = [&](Index frame, float* out, Index stride) {
    patterns_.read(frame, own.layout(), out, stride);
  };
  backend_->evaluate(scene, visits, read, wanted, found_, poll_);
  if (wanted.gradient) slopes_ = own.slopes(estimate, scene, visits, found_, wanted.by_propagator);
  work_ += work_of(estimate) * static_cast<double>(frames.size());
  return found_;
}

Image<float> Fitter::counts(const Estimate& estimate, Index frame) {
  const Layout& layout = model(estimate).layout();
  Image<float> counts(layout.window.detector);
  patterns_.read(frame, layout, counts.values.data(), counts.shape.columns);
  return counts;
}

Score Fitter::score(const Track& track, bool with_gradient) {
  const std::vector<Index>& frames = area(track).held_out;
  evaluate(track.estimate, frames, {.gradient = with_gradient, .patterns = true});
  const auto as_array = [](const Image<float>& image) {
    return Eigen::ArrayXf::Map(image.values.data(), image.shape.size());
  };
  const auto weight = as_array(model_->likelihood().weight);
  const auto floor = as_array(model_->likelihood().floor);
  const Eigen::ArrayXf flat = as_array(model_->layout().cut(setup_.detector.mean)) + floor;
  std::vector<Eigen::Array3d> each(frames.size());
  context_.for_each(std::ssize(frames), [&](Index i) {
    const Eigen::ArrayXf seen =
        (as_array(counts(track.estimate, frames[i])) + floor).max(Likelihood::kLeastShare * floor);
    const Eigen::ArrayXf modelled = as_array(found_.patterns[i]) + floor;
    each[i] << (weight * (flat - seen + seen * (seen / flat).log())).cast<double>().sum(),
        (weight * (seen - modelled).square() / modelled).cast<double>().sum(),
        (weight * (1 - floor / modelled)).cast<double>().sum();
  });
  const Eigen::Array3d sums = std::accumulate(each.begin(), each.end(), Eigen::Array3d(0, 0, 0));
  return {found_.losses, sums[0] / static_cast<double>(frames.size()), sums[1] / sums[2], false};
}

// Returns false if the loss was not finite.
bool Fitter::step(Track& track) {
  Estimate& estimate = track.estimate;
  const Area& own = area(track);
  const std::vector<Index> frames = own.batch(track.passes, track.batch);
  const bool by_propagator = !track.fills && estimate.specimen.slices() > 1 &&
                             (track.free[kThickness] || track.free[kTilt]);
  evaluate(estimate, frames, {true, by_propagator});
  if (!std::isfinite(
          std::accumulate(found_.losses.begin(), found_.losses.end(), slopes_.numbers[kGain])))
    return false;

  const double thickness = estimate.specimen.slices() > 1 ? estimate.numbers[kThickness] : 0;
  // An empty specimen is kept smooth and columnar as it fills, or heavy columns may break up.
  const auto [roughness, amplitude, layers] = track.penalties;
  const Penalties penalties =
      track.fills
          ? Penalties{std::max(roughness, 0.02), std::min(amplitude, 0.002), std::max(layers, 5.0)}
          : track.penalties;
  step_specimen(context_, found_, penalties, thickness, track.pace, track.momentum,
                estimate.specimen);
  if (!estimate.background.values.empty() && (!track.fills || track.part == Raster::Part::patch))
    step_background(found_, *model_, setup_.detector.mean, track.pace, estimate.background);
  if (track.fills) return true;
  // The affine map turns about the area's middle, since moving all of it would change nothing.
  Numbers slopes = slopes_.numbers;
  const Vector2 pull =
      std::accumulate(slopes_.positions.begin(), slopes_.positions.end(), Vector2(0, 0));
  add_affine_slopes(-own.middle, pull, slopes);
  const Vector2 before = estimate.affine() * own.middle;
  step_numbers(slopes, track.free, own.radius, track.pace, track.momentum, estimate.numbers);
  Vector2::Map(estimate.origin.data()) +=
      model_->to_pixels() * (before - estimate.affine() * own.middle);
  if (!estimate.modes.empty() && track.free[0])
    step_modes(slopes_.modes, track.pace, track.momentum, estimate.modes);
  for (std::size_t i = 0; i < frames.size() && !track.by_position.empty(); ++i)
    Vector2::Map(track.by_position[frames[i]].data()) = slopes_.positions[i];
  return true;
}

// Newton's step, with the curvature that a small shift of the held-out patterns shows.
void Fitter::move_positions(Track& track) {
  constexpr double kTrialShift = 0.02;
  constexpr double kLongestMove = 0.15;
  constexpr double kSingleShare = 0.7;
  Estimate& estimate = track.estimate;
  const Area& own = area(track);
  const std::span<const Index> sample =
      std::span(own.held_out).first(std::min<std::size_t>(own.held_out.size(), 32));
  evaluate(estimate, estimate.shifts.empty() ? sample : own.held_out, {true});
  const std::vector<Vector2> at_rest = slopes_.positions;
  Estimate shifted = estimate;
  double curvature = 0;
  for (const int axis : {0, 1}) {
    Vector2::Map(shifted.origin.data()) =
        Vector2(estimate.origin.data()) + kTrialShift * model_->to_pixels().col(axis);
    evaluate(shifted, sample, {true});
    double rise = 0;
    for (std::size_t i = 0; i < sample.size(); ++i)
      rise += slopes_.positions[i][axis] - at_rest[i][axis];
    curvature = std::max(curvature, rise / kTrialShift / static_cast<double>(sample.size()));
  }
  if (!(curvature > 0)) return;

  const auto move = [&](Pair& shift, const Vector2& slope) {
    Vector2::Map(shift.data()) -= slope / std::max(curvature, slope.norm() / kLongestMove);
  };
  const Shape shape = setup_.raster.shape();
  Eigen::Matrix3Xd lines =
      Eigen::Matrix3Xd::Zero(3, shape.rows);  // the sum of the slopes, and their number
  for (const Index frame : own.fitted)
    lines.col(frame / shape.columns) +=
        Eigen::Vector3d(track.by_position[frame][0], track.by_position[frame][1], 1);
  const Eigen::Vector3d all = lines.rowwise().sum();
  const auto line_slope = [&](Index row) -> Vector2 {
    if (estimate.line_shifts.empty() || lines(2, row) == 0) return all.head<2>() / all[2];
    return lines.col(row).head<2>() / lines(2, row);
  };
  for (Index row = 0; row < std::ssize(estimate.line_shifts); ++row)
    move(estimate.line_shifts[row], line_slope(row) - all.head<2>() / all[2]);
  if (estimate.shifts.empty()) return;
  // A held-out pattern needs its own place too, which takes two numbers from its thousands.
  for (std::size_t i = 0; i < own.held_out.size(); ++i)
    Vector2::Map(track.by_position[own.held_out[i]].data()) = at_rest[i];
  for (const Index frame : own.frames)
    move(estimate.shifts[frame], kSingleShare * (Vector2(track.by_position[frame].data()) -
                                                 line_slope(frame / shape.columns)));
}

void Fitter::finish_pass(Track& track, Score reached) {
  const double ratio = reached.loss() / track.score.loss();
  if (ratio < kDiverged) {
    track.gain = reached.gain_over(track.score);
    track.score = std::move(reached);
    track.pulls = gain_of_raising(found_, track.estimate.specimen);
    track.pace.confidence = confidence_of(track.score);
    track.fills = track.fills && track.gain > kStillFilling;
  } else {
    track.estimate = std::move(track.before);
    track.momentum = {};
    track.pace.rate /= ratio < kBlownUp ? 2 : 4;
    track.gain = NAN;
    track.pulls = {};
  }
  track.before = {};
  track.by_position.clear();
  track.batch = 0;
  ++track.passes;
}

bool Fitter::advance(Track& track) {
  const Index batches = area(track).count_batches();
  const Estimate& estimate = track.estimate;
  if (track.score.is_stale) {
    track.score = score(track, false);
    track.pace.confidence = confidence_of(track.score);
    return false;
  }
  if (track.batch == 0) {
    track.before = estimate;
    const bool moves = !track.fills && track.free[kAffine] &&
                       !(estimate.line_shifts.empty() && estimate.shifts.empty());
    track.by_position.assign(moves ? setup_.raster.shape().size() : 0, {});
  }
  if (track.batch > batches) {
    finish_pass(track, score(track, true));
    return true;
  }
  if (track.batch < batches && !step(track)) {
    finish_pass(track, {{INFINITY}});
    return true;
  }
  if (track.batch == batches && !track.by_position.empty()) move_positions(track);
  ++track.batch;
  return false;
}

}  // namespace assay::ptycho
