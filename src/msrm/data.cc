#include "assay/msrm/data.h"

#include <cmath>

#include "core/numbers.h"
#include "msrm/catalog.h"

namespace assay::msrm {
namespace {

std::size_t features_in_rows(const Scaling& scaling, std::span<const double> values) {
  const std::size_t features = scaling.mean.size();
  if (features == 0 || scaling.scale.size() != features || values.size() % features != 0)
    reject("The values do not have the features of {}.",
           describe(scaling.participant, scaling.modality));
  return features;
}

}  // namespace

Stream make_stream(std::string participant, std::string run, std::string modality,
                   std::vector<double> times, Matrix values, Flags mask) {
  struct Owned {
    std::vector<double> times;
    Matrix values;
    Flags mask;
  };
  const auto owned =
      std::make_shared<Owned>(Owned{std::move(times), std::move(values), std::move(mask)});
  return {std::move(participant),
          std::move(run),
          std::move(modality),
          owned->values.shape.columns,
          owned->times,
          owned->values.values,
          owned->mask,
          owned};
}

void validate(const Data& data) {
  Context context({});
  const Catalog checked(data, context);
}

void require_overlap(const Data& data) {
  std::map<std::string, std::vector<const Stream*>> runs;
  for (const Stream& stream : data) {
    if (!stream.times.empty()) runs[stream.run].push_back(&stream);
  }
  for (auto& [run, streams] : runs) {
    std::ranges::stable_sort(streams, {}, [](const Stream* own) { return own->times.front(); });
    const Stream* last = streams[0];
    for (const Stream* next : streams) {
      if (next->times.front() > last->times.back()) {
        reject(
            "The streams of run '{}' do not overlap in time: that of {} ends at {} s, and that of "
            "{} starts at {} s. Put them on one clock.",
            run, describe(last->participant, last->modality), last->times.back(),
            describe(next->participant, next->modality), next->times.front());
      }
      if (next->times.back() > last->times.back()) last = next;
    }
  }
}

std::map<std::string, Interval> run_domains(const Data& data) {
  Context context({});
  const Catalog catalog(data, context);
  std::map<std::string, Interval> domains;
  for (std::size_t run = 0; run < catalog.runs.size(); ++run)
    domains[catalog.runs[run]] = catalog.domains[run];
  return domains;
}

std::vector<Scaling> fit_standardizer(const Data& data) {
  Context context({});
  std::vector<Scaling> scalings = Catalog(data, context).statistics(context);
  for (Scaling& scaling : scalings)
    std::ranges::replace_if(
        scaling.mean, [](double mean) { return std::isnan(mean); }, 0);
  return scalings;
}

Data standardize(const Data& data, const std::vector<Scaling>& scalings) {
  validate(data);
  Data scaled;
  for (const Stream& stream : data) {
    const auto scaling = std::ranges::find_if(scalings, [&](const Scaling& known) {
      return known.participant == stream.participant && known.modality == stream.modality;
    });
    if (scaling == scalings.end()) reject("Nothing was fitted for {}.", describe(stream));
    require_features(stream, std::ssize(scaling->mean));
    require_features(stream, std::ssize(scaling->scale));
    Matrix values({std::ssize(stream.times), stream.features});
    std::ranges::copy(stream.values, values.values.begin());
    standardize(*scaling, values.values);
    scaled.push_back(make_stream(stream.participant, stream.run, stream.modality,
                                 {stream.times.begin(), stream.times.end()}, std::move(values),
                                 {stream.mask.begin(), stream.mask.end()}));
    scaled.back().describe_feature = stream.describe_feature;
  }
  return scaled;
}

void standardize(const Scaling& scaling, std::span<double> values) {
  const std::size_t features = features_in_rows(scaling, values);
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = (values[i] - scaling.mean[i % features]) / scaling.scale[i % features];
}

void unstandardize(const Scaling& scaling, std::span<double> means, std::span<double> spreads,
                   Dispersion kind) {
  const std::size_t features = features_in_rows(scaling, means);
  if (spreads.size() != means.size()) reject("A prediction needs a spread for each of its means.");
  for (std::size_t i = 0; i < means.size(); ++i) {
    const double scale = scaling.scale[i % features];
    means[i] = means[i] * scale + scaling.mean[i % features];
    spreads[i] *= kind == Dispersion::sd ? scale : square(scale);
  }
}

}  // namespace assay::msrm
