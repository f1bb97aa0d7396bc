#include "ssb/fit/grid_search.h"

#include <algorithm>
#include <cmath>

#include "core/numbers.h"

namespace assay::ssb {
namespace {

constexpr double kPitchTimesReach = 0.8;  // radians at the aperture's edge
constexpr double kAstigmatismPitches = 6.5;
constexpr Index kAstigmatismShift = 7;  // the most that this moves a look-up
constexpr double kRotationStep = 10 * kDegree;
constexpr Index kMaxTwist = 64;
constexpr Index kCellsOfEachHand = 4;
constexpr Index kSamplesAtOnce = 48;  // so that their tables stay in cache

// Defocus cells are scored this many at a time.
constexpr Index kRun = 16;
using Run = Eigen::Array<float, kRun, 1>;

struct Cell {
  Model model;
  float score = -1;
};

// Besides defocus and astigmatism the grid has "twist": the sideways shift that defocus gives each
// look-up when the true rotation lies between two of the 10-degree steps. All are in pitches.
class Grid {
 public:
  Grid(const Samples& samples, const Constraints& constraints)
      : samples_(samples),
        constraints_(constraints),
        pitch_(kPitchTimesReach / reach_of(samples)),
        defocus_free_(!constraints.holds(parameter_named("C10_nm"))),
        known_defocus_(constraints.known().coefficients[0] / pitch_),
        twist_per_defocus_(constraints.options().rotation_deg ? 0 : kRotationStep / 2) {
    // Defocus puts fringes across the disk; the detector samples them up to half a turn a pixel.
    const double sampled = kPi / (2 * kPitchTimesReach * samples.pixels.aperture.width);
    defocus_ = round_up(defocus_free_ ? std::lround(sampled) : 1, kRun / 2);
    twist_ = twist_at(static_cast<double>(defocus_) + std::abs(known_defocus_));
    const Index reach = constraints.holds(parameter_named("C12_nm")) ? 0 : kAstigmatismShift;
    for (Index a = -reach; a <= reach; ++a) {
      for (Index b = -reach; b <= reach; ++b) {
        if (point(a, b).norm() <= kAstigmatismPitches) astigmatisms_.push_back(point(a, b));
      }
    }
    weigh_samples();
    place_look_ups();
  }

  [[nodiscard]] Cell best_cell(const Context& context, const SampleKernels& kernels,
                               const Model& base) const {
    Image<float> scores({(2 * twist_ + 1) * std::ssize(astigmatisms_), 2 * defocus_});
    for (Index first = 0; first < std::ssize(samples_.list); first += kSamplesAtOnce) {
      context.poll();
      const Index count = std::min(kSamplesAtOnce, std::ssize(samples_.list) - first);
      add_scores(kernels.tables(first, count, base, table()), first, scores);
    }
    Cell best{base};
    for (Index row = 0; row < scores.shape.rows; ++row) {
      const Index twist = row / std::ssize(astigmatisms_) - twist_;
      for (Index defocus = -defocus_; defocus < defocus_; ++defocus) {
        const float score = scores(row, defocus + defocus_);
        if (score <= best.score || !allowed(defocus, twist)) continue;
        best = {base, score};
        best.model.coefficients[0] += pitch_ * static_cast<double>(defocus);
        best.model.coefficients.segment<2>(1) +=
            pitch_ * astigmatisms_[row % std::ssize(astigmatisms_)];
        if (twist != 0) best.model.rotation -= static_cast<double>(twist) / total_defocus(defocus);
      }
    }
    return best;
  }

  [[nodiscard]] bool same_basin(const Model& a, const Model& b) const {
    const auto near = [&](const Model& other) {
      return std::abs(std::remainder(a.rotation - other.rotation, 2 * kPi)) < 1.5 * kRotationStep &&
             std::abs(a.coefficients[0] - other.coefficients[0]) < 2.5 * pitch_;
    };
    return a.transposed == b.transposed && (near(b) || near(b.other_branch()));
  }

 private:
  [[nodiscard]] TableGrid table() const {
    return {pitch_, defocus_ + kAstigmatismShift, twist_ + kAstigmatismShift};
  }
  [[nodiscard]] double total_defocus(Index cell) const {
    return known_defocus_ + static_cast<double>(cell);
  }
  [[nodiscard]] Index twist_at(double defocus) const {
    return std::min(kMaxTwist, std::lround(std::abs(defocus) * twist_per_defocus_));
  }
  [[nodiscard]] bool allowed(Index defocus, Index twist) const {
    return (defocus_free_ || defocus == 0) && std::abs(twist) <= twist_at(total_defocus(defocus)) &&
           constraints_.admits(pitch_ * total_defocus(defocus), pitch_ / 2);
  }

  // No sample may outvote the rest: the strongest may be an alias or a fault of the scan.
  void weigh_samples() {
    std::vector<double> powers;
    for (const Sample& sample : samples_.list) powers.push_back(sample.power);
    const double cap = quantile(powers, 0.75);
    for (const double power : powers)
      weights_.push_back(power > cap ? static_cast<float>(cap / power) : 1.0F);
  }

  // Where each astigmatism starts reading each sample's table, with no twist.
  void place_look_ups() {
    const TableGrid grid = table();
    starts_ = Image<Index>({std::ssize(astigmatisms_), std::ssize(samples_.list)});
    for (Index i = 0; i < starts_.shape.columns; ++i) {
      const Vector2& q = samples_.list[i].frequency;
      const Vector2 doubled =
          Vector2(square(q[0]) - square(q[1]), 2 * q[0] * q[1]) / q.squaredNorm();
      for (Index row = 0; row < starts_.shape.rows; ++row) {
        const Vector2& pair = astigmatisms_[row];
        const Index across = std::lround(pair[1] * doubled[0] - pair[0] * doubled[1]);
        starts_(row, i) = (grid.across + across) * grid.shape().columns + kAstigmatismShift +
                          std::lround(pair.dot(doubled));
      }
    }
  }

  void add_scores(std::vector<Image<float>> tables, Index first, Image<float>& scores) const {
    for (Index i = 0; i < std::ssize(tables); ++i) {
      Eigen::Map<Eigen::ArrayXf>(tables[i].values.data(), tables[i].shape.size()) *=
          weights_[first + i];
    }
    std::vector<const float*> starts(tables.size());
    for (Index astigmatism = 0; astigmatism < starts_.shape.rows; ++astigmatism) {
      for (Index i = 0; i < std::ssize(tables); ++i)
        starts[i] = &tables[i].values[starts_(astigmatism, first + i)];
      for (Index run = 0; run < 2 * defocus_; run += kRun) {
        const Index widest = std::max(twist_at(total_defocus(run - defocus_)),
                                      twist_at(total_defocus(run + kRun - 1 - defocus_)));
        for (Index twist = -widest; twist <= widest; ++twist) {
          const Index offset = twist * tables.front().shape.columns + run;
          Run sum = Run::Zero();
          for (const float* start : starts) sum += Eigen::Map<const Run>(start + offset);
          Eigen::Map<Run>(&scores((twist + twist_) * starts_.shape.rows + astigmatism, run)) += sum;
        }
      }
    }
  }

  const Samples& samples_;
  const Constraints& constraints_;
  double pitch_;
  bool defocus_free_;
  double known_defocus_;
  double twist_per_defocus_;
  Index defocus_;  // the cells run from minus this to just below it
  Index twist_;
  std::vector<Vector2> astigmatisms_;
  std::vector<float> weights_;
  Image<Index> starts_;
};

std::vector<Model> orientations(const Constraints& constraints) {
  const SearchOptions& options = constraints.options();
  const double sweep = constraints.allows_other_branch() ? kPi : 2 * kPi;
  const Index steps = options.rotation_deg ? 1 : std::lround(sweep / kRotationStep);
  std::vector<Model> models;
  for (const bool transposed : {false, true}) {
    if (options.transposed.value_or(transposed) != transposed) continue;
    for (Index step = 0; step < steps; ++step) {
      Model& model = models.emplace_back(constraints.known());
      model.rotation += kRotationStep * static_cast<double>(step);
      model.transposed = transposed;
    }
  }
  return models;
}

}  // namespace

std::vector<Model> search_grid(Context& context, const Backend& backend, const Samples& samples,
                               const Constraints& constraints) {
  const Grid grid(samples, constraints);
  const auto kernels = backend.prepare(samples);
  const std::vector<Model> bases = orientations(constraints);
  std::vector<Cell> cells(bases.size());
  context.for_each(std::ssize(bases),
                   [&](Index i) { cells[i] = grid.best_cell(context, *kernels, bases[i]); });

  std::ranges::stable_sort(cells, std::greater(), &Cell::score);
  std::vector<Model> best;
  for (const Cell& cell : cells) {
    const auto same = [&](const Model& other) { return grid.same_basin(cell.model, other); };
    if (std::ranges::count(best, cell.model.transposed, &Model::transposed) < kCellsOfEachHand &&
        std::ranges::none_of(best, same))
      best.push_back(cell.model);
  }
  return best;
}

}  // namespace assay::ssb
