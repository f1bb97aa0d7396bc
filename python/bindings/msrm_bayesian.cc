#include "msrm.h"

// Starts, chains and verdicts cross as a packed model that holds nothing else.
namespace assay::python {
namespace {

using namespace msrm::bayesian;  // NOLINT(google-build-using-namespace)
using msrm::Matrix;
using Draws = Input<double, 2>;
using Only = std::vector<Index>;

Numpy stack(const std::vector<Matrix>& matrices) {
  std::vector<double> values;
  for (const Matrix& matrix : matrices)
    values.insert(values.end(), matrix.values.begin(), matrix.values.end());
  const Shape shape = matrices.at(0).shape;
  return to_numpy<double>(std::move(values), {std::ssize(matrices), shape.rows, shape.columns});
}

template <typename Work>
auto moments_of(const Work& work) {
  Moments moments = released(work);
  return std::tuple(stack(moments.means), stack(moments.variances),
                    to_numpy(std::move(moments.valid)));
}

template <typename Fill>
auto packed_model(const Fill& fill) {
  return to_python(released([&] {
    Model model{};
    fill(model);
    return to_archive(model);
  }));
}

auto describe(const Problem& problem) {
  const Layout& layout = problem.layout();
  std::vector<std::tuple<std::string, std::string, Index>> pairs;
  for (const Layout::Pair& pair : layout.pairs)
    pairs.emplace_back(pair.participant, pair.modality, pair.features);
  std::vector<std::tuple<std::optional<std::string>, std::string, double, double>> timing;
  for (const auto& [modality, name, prior] : layout.timing)
    timing.emplace_back(modality, name, prior.lower, prior.upper);
  return std::tuple(pairs, timing, layout.row_of(layout.anchor));
}

void bind_fitting(nb::class_<Problem>& problem) {
  problem
      .def("value_gradient",
           [](const Problem& self, const Vector& x, std::string_view form, const Where& where) {
             Value at = released(
                 [&] { return self.value_gradient(span_of(x), parse_form(form), on(where)); });
             return std::tuple(at.objective, at.negative_log_likelihood,
                               to_numpy(std::move(at.gradient)), at.fallbacks);
           })
      .def(
          "search",
          [](const Problem& self, const Only& only, const Where& where) {
            return packed_model([&](Model& model) { model.starts = self.search(on(where), only); });
          })
      .def("calibrate",
           [](const Problem& self, const Problem& group, const Vector& x, const Where& where) {
             return packed_model([&](Model& model) {
               model.starts = self.calibrate(group, span_of(x), on(where));
             });
           })
      .def("sample",
           [](const Problem& self, const Packed& starts, const Only& only, const Where& where) {
             return packed_model([&](Model& model) {
               model.chains = self.sample(to_model<Model>(starts).starts, on(where), only);
             });
           })
      .def("judge",
           [](const Problem& self, const Packed& chains, int threads) {
             return packed_model([&](Model& model) {
               model.verdict = self.judge(to_model<Model>(chains).chains, on(threads));
             });
           })
      .def("timing_covariance",
           [](const Problem& self, const Vector& x, bool over_runs, const Where& where) {
             return to_numpy(released(
                 [&] { return self.timing_covariance(span_of(x), over_runs, on(where)); }));
           });
}

void bind_prediction(nb::class_<Problem>& problem) {
  using Text = const std::string&;
  problem
      .def("orientation", [](const Problem& self,
                             const Vector& x) { return to_numpy(self.orientation(span_of(x))); })
      .def("latent",
           [](const Problem& self, const Draws& draws, Text run, const Vector& times, int threads) {
             return moments_of(
                 [&] { return self.latent(to_matrix(draws), run, span_of(times), on(threads)); });
           })
      .def("instantaneous_latent",
           [](const Problem& self, const Vector& x, Text run, const Vector& times) {
             return moments_of(
                 [&] { return self.instantaneous_latent(span_of(x), run, span_of(times)); });
           })
      .def("predict",
           [](const Problem& self, const Draws& draws, Text run, Text participant, Text modality,
              const Vector& times, bool include_noise, int threads) {
             return moments_of([&] {
               return self.predict(to_matrix(draws), run, participant, modality, span_of(times),
                                   include_noise, on(threads));
             });
           })
      .def("sample_latent", [](const Problem& self, const Draws& draws, Text run,
                               const Vector& times, Index count, std::uint32_t seed, int threads) {
        return stack(released([&] {
          return self.sample_latent(to_matrix(draws), run, span_of(times), count, seed,
                                    on(threads));
        }));
      });
}

}  // namespace

void bind_bayesian(nb::module_& module) {
  module.def("prior_quantiles", [](std::string_view json, const Vector& probabilities) {
    const Prior prior = parse_prior(json);
    validate(prior);
    std::vector<double> quantiles;
    for (const double probability : span_of(probabilities))
      quantiles.push_back(prior.quantile(probability));
    return to_numpy(std::move(quantiles));
  });
  module.def(
      "mixture_quantile", [](const Draws& means, const Draws& variances, double probability) {
        return to_numpy(released(
            [&] { return mixture_quantile(to_matrix(means), to_matrix(variances), probability); }));
      });
  module.def("diagnose", [](const Draws& draws) {
    const msrm::Convergence found =
        msrm::diagnose(span_of(draws), static_cast<Index>(draws.shape(0)));
    return std::tuple(found.r_hat, found.ess_bulk, found.ess_tail);
  });
  module.def("count_threads", [](int threads) { return count_threads({.threads = threads}); });
  module.def("best_start",
             [](const Packed& starts) { return best_of(to_model<Model>(starts).starts).start; });

  nb::class_<Problem> problem(module, "Problem");
  problem
      .def(
          "__init__",
          [](Problem* self, std::string_view settings, const Streams& streams,
             const std::map<std::string, msrm::Interval>& domains, const Where& where) {
            new (self) Problem(parse_settings(settings), to_data(streams), on(where), domains);
          },
          ReleaseGil())
      .def(
          "with_data",
          [](const Problem& self, const Streams& streams, const Where& where) {
            return self.with_data(to_data(streams), on(where));
          },
          ReleaseGil())
      .def("describe", describe)
      .def("domains", &Problem::domains)
      .def("observations", &Problem::observations);
  bind_fitting(problem);
  bind_prediction(problem);
}

}  // namespace assay::python
