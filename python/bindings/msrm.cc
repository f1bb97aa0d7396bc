#include "msrm.h"

#include "assay/msrm/columns.h"
#include "assay/msrm/scores.h"

namespace assay::python {
namespace {

using namespace msrm;  // NOLINT(google-build-using-namespace)

Response checked_response(std::string_view json) {
  Response response = parse_response(json);
  validate(response);
  return response;
}

Kernel checked_kernel(std::string_view json) { return checked_response(json).initial_kernel(); }

void bind_responses(nb::module_& module) {
  module.def("describe_response", [](std::string_view json) {
    const Response response = checked_response(json);
    return std::tuple(response.parameter_bounds(), response.support_envelope());
  });
  module.def("preset", [](std::string_view name) { return to_json(Response::preset(name)); });
  module.def("support", [](std::string_view json) { return checked_kernel(json).support(); });
  module.def("peak_delay", [](std::string_view json) { return checked_kernel(json).peak_delay(); });
  module.def("evaluate", [](std::string_view json, const Vector& lags) {
    return to_numpy(checked_kernel(json).evaluate(span_of(lags)));
  });
  module.def("scan_lags", [](const Streams& streams, double max_lag_s) {
    const LagScan scan = released([&] { return scan_lags(to_data(streams), max_lag_s); });
    return std::tuple(scan.delays, scan.prominence, scan.doubt);
  });
}

void bind_data(nb::module_& module) {
  module.def("match_columns", &match_columns);
  module.def(
      "run_domains", [](const Streams& streams) { return run_domains(to_data(streams)); },
      ReleaseGil());
  module.def("fit_standardizer", [](const Streams& streams) {
    std::vector<std::tuple<std::string, std::string, Numpy, Numpy>> all;
    for (const Scaling& own : released([&] { return fit_standardizer(to_data(streams)); }))
      all.emplace_back(own.participant, own.modality, to_numpy(own.mean), to_numpy(own.scale));
    return all;
  });
  module.def("score_prediction", [](const Streams& truth, const Input<double, 2>& predicted) {
    const Scores s =
        released([&] { return score_prediction(to_data(truth).at(0), span_of(predicted)); });
    return std::tuple(s.correlation, s.r2, s.mse, s.observations, s.timestamps,
                      s.undefined_correlations, s.undefined_r2);
  });
  module.def("temporal_isc", [](const Streams& streams) {
    return to_numpy(released([&] { return temporal_isc(to_data(streams)); }));
  });
  module.def("time_segment_matching", [](const Streams& streams, Index window, bool each_feature) {
    SegmentMatches found =
        released([&] { return time_segment_matching(to_data(streams), window, each_feature); });
    return std::tuple(found.starts, found.candidates, to_numpy(std::move(found.credit)),
                      to_numpy(std::move(found.ties)));
  });
}

std::vector<double> copy_of(const Vector& values) {
  return {values.data(), values.data() + values.size()};
}

// Values cross flattened, with the features innermost.
void bind_scaling(nb::module_& module) {
  nb::class_<Scaling>(module, "Scaling")
      .def("__init__",
           [](Scaling* self, std::string participant, std::string modality, const Vector& mean,
              const Vector& scale) {
             new (self) Scaling{std::move(participant), std::move(modality), copy_of(mean),
                                copy_of(scale)};
           })
      .def("standardize",
           [](const Scaling& self, const Vector& values) {
             std::vector<double> scaled = copy_of(values);
             standardize(self, scaled);
             return to_numpy(std::move(scaled));
           })
      .def("unstandardize", [](const Scaling& self, const Vector& means, const Vector& variances) {
        std::vector<double> centers = copy_of(means);
        std::vector<double> spreads = copy_of(variances);
        unstandardize(self, centers, spreads, Dispersion::variance);
        return std::pair(to_numpy(std::move(centers)), to_numpy(std::move(spreads)));
      });
}

void bind_donors(nb::module_& module) {
  module.attr("SOURCES") = nb::tuple(nb::cast(kDonorSources));
  nb::class_<Donors>(module, "Donors")
      .def("__init__",
           [](Donors* self, const Targets& targets, std::string_view source) {
             new (self) Donors(to_donors(targets, source));
           })
      .def("draws_on", &Donors::draws_on)
      .def("admits", &Donors::admits);
}

// A model whose `training` holds whichever runs were conditioned on.
void bind_paths(nb::module_& module) {
  nb::class_<Model>(module, "Paths")
      .def("__init__",
           [](Model* self, const Packed& model) { new (self) Model(to_model<Model>(model)); })
      .def(
          "condition",
          [](Model& model, const Streams& streams, int threads) {
            model.training = condition(model, to_data(streams), on(threads));
          },
          ReleaseGil())
      .def("pack", [](const Model& model) { return to_python(to_archive(model)); })
      .def("groups", &Model::groups)
      .def("reaches",
           [](const Model& model, Index run, const std::string& participant) {
             return supported_domain(model, model.training.at(run), participant).has_value();
           })
      .def("grid", [](const Model& model,
                      Index run) { return to_numpy(model.training.at(run).grid.times()); })
      .def("series", [](const Model& model, Index run, const std::string& participant,
                        const std::optional<std::string>& modality, const Vector& times) {
        Series series = released([&] {
          const RunPaths& paths = model.training.at(run);
          return modality ? predict(model, paths, participant, *modality, span_of(times))
                          : latent(model, paths, participant, span_of(times));
        });
        return std::tuple(to_numpy(std::move(series.values)), to_numpy(std::move(series.valid)),
                          series.domain);
      });
}

}  // namespace

NB_MODULE(_msrm, module) {
  nb::module_::import_("assay._core");
  bind_responses(module);
  bind_data(module);
  bind_scaling(module);
  bind_donors(module);
  bind_paths(module);
  bind_bayesian(module);
  module.def("fit", [](std::string_view settings, const Streams& streams,
                       const std::vector<Index>& only, const Where& where) {
    return to_python(released([&] {
      return to_archive(fit(parse_settings(settings), to_data(streams), on(where), only));
    }));
  });
  module.def("upgrade", &upgrade);
  module.def("best_of", [](const std::vector<Packed>& fits) {
    std::vector<Model> models;
    models.reserve(fits.size());
    for (const Packed& packed : fits) models.push_back(to_model<Model>(packed));
    return to_python(to_archive(best_of(std::move(models))));
  });
  module.def("calibrate", [](const Packed& model, const Streams& streams, std::string_view options,
                             const Where& where) {
    return to_python(released([&] {
      return to_archive(calibrate(to_model<Model>(model), to_data(streams),
                                  parse_calibration(options), on(where)));
    }));
  });
}

}  // namespace assay::python
