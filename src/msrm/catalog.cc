#include "msrm/catalog.h"

#include <cmath>
#include <limits>
#include <map>
#include <numeric>

#include "msrm/algebra.h"

namespace assay::msrm {
namespace {

// Sums of squares must not overflow.
constexpr double kLargestValue = 1e100;

Index add_name(std::vector<std::string>& names, const std::string& name) {
  const Index index = position(names, name);
  if (index == std::ssize(names)) names.push_back(name);
  return index;
}

Eigen::Map<const Eigen::ArrayXd> row_of(const Stream& stream, Index row) {
  return {&stream.values[row * stream.features], stream.features};
}

void check_shape(const Stream& stream) {
  const Index rows = std::ssize(stream.times);
  if (rows == 0 || stream.features <= 0)
    reject("The stream of {} is empty; leave it out.", describe(stream));
  if (std::ssize(stream.values) != rows * stream.features) {
    reject("The stream of {} has {} times but {} rows of values.", describe(stream), rows,
           std::ssize(stream.values) / stream.features);
  }
  if (!stream.mask.empty() && stream.mask.size() != stream.values.size())
    reject("The mask of {} does not have the shape of its values.", describe(stream));
  check_times(stream.times, describe(stream));
}

void check_row(const Stream& stream, Index row) {
  const auto values = row_of(stream, row);
  if (values.abs().sum() <= kLargestValue) return;
  for (Index feature = 0; feature < stream.features; ++feature) {
    if (!stream.observed(row, feature) || std::abs(values[feature]) <= kLargestValue) continue;
    reject("The stream of {} has the value {:g} at time {:g}, in {}; mask it.", describe(stream),
           values[feature], stream.times[row], name_feature(stream, feature));
  }
}

void survey(Catalog::Entry& entry) {
  const Stream& stream = entry.stream;
  entry.observed = {INFINITY, -INFINITY};
  for (Index row = 0; row < std::ssize(stream.times); ++row) {
    Index count = stream.features;
    if (!stream.mask.empty()) {
      const auto flags = stream.mask.subspan(row * stream.features, stream.features);
      count = std::ranges::count_if(flags, [](std::uint8_t flag) { return flag != 0; });
    }
    entry.counts.push_back(count);
    if (count == 0) continue;
    check_row(stream, row);
    entry.observed = {std::min(entry.observed[0], stream.times[row]), stream.times[row]};
  }
  if (std::isinf(entry.observed[0]))
    reject("The stream of {} is wholly masked, so it is empty; leave it out.", describe(stream));
}

// Sums term(value - center) over each feature's observed values.
template <typename Term>
Eigen::ArrayXd sum_over(const Catalog& catalog, const Catalog::Pair& pair,
                        const Eigen::ArrayXd& center, const Term& term) {
  Eigen::ArrayXd sums = Eigen::ArrayXd::Zero(pair.features);
  for (const Index index : pair.streams) {
    const Catalog::Entry& entry = catalog.entries[index];
    for (Index row = 0; row < std::ssize(entry.counts); ++row) {
      const auto values = row_of(entry.stream, row);
      if (entry.counts[row] == pair.features) {
        sums += (values - center).unaryExpr(term);
      } else if (entry.counts[row] > 0) {
        for (Index f = 0; f < pair.features; ++f)
          sums[f] += entry.stream.observed(row, f) ? term(values[f] - center[f]) : 0;
      }
    }
  }
  return sums;
}

Scaling scaling_of(const Catalog& catalog, const Catalog::Pair& pair) {
  const Eigen::ArrayXd zero = Eigen::ArrayXd::Zero(pair.features);
  const Eigen::ArrayXd counts = sum_over(catalog, pair, zero, [](double) { return 1.0; });
  const Eigen::ArrayXd mean = sum_over(catalog, pair, zero, [](double x) { return x; }) / counts;
  const Eigen::ArrayXd squares = sum_over(catalog, pair, mean, [](double x) { return x * x; });
  Scaling scaling{pair.participant, pair.modality, to_vector(mean),
                  to_vector((squares / counts).sqrt())};
  for (Index f = 0; f < pair.features; ++f) {
    // The mean of a constant is itself rounded, by up to one unit for each value in it.
    const double rounding = std::max(1.0, counts[f] * std::abs(mean[f]));
    scaling.constant.push_back(scaling.scale[f] <=
                               std::numeric_limits<double>::epsilon() * rounding);
    if (scaling.constant[f] || counts[f] == 0) scaling.scale[f] = 1;
  }
  return scaling;
}

}  // namespace

std::string name_feature(const Stream& stream, Index feature) {
  return stream.describe_feature ? stream.describe_feature(feature)
                                 : fmt::format("feature {}", feature);
}

std::string describe(const Stream& stream) {
  return fmt::format("participant '{}', run '{}', modality '{}'", stream.participant, stream.run,
                     stream.modality);
}

std::string describe(const std::string& participant, const std::string& modality) {
  return fmt::format("participant '{}', modality '{}'", participant, modality);
}

std::string describe_feature(const Stream& stream, Index feature) {
  const std::string owner = describe(stream.participant, stream.modality);
  return stream.describe_feature
             ? fmt::format("For {}, {}", owner, stream.describe_feature(feature))
             : fmt::format("Feature {} of {}", feature, owner);
}

std::string describe_feature(const Data& data, const std::string& participant,
                             const std::string& modality, Index feature) {
  const auto is_own = [&](const Stream& stream) {
    return stream.participant == participant && stream.modality == modality;
  };
  return describe_feature(*std::ranges::find_if(data, is_own), feature);
}

void check_times(std::span<const double> times, std::string_view owner) {
  for (std::size_t i = 0; i < times.size(); ++i) {
    if (!(std::abs(times[i]) <= 1e15))
      reject("The times of {} must be finite and within 1e15, but one is {:g}.", owner, times[i]);
    if (i > 0 && times[i] <= times[i - 1]) {
      reject("The times of {} must be strictly increasing, but {} follows {}.", owner, times[i],
             times[i - 1]);
    }
  }
}

const Response& response_of(const Responses& responses, const std::string& modality) {
  const Index index = position(responses, modality, &Responses::value_type::first);
  if (index == std::ssize(responses)) reject("The modality '{}' has no response.", modality);
  return responses[index].second;
}

void require_duration(const std::string& run, Interval domain) {
  if (!(domain[1] > domain[0]))
    reject("The run '{}' needs observations at two times or more.", run);
}

void require_features(const Stream& stream, Index fitted) {
  if (stream.features == fitted) return;
  reject("The stream of {} has {} features, but {} were fitted.", describe(stream), stream.features,
         fitted);
}

Catalog::Catalog(const Data& data, Context& context) {
  if (data.empty()) reject("There are no streams.");
  std::vector<Data> by_participant;
  for (const Stream& stream : data) {
    check_shape(stream);
    const Index participant = add_name(participants, stream.participant);
    by_participant.resize(participants.size());
    by_participant[participant].push_back(stream);
  }
  for (const Data& streams : by_participant) {
    std::map<std::string, Index> own;
    for (const Stream& stream : streams) {
      const auto [place, added] = own.try_emplace(stream.modality, pairs.size());
      if (added) pairs.push_back({stream.participant, stream.modality, stream.features});
      Pair& pair = pairs[place->second];
      for (const Index other : pair.streams) {
        const Stream& earlier = entries[other].stream;
        if (earlier.run == stream.run) reject("There are two streams of {}.", describe(stream));
        if (earlier.features == stream.features) continue;
        reject("The stream of {} has {} features, but run '{}' has {}.", describe(stream),
               stream.features, earlier.run, earlier.features);
      }
      pair.streams.push_back(std::ssize(entries));
      add_name(modalities, stream.modality);
      entries.push_back({stream, place->second, add_name(runs, stream.run), {}, {}});
    }
  }
  context.for_each(std::ssize(entries), [&](Index i) { survey(entries[i]); });
  domains.assign(runs.size(), {INFINITY, -INFINITY});
  for (const Entry& entry : entries) {
    Interval& domain = domains[entry.run];
    domain = {std::min(domain[0], entry.observed[0]), std::max(domain[1], entry.observed[1])};
  }
}

std::vector<Index> Catalog::scored_rows(Index stream, Interval envelope, Interval domain,
                                        double tolerance) const {
  const Entry& entry = entries[stream];
  std::vector<Index> rows;
  for (Index row = 0; row < std::ssize(entry.counts); ++row) {
    if (entry.counts[row] > 0 && inside(entry.stream.times[row], envelope, domain, tolerance))
      rows.push_back(row);
  }
  return rows;
}

std::vector<Scaling> Catalog::statistics(Context& context) const {
  std::vector<Scaling> all(pairs.size());
  context.for_each(std::ssize(pairs), [&](Index i) { all[i] = scaling_of(*this, pairs[i]); });
  return all;
}

std::vector<Scaling> Catalog::scalings(Context& context) const {
  std::vector<Scaling> all = statistics(context);
  for (std::size_t p = 0; p < all.size(); ++p) {
    const Index feature = position(all[p].mean, true, [](double mean) { return std::isnan(mean); });
    if (feature < pairs[p].features)
      reject("{} is never observed.",
             describe_feature(entries[pairs[p].streams[0]].stream, feature));
  }
  return all;
}

}  // namespace assay::msrm
