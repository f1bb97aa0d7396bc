#include "msrm/survey/prepare.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "msrm/cpu/products.h"

namespace assay::msrm {
namespace {

constexpr Index kRowsAtOnce = 128;
constexpr std::size_t kMostNamed = 10;

// Component by feature.
Eigen::Map<const MatrixXd> transposed(const Matrix& matrix) {
  return {matrix.values.data(), matrix.shape.columns, matrix.shape.rows};
}

// Gives missing features their expectation under the components, given the others in their row.
class HoleFiller {
 public:
  explicit HoleFiller(const Preparation& preparation)
      : back_(transposed(preparation.components.value().back)) {
    constexpr double kLeastUnexplained = 1e-3;
    const Components& components = preparation.components.value();
    const VectorXd noise =
        view(components.unexplained) + kLeastUnexplained * view(preparation.scale).cwiseAbs2();
    weighted_ = back_ * noise.cwiseInverse().asDiagonal();
    precision_ =
        solve_positive(view(components.covariance), MatrixXd::Identity(back_.rows(), back_.rows()));
    cpu::add_outer(1, weighted_, back_, precision_);
  }

  // `row` is centred, and zero at the holes.
  void fill(Eigen::Ref<VectorXd> row, const std::vector<Index>& holes) {
    const MatrixXd missing = back_(Eigen::indexing::all, holes);
    if (holes != holes_) {
      MatrixXd precision = precision_;
      cpu::add_outer(-1, MatrixXd(weighted_(Eigen::indexing::all, holes)), missing, precision);
      lower_ = cholesky(precision);
      holes_ = holes;
    }
    const MatrixXd pull = cpu::product(weighted_, row);
    row(holes) =
        cpu::inner_products(missing, solve_lower_transposed(lower_, solve_lower(lower_, pull)));
  }

 private:
  Eigen::Map<const MatrixXd> back_;
  MatrixXd weighted_;
  MatrixXd precision_;
  std::vector<Index> holes_;
  MatrixXd lower_;  // for those holes
};

void mix(const Stream& stream, const Preparation& preparation, Matrix& values, Flags& mask) {
  const std::vector<Index> kept = kept_features(preparation);
  const auto [rows, width] = values.shape;
  const Index least = std::min(width, (std::ssize(kept) + 1) / 2);
  std::optional<HoleFiller> filler;
  MatrixXd centred = MatrixXd::Zero(stream.features, std::min(rows, kRowsAtOnce));
  for (Index first = 0; first < rows; first += kRowsAtOnce) {
    const Index count = std::min(kRowsAtOnce, rows - first);
    for (Index row = first; row < first + count; ++row) {
      auto column = centred.col(row - first);
      const double* given = &stream.values[row * stream.features];
      std::vector<Index> holes;
      for (const Index f : kept) {
        const bool observed = stream.observed(row, f);
        column[f] = observed ? given[f] - preparation.mean[f] : 0;
        if (!observed) holes.push_back(f);
      }
      if (std::ssize(kept) - std::ssize(holes) < least) {
        std::fill_n(&mask[row * width], width, 0);
      } else if (!holes.empty()) {
        (filler ? *filler : filler.emplace(preparation)).fill(column, holes);
      }
    }
    cpu::add_product(1, transposed(preparation.components.value().forward), centred.leftCols(count),
                     Eigen::Map<MatrixXd>(&values(first, 0), width, count));
  }
}

void select(const Stream& stream, const Preparation& preparation, Matrix& values, Flags& mask) {
  const std::vector<Index> kept = kept_features(preparation);
  for (Index row = 0, i = 0; row < values.shape.rows; ++row) {
    for (const Index f : kept) {
      mask[i] = stream.observed(row, f) ? 1 : 0;
      values.values[i++] =
          (stream.values[row * stream.features + f] - preparation.mean[f]) / preparation.scale[f];
    }
  }
}

std::optional<Stream> prepare_stream(const Stream& stream, const Preparation& preparation) {
  require_features(stream, std::ssize(preparation.mean));
  Matrix values({std::ssize(stream.times), prepared_width(preparation)});
  Flags mask(values.values.size(), 1);
  (preparation.components ? mix : select)(stream, preparation, values, mask);
  const Index observed = std::ranges::count(mask, 1);
  if (observed == 0 && preparation.components)
    reject("No row of {} has enough of its features; leave it out.", describe(stream));
  if (observed == 0) return std::nullopt;
  if (observed == std::ssize(mask)) mask = {};
  Stream result =
      make_stream(stream.participant, stream.run, stream.modality,
                  {stream.times.begin(), stream.times.end()}, std::move(values), std::move(mask));
  if (!preparation.components) {
    result.describe_feature = [kept = kept_features(preparation),
                               name = stream.describe_feature](Index f) {
      return name ? name(kept[f]) : fmt::format("feature {}", kept[f]);
    };
  }
  return result;
}

MatrixXd spread_columns(const Preparation& preparation, const MatrixXd& columns) {
  MatrixXd all = MatrixXd::Zero(columns.rows(), std::ssize(preparation.mean));
  all(Eigen::indexing::all, kept_features(preparation)) = columns;
  return all;
}

std::string list_features(const Stream& stream, const std::vector<Index>& features) {
  std::vector<std::string> names;
  for (const Index f : std::span(features).first(std::min(features.size(), kMostNamed)))
    names.push_back(name_feature(stream, f));
  const std::size_t more = features.size() - names.size();
  return fmt::format("{}{}", fmt::join(names, ", "),
                     more > 0 ? fmt::format(" and {} more", more) : "");
}

}  // namespace

const Preparation* find_preparation(Preparations all, const std::string& participant,
                                    const std::string& modality) {
  const auto found = std::ranges::find_if(all, [&](const Preparation& own) {
    return own.participant == participant && own.modality == modality;
  });
  return found == all.end() ? nullptr : &*found;
}

std::vector<Index> kept_features(const Preparation& preparation) {
  Flags aside(preparation.mean.size());
  for (const Index f : preparation.constant) aside[f] = 1;
  for (const Index f : preparation.unobserved) aside[f] = 1;
  std::vector<Index> kept;
  for (Index f = 0; f < std::ssize(aside); ++f) {
    if (aside[f] == 0) kept.push_back(f);
  }
  return kept;
}

Index prepared_width(const Preparation& preparation) {
  return preparation.components ? preparation.components->forward.shape.columns
                                : std::ssize(kept_features(preparation));
}

bool changes_features(const Preparation& preparation) {
  return preparation.components || !preparation.constant.empty() || !preparation.unobserved.empty();
}

bool is_whole(const Preparation& preparation) {
  const Index features = std::ssize(preparation.mean);
  const auto is_feature = [&](Index f) { return f >= 0 && f < features; };
  if (std::ssize(preparation.scale) != features ||
      !std::ranges::all_of(preparation.constant, is_feature) ||
      !std::ranges::all_of(preparation.unobserved, is_feature))
    return false;
  if (!preparation.components) return true;
  const auto& [forward, back, covariance, unexplained, shares, noise] = *preparation.components;
  const Index count = forward.shape.columns;
  return count > 0 && forward.shape.rows == features && back.shape == forward.shape &&
         covariance.shape == Shape{count, count} && std::ssize(unexplained) == features &&
         std::ssize(shares) == features && noise > 0;
}

Data prepare(const Data& data, Preparations all, Context& context) {
  std::vector<std::optional<Stream>> streams(data.size());
  context.for_each(std::ssize(data), [&](Index i) {
    const Preparation* own = find_preparation(all, data[i].participant, data[i].modality);
    streams[i] = own != nullptr ? prepare_stream(data[i], *own) : data[i];
  });
  Data prepared;
  for (std::optional<Stream>& stream : streams) {
    if (stream) prepared.push_back(std::move(*stream));
  }
  if (prepared.empty()) reject("Every feature is constant or never observed, so nothing is left.");
  return prepared;
}

MatrixXd to_prepared(const Preparation& preparation, const MatrixXd& columns) {
  if (!preparation.components) {
    const MatrixXd scaled = columns * view(preparation.scale).cwiseInverse().asDiagonal();
    return scaled(Eigen::indexing::all, kept_features(preparation));
  }
  const auto forward = transposed(preparation.components->forward);
  return cpu::product(forward, MatrixXd(columns.transpose())).transpose();
}

MatrixXd to_original(const Preparation& preparation, const MatrixXd& columns) {
  if (!preparation.components)
    return spread_columns(preparation, columns) * view(preparation.scale).asDiagonal();
  return cpu::inner_products(MatrixXd(columns.transpose()),
                             transposed(preparation.components->back));
}

MatrixXd slopes_to_original(const Preparation& preparation, const MatrixXd& columns) {
  if (!preparation.components)
    return spread_columns(preparation, columns) *
           view(preparation.scale).cwiseInverse().asDiagonal();
  return cpu::inner_products(MatrixXd(columns.transpose()),
                             transposed(preparation.components->forward));
}

VectorXd original_noise(const Preparation& preparation, double noise) {
  if (const auto& components = preparation.components)
    return view(components->unexplained) + noise * view(components->noise_shares);
  const MatrixXd ones = MatrixXd::Ones(1, prepared_width(preparation));
  return noise * to_original(preparation, ones).transpose().cwiseAbs2();
}

std::vector<std::string> describe_set_aside(Preparations all, const Data& data) {
  std::vector<std::string> sentences;
  for (const Preparation& own : all) {
    const auto stream = std::ranges::find_if(data, [&](const Stream& given) {
      return given.participant == own.participant && given.modality == own.modality;
    });
    for (const auto& [features, reason] :
         {std::pair(&own.constant, "constant"), {&own.unobserved, "never observed"}}) {
      if (features->empty() || stream == data.end()) continue;
      sentences.push_back(fmt::format("For {}, what is {} was set aside: {}.",
                                      describe(own.participant, own.modality), reason,
                                      list_features(*stream, *features)));
    }
  }
  return sentences;
}

}  // namespace assay::msrm
