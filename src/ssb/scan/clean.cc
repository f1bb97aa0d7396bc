#include "ssb/scan/clean.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "assay/ssb/ssb.h"
#include "core/reject.h"
#include "ssb/scan/neighbours.h"
#include "ssb/scan/read.h"
#include "ssb/scan/store_kernels.h"

namespace assay::ssb {
namespace {

constexpr double kInterpolationReach_px = 1.5;
constexpr double kSurveyError_px = 1;
constexpr double kRadiusMismatch = 0.03;

const Circle kWholeDetector{{0, 0}, INFINITY};
const Circle kNoPixels{{-1, -1}, 0};

// One read of the frames, and what it showed.
struct Pass {
  RawScan raw;
  Image<double> mean;  // of the sound frames; NaN at bad pixels
  FrameMoments moments;
  std::vector<Index> bad_frames;
  Descan descan;
  std::optional<Circle> disk;
  std::optional<Circle> aperture;  // the disk, overruled by what was given

  // The least that storing the aperture's pixels is likely to take.
  [[nodiscard]] Index bytes_per_value() const {
    const auto is_count = [](double sum) { return sum == std::round(sum); };
    if (!std::ranges::all_of(raw.sum.values, is_count)) return sizeof(float);
    return std::ranges::any_of(mean.values, [](double value) { return value > 0xFF; }) ? 2 : 1;
  }

  // The pixels that hold the aperture wherever descan takes it.
  [[nodiscard]] Circle needed() const {
    return {aperture->center,
            aperture->radius + descan.largest_shift(raw.store.scan) + kInterpolationReach_px};
  }
};

Pass make_pass(Context& context, const Frames& frames, const CleanOptions& options,
               const Sampling& sampling, const Circle& region, Index bytes_per_value) {
  Pass pass;
  pass.raw = read_scan(context, frames, sampling, region, bytes_per_value);
  pass.mean = pass.raw.sum;
  for (const Index pixel : frames.info().flagged_pixels) pass.mean.values.at(pixel) = NAN;
  if (options.repair) mark_bad_pixels(pass.mean);
  borrow_neighbours(pass.mean, pass.raw.slots);
  pass.moments = measure_frames(context, pass.raw.store, pass.raw.slots);
  if (options.repair) {
    pass.bad_frames = find_bad_frames(pass.moments);
    pass.descan = fit_descan(pass.moments, pass.bad_frames);
  }

  std::vector<Index> lit = pass.bad_frames;
  std::erase_if(lit, [&](Index frame) { return pass.raw.frame_totals[frame] == 0; });
  const Image<double> unwanted = sum_frames(context, frames, sampling, lit);
  const auto sound = static_cast<double>(sampling.shape.size() - std::ssize(pass.bad_frames));
  std::ranges::transform(pass.mean.values, unwanted.values, pass.mean.values.begin(),
                         [&](double sum, double part) { return (sum - part) / sound; });

  pass.disk = find_disk(pass.mean, pass.descan.largest_shift(sampling.shape));
  if (pass.disk || (options.center && options.radius)) {
    const Circle found = pass.disk.value_or(Circle{});
    pass.aperture = {options.center.value_or(found.center), options.radius.value_or(found.radius)};
  }
  return pass;
}

Image<double> fill_gaps(Image<double> pattern) {
  const Image<double> typical = median_of_neighbours(pattern);
  std::ranges::transform(pattern.values, typical.values, pattern.values.begin(),
                         [](double value, double other) {
                           return !std::isnan(value) ? value : !std::isnan(other) ? other : 0;
                         });
  return pattern;
}

[[noreturn]] void report_no_disk(const Pass& pass) {
  const RawScan& raw = pass.raw;
  if (raw.not_finite == raw.store.scan.size() * raw.sum.shape.size()) {
    reject("Every value in the scan is NaN or infinite.");
  }
  const bool empty = std::ranges::all_of(raw.sum.values, [](double sum) { return sum == 0; });
  throw NoDiskError(empty
                        ? "There is no bright-field disk, because every count in the scan is zero."
                        : "No bright-field disk was found in the mean pattern.",
                    Image<float>(fill_gaps(pass.mean)));
}

// A sample of the frames shows which pixels to keep, so that the scan is normally read once.
Pass read_enough(Context& context, const Frames& frames, const CleanOptions& options,
                 int& extra_reads) {
  const Sampling whole = Sampling::whole(options.scan);
  const Sampling survey = Sampling::survey(options.scan, frames.info().detector_shape);
  Pass pass = make_pass(context, frames, options, survey, kWholeDetector, 1);
  const Index bytes_per_value = pass.bytes_per_value();
  const auto read_all = [&](const Circle& region) {
    pass = {};
    pass = make_pass(context, frames, options, whole, region, bytes_per_value);
  };
  if (survey.shape != options.scan && !pass.aperture) {
    read_all(kNoPixels);
    ++extra_reads;
  }
  if (!pass.aperture) report_no_disk(pass);
  if (survey.shape == options.scan) return pass;
  for (double slack = kSurveyError_px;; slack *= 4, ++extra_reads) {
    Circle region = pass.needed();
    region.radius += slack;
    read_all(region);
    if (!pass.aperture) report_no_disk(pass);
    const Circle needed = pass.needed();
    if ((needed.center - region.center).norm() + needed.radius <= region.radius) return pass;
  }
}

void describe_repairs(const Pass& pass, CleanScan& scan) {
  if (pass.raw.not_finite > 0) {
    scan.warnings.push_back(
        fmt::format("{} values were NaN or infinite, and count as zero.", pass.raw.not_finite));
  }
  if (!scan.bad_frames.empty()) {
    scan.warnings.push_back(fmt::format(
        "{} of {} frames were empty, overexposed or flyback, and were given the mean pattern.",
        scan.bad_frames.size(), scan.store.scan.size()));
  }
  const Circle& aperture = scan.aperture;
  if (!pass.disk) {
    scan.warnings.emplace_back("No disk was found, so the given centre and step are unchecked.");
  } else if (std::abs(aperture.radius / pass.disk->radius - 1) > kRadiusMismatch) {
    scan.warnings.push_back(
        fmt::format("The semiangle and detector step give a disk radius of {:.1f} pixels, but it "
                    "measures {:.1f}.",
                    aperture.radius, pass.disk->radius));
  }
  if (pass.disk && (aperture.center - pass.disk->center).norm() > 1) {
    scan.warnings.push_back(
        fmt::format("The disk's centre measures ({:.1f}, {:.1f}), not as given.",
                    pass.disk->center[0], pass.disk->center[1]));
  }
}

void select_pixels(Context& context, const Image<double>& mean, CleanScan& scan) {
  for (Index row = 0; row < mean.shape.rows; ++row) {
    for (Index column = 0; column < mean.shape.columns; ++column) {
      if (std::isnan(mean(row, column))) ++scan.bad_pixels;
      if (mean(row, column) > 0 && scan.aperture.contains(row, column)) {
        scan.pixels.push_back({row, column, mean(row, column)});
      }
    }
  }
  if (scan.descan.active()) {
    const ScanImages images(scan);
    context.for_each(std::ssize(scan.pixels),
                     [&](Index i) { scan.pixels[i].mean = images.mean(scan.pixels[i]); });
  }
  for (const DiskPixel& pixel : scan.pixels) {
    scan.level += pixel.mean / static_cast<double>(scan.pixels.size());
  }
}

}  // namespace

CleanScan read_and_clean(Context& context, const Frames& frames, const CleanOptions& options) {
  CleanScan scan;
  Pass pass = read_enough(context, frames, options, scan.extra_reads);
  scan.store = std::exchange(pass.raw.store, {.scan = options.scan, .blocks = {}});
  scan.slots = pass.raw.slots;
  scan.bytes = pass.raw.bytes;
  scan.bad_frames = pass.bad_frames;
  scan.descan = pass.descan;
  scan.aperture = *pass.aperture;
  scan.mean_pattern = fill_gaps(pass.mean);
  select_pixels(context, pass.mean, scan);
  if (!(scan.level > 0)) report_no_disk(pass);
  describe_repairs(pass, scan);

  scan.dark_field = Image<double>(options.scan);
  std::ranges::transform(pass.raw.frame_totals, pass.moments.totals, scan.dark_field.values.begin(),
                         std::minus());
  return scan;
}

}  // namespace assay::ssb
