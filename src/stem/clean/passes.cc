#include "stem/clean/passes.h"

#include <algorithm>
#include <cmath>

#include "assay/stem/scan.h"
#include "core/numbers.h"
#include "core/reject.h"
#include "stem/clean/neighbours.h"
#include "stem/store/store_kernels.h"

namespace assay::stem {
namespace {

// The first look at a scan, and a closer one if that shows no disk.
constexpr Index kSurveyFrames = 1024;
constexpr Index kSurveyValues = Index{1} << 26;
constexpr Index kSecondLookValues = Index{1} << 32;

constexpr double kInterpolationReach_px = 1.5;
constexpr double kSurveyError_px = 1;
constexpr double kLeastPacking =
    4;  // values in a byte, for refusing a scan before a long search for its disk
constexpr double kSpikeRatio = 8;  // over all but the top thousandth of the disk's values

const Circle kWholeDetector{{0, 0}, INFINITY};
const Circle kNoPixels{{-1, -1}, 0};

// As if each pixel had a value in every frame. It is NaN for a pixel that has next to none:
// detectors fill gaps and masked pixels with NaN or 2^n - 1, which may since have been cast to
// another type.
Image<double> complete_sum(const RawScan& raw, const ReadPlan& plan) {
  constexpr double kLeastShare = 0.1;
  const auto frames = static_cast<double>(raw.recorded_frames());
  const auto largest_uint32 = static_cast<double>(static_cast<float>(0xFFFFFFFF));
  Image<double> sum = raw.sum;
  for (Index i = 0; i < sum.shape.size(); ++i) {
    double& value = sum.values[i];
    const double share = 1 - raw.gaps.values[i] / frames;
    const bool marked = value == 0xFFFF * frames || value == largest_uint32 * frames;
    value = marked || share < kLeastShare ? NAN : value / share;
  }
  for (const Index pixel : plan.dropped) sum.values[pixel] = NAN;
  return sum;
}

// Over the good frames, with NaN where `sum` has it.
Image<double> mean_pattern(Context& context, const Frames& frames, const ReadPlan& plan,
                           const Pass& pass, Image<double> sum) {
  const RawScan& raw = pass.raw;
  const bool has_gaps = raw.spikes + raw.invalid > 0;
  std::vector<Index> counted = pass.bad_frames;
  std::erase_if(counted, [&](Index frame) {
    return std::ranges::binary_search(raw.lost, frame) ||
           (!has_gaps && raw.frame_totals[frame] == 0);
  });
  const FrameSums unwanted = sum_frames(context, frames, plan, counted);
  const auto good = static_cast<double>(raw.store.scan.size() - std::ssize(pass.bad_frames));
  for (Index i = 0; i < sum.shape.size(); ++i) {
    if (std::isnan(sum.values[i])) continue;
    const double values = good - (raw.gaps.values[i] - unwanted.gaps.values[i]);
    sum.values[i] = values > 0 ? (raw.sum.values[i] - unwanted.sum.values[i]) / values : NAN;
  }
  return sum;
}

// The level where the stored region ends, which a drifting disk neither gains nor loses.
double background_level(const Image<double>& sum, const Image<Index>& slots) {
  std::vector<double> border;
  for (Index row = 0; row < sum.shape.rows; ++row) {
    for (Index column = 0; column < sum.shape.columns; ++column) {
      if (slots(row, column) < 0 || std::isnan(sum(row, column))) continue;
      const auto outside = [&](Index r, Index c) {
        return !slots.shape.contains(r, c) || slots(r, c) < 0;
      };
      if (outside(row - 1, column) || outside(row + 1, column) || outside(row, column - 1) ||
          outside(row, column + 1)) {
        border.push_back(sum(row, column));
      }
    }
  }
  // Below the median, because the detector's edge may cut through the disk.
  return border.empty() || !find_disk(sum, 0) ? 0 : quantile(border, 0.25);
}

Pass make_pass(Context& context, const Frames& frames, const CleanOptions& options,
               const ReadPlan& plan) {
  const Shape scan = plan.grid.shape;
  Pass pass;
  pass.spike_level = plan.ceiling;
  pass.raw = read_scan(context, frames, plan);
  Image<double> sum = complete_sum(pass.raw, plan);
  if (options.repair) mark_bad_pixels(sum);
  const double background = background_level(sum, pass.raw.slots) /
                            static_cast<double>(std::max<Index>(pass.raw.recorded_frames(), 1));
  borrow_neighbours(sum, pass.raw.slots);
  pass.moments = measure_frames(context, pass.raw.store, pass.raw.slots, background);
  const std::vector<Index> faulty =
      options.repair ? find_bad_frames(pass.moments) : std::vector<Index>();
  std::ranges::set_union(faulty, pass.raw.lost, std::back_inserter(pass.bad_frames));
  if (options.repair) pass.descan = fit_descan(pass.moments, pass.bad_frames);
  pass.mean = mean_pattern(context, frames, plan, pass, std::move(sum));

  pass.disk = find_disk(pass.mean, pass.descan.largest_shift(scan));
  const bool has_frames = pass.raw.recorded_frames() > 0;
  if (pass.disk || (options.center && options.radius && has_frames)) {
    Disk& used = pass.illuminated.emplace(pass.disk.value_or(Disk{}));
    used.center = options.center.value_or(used.center);
    used.radius = options.radius.value_or(used.radius);
  }
  return pass;
}

// The values of a few hundred of the disk's good pixels.
std::vector<double> sample_values(const Pass& survey) {
  const PixelStore& store = survey.raw.store;
  const Index step = std::max(1L, std::lround(survey.illuminated->radius / 12));
  std::vector<Index> slots;
  for (Index row = 0; row < survey.mean.shape.rows; row += step) {
    for (Index column = 0; column < survey.mean.shape.columns; column += step) {
      if (survey.illuminated->contains(row, column) && !std::isnan(survey.mean(row, column)))
        slots.push_back(survey.raw.slots(row, column));
    }
  }
  std::vector<double> values;
  PixelStore::Scratch scratch;
  const auto add = [&](Index slot, Index line) {
    store.visit_row(line, [&](const auto& row_of) {
      std::copy_n(row_of(slot, scratch), store.scan.columns, std::back_inserter(values));
    });
  };
  store.in_batches(
      std::ssize(slots), [&](Index i, std::vector<Index>& list) { list.push_back(slots[i]); },
      [&](Index first, Index end) {
        for (Index i = first * store.scan.rows; i < end * store.scan.rows; ++i)
          add(slots[i / store.scan.rows], i % store.scan.rows);
      });
  return values;
}

// A pixel's mean carries no signal. Rounded, it fits wherever counts do.
std::vector<float> stand_ins_from(const Image<double>& mean, bool counted) {
  std::vector<float> values;
  for (const double value : mean.values)
    values.push_back(std::isnan(value) ? 0
                                       : static_cast<float>(counted ? std::round(value) : value));
  return values;
}

// Keeping faults out as the frames are read also keeps the store's type narrow.
void learn_from(const Pass& survey, std::vector<double> values, const FramesInfo& info, bool repair,
                ReadPlan& plan) {
  std::erase_if(values, [](double value) { return !(value > 0); });
  if (values.empty()) return;
  plan.dropped.clear();
  for (Index pixel = 0; pixel < survey.mean.shape.size(); ++pixel) {
    if (std::isnan(survey.mean.values[pixel])) plan.dropped.push_back(pixel);
  }
  const double bright = quantile(values, 0.999);
  const bool counted =
      std::ranges::all_of(values, [](double value) { return value == std::round(value); });
  plan.bytes_per_value = !counted || bright > 0xFFFF ? 4 : bright > 0xFF ? 2 : 1;
  plan.stand_ins = stand_ins_from(survey.mean, counted);
  // Where the counts themselves come near the type's largest value, it marks nothing.
  if (!info.largest_count && 2 * bright > plan.largest_valid) plan.largest_valid = INFINITY;
  if (repair)
    plan.ceiling =
        static_cast<float>(std::clamp(kSpikeRatio * bright, counted ? 255.0 : 0.0, 1e38));
}

Circle needed_region(const Pass& pass) {
  return {pass.illuminated->center, pass.illuminated->long_radius() +
                                        pass.descan.largest_shift(pass.raw.store.scan) +
                                        kInterpolationReach_px};
}

}  // namespace

bool looks_swapped(const Pass& pass) {
  constexpr Index kLargestUsualDetector = Index{2048} * 2048;
  if (pass.raw.store.scan.size() > kLargestUsualDetector) return false;
  Image<double> totals(pass.raw.store.scan);
  totals.values = pass.raw.frame_totals;
  // A true pattern has a dark part, while a specimen's image is nearly flat.
  const auto depth = [](const Image<double>& image) {
    const double bright = quantile(image.values, 0.999);
    return bright > 0 ? 1 - quantile(image.values, 0.05) / bright : 0;
  };
  if (pass.disk && depth(fill_gaps(pass.mean)) > depth(totals) / 2) return false;
  mark_bad_pixels(totals);
  return find_disk(totals, 0).has_value();
}

void report_no_disk(const Pass& pass) {
  const auto frames = static_cast<double>(pass.raw.recorded_frames());
  if (std::ranges::min(pass.raw.gaps.values) == frames)
    reject("Every value in the scan is missing, NaN or marked as invalid.");
  const bool empty = std::ranges::all_of(pass.raw.sum.values, [](double sum) { return sum == 0; });
  const char* cause =
      empty ? "There is no bright-field disk, because every count in the scan is zero."
            : "No bright-field disk was found in the mean pattern. If it has one, give --center "
              "and --detector-step (center_px and detector_step_mrad in Python).";
  const NoDiskError error(cause, Image<float>(fill_gaps(pass.mean)));
  if (looks_swapped(pass)) throw SwappedAxesError(error);
  throw NoDiskError(error);
}

Pass read_enough(Context& context, const Frames& frames, const CleanOptions& options,
                 int& extra_reads) {
  const FramesInfo& info = frames.info();
  for (const Index pixel : info.flagged_pixels) {
    require_range("flagged pixel's index", static_cast<double>(pixel), 0,
                  static_cast<double>(info.detector_shape.size() - 1));
  }
  const Shape detector = info.detector_shape;
  const Index survey_frames = std::clamp<Index>(kSurveyValues / detector.size(), 16, kSurveyFrames);
  ReadPlan plan{ReadGrid::at_most(options.scan, survey_frames), kWholeDetector,
                info.flagged_pixels};
  plan.lasting = options.lasting;
  plan.largest_valid = info.largest_valid();
  if (info.element_type <= ElementType::uint16) plan.bytes_per_value = size_of(info.element_type);
  Pass pass = make_pass(context, frames, options, plan);
  const auto read = [&](const ReadGrid& grid, const Circle& region) {
    pass = {};
    plan.grid = grid;
    plan.region = region;
    pass = make_pass(context, frames, options, plan);
    if (!pass.illuminated) report_no_disk(pass);
  };
  std::optional<Clipping> clipping;
  if (pass.illuminated) {
    std::vector<double> values = sample_values(pass);
    clipping = find_clipping(values);
    learn_from(pass, std::move(values), info, options.repair, plan);
  } else if (plan.grid.shape == options.scan) {
    report_no_disk(pass);
  } else {
    const double small_disk =
        kPi * square(static_cast<double>(std::min(detector.rows, detector.columns)) / 8);
    require_memory("a scan this large, even with a small disk,",
                   small_disk * static_cast<double>(options.scan.size()) / kLeastPacking,
                   context.memory_limit());
    read(ReadGrid::at_most(options.scan, kSecondLookValues / detector.size()), kNoPixels);
    plan.stand_ins = stand_ins_from(pass.mean, kind_of(info.element_type) != 'f');
    ++extra_reads;
  }
  for (double slack = kSurveyError_px;; slack *= 4, ++extra_reads) {
    Circle region = needed_region(pass);
    region.radius += slack;
    read(ReadGrid::whole(options.scan), region);
    pass.clipping = clipping;
    const Circle needed = needed_region(pass);
    if ((needed.center - region.center).norm() + needed.radius <= region.radius) return pass;
  }
}

}  // namespace assay::stem
