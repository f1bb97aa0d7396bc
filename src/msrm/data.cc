#include "assay/msrm/data.h"

#include "msrm/algebra.h"
#include "msrm/catalog.h"

namespace assay::msrm {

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
  std::vector<Scaling> scalings = Catalog(data, context).scalings(context);
  for (const Scaling& scaling : scalings) {
    for (std::size_t f = 0; f < scaling.scale.size(); ++f) {
      if (!scaling.constant[f] && scaling.scale[f] > 1e-12) continue;
      reject("Feature {} of {} is constant, so it cannot be standardised.", f,
             describe(scaling.participant, scaling.modality));
    }
  }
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
    for (Index i = 0; i < values.shape.size(); ++i) {
      const Index f = i % stream.features;
      values.values[i] = (stream.values[i] - scaling->mean[f]) / scaling->scale[f];
    }
    scaled.push_back(make_stream(stream.participant, stream.run, stream.modality,
                                 {stream.times.begin(), stream.times.end()}, std::move(values),
                                 {stream.mask.begin(), stream.mask.end()}));
  }
  return scaled;
}

void unstandardize(const Scaling& scaling, Matrix& mean, Matrix& sd) {
  if (mean.shape != sd.shape || mean.shape.columns != std::ssize(scaling.mean))
    reject("The prediction does not have the features of {}.",
           describe(scaling.participant, scaling.modality));
  for (Index i = 0; i < mean.shape.size(); ++i) {
    const Index f = i % mean.shape.columns;
    mean.values[i] = mean.values[i] * scaling.scale[f] + scaling.mean[f];
    sd.values[i] *= scaling.scale[f];
  }
}

}  // namespace assay::msrm
