#include <nanobind/stl/function.h>

#include "msrm.h"

// Starts, chains and all else that fitting makes cross as a packed model that holds no data.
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

// Python's side of FitHooks. Its search and its sampler give their results packed.
using Search = std::function<Packed()>;
using Sample = std::function<Packed(decltype(to_python(Archive())))>;

auto fit_with_hooks(const Problem& problem, bool posterior, const Where& where,
                    const std::optional<Search>& search, const std::optional<Sample>& sample,
                    decltype(FitHooks::stage) stage) {
  FitHooks hooks{.stage = std::move(stage)};
  if (search) {
    hooks.search = [&] {
      const nb::gil_scoped_acquire gil;
      return to_model<Model>((*search)()).starts;
    };
  }
  if (sample) {
    hooks.sample = [&](std::span<const Start> starts) {
      Model searched{};
      searched.starts.assign(starts.begin(), starts.end());
      const nb::gil_scoped_acquire gil;
      return to_model<Model>((*sample)(to_python(to_archive(searched)))).chains;
    };
  }
  return packed_model([&](Model& model) {
    model = fit(problem, posterior ? Inference::posterior : Inference::map, on(where), hooks);
    model.data.clear();
    model.settings.learned.reset();
  });
}

// The number of the best start, and whether each is qualified.
auto judge_starts(const Packed& packed) {
  const std::vector<Start> starts = to_model<Model>(packed).starts;
  std::vector<bool> qualified;
  qualified.reserve(starts.size());
  for (const Start& start : starts) qualified.push_back(start.qualified());
  return std::pair(best_of(starts).start, qualified);
}

void bind_fitting(nb::class_<Problem>& problem) {
  problem
      .def("fit", fit_with_hooks, nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(),
           nb::arg())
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
      .def("delay_errors", [](const Problem& self, const Vector& x, const std::string& reference,
                              TimingErrors kind, const Where& where) {
        std::map<std::string, std::pair<double, double>> errors;
        for (const auto& [modality, own] :
             released([&] { return self.delay_errors(span_of(x), reference, kind, on(where)); }))
          errors[modality] = {own.lag, own.peak_delay};
        return errors;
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

// The mixture views the arrays, which are component by entry, and keeps them alive.
void bind_mixture(nb::module_& module) {
  using msrm::Mixture;
  nb::class_<Mixture> mixture(module, "Mixture");
  mixture
      .def(
          "__init__",
          [](Mixture* self, const Draws& means, const Draws& variances) {
            if (means.shape(0) != variances.shape(0))
              throw nb::value_error("Each component needs means and variances.");
            std::vector<Mixture::Component> components;
            const auto row = [](const Draws& all, std::size_t i) {
              return span_of(all).subspan(i * all.shape(1), all.shape(1));
            };
            for (std::size_t i = 0; i < means.shape(0); ++i)
              components.push_back({row(means, i), row(variances, i)});
            new (self) Mixture(std::move(components));
          },
          nb::arg().noconvert(), nb::arg().noconvert(), nb::keep_alive<1, 2>(),
          nb::keep_alive<1, 3>())
      .def("interval",
           [](const Mixture& self, double probability) {
             auto [low, high] = released([&] { return self.interval(probability); });
             return std::pair(to_numpy(std::move(low)), to_numpy(std::move(high)));
           })
      .def("log_density", [](const Mixture& self, const Vector& values) {
        return to_numpy(released([&] { return self.log_density(span_of(values)); }));
      });
  for (const auto& [name, member] : {std::pair("mean", &Mixture::mean),
                                     {"variance", &Mixture::variance},
                                     {"standard_deviation", &Mixture::standard_deviation},
                                     {"within_variance", &Mixture::within_variance},
                                     {"between_variance", &Mixture::between_variance}}) {
    mixture.def(name, [moment = member](const Mixture& self) {
      return to_numpy(released([&] { return (self.*moment)(); }));
    });
  }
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
  module.def("diagnose", [](const Draws& draws) {
    const msrm::Convergence found =
        msrm::diagnose(span_of(draws), static_cast<Index>(draws.shape(0)));
    return std::tuple(found.r_hat, found.ess_bulk, found.ess_tail);
  });
  module.def("judge_starts", judge_starts);
  module.def("spaced_draws", spaced_draws);
  module.attr("GRADIENT_GATE") = kGradientGate;
  bind_mixture(module);

  nb::enum_<TimingErrors>(module, "TimingErrors")
      .value("laplace", TimingErrors::laplace)
      .value("blocks", TimingErrors::blocks)
      .value("runs", TimingErrors::runs);
  nb::class_<Problem> problem(module, "Problem");
  problem
      .def("__init__",
           [](Problem* self, const Packed& settings, const Streams& streams,
              const std::map<std::string, msrm::Interval>& domains, const Where& where) {
             const Archive given = from_python(settings);
             const nb::gil_scoped_release release;
             new (self) Problem(parse_settings(given.json, given.arrays), to_data(streams),
                                on(where), domains);
           })
      .def("settings",
           [](const Problem& self) {
             return packed_model([&](Model& model) { model.settings = self.settings(); });
           })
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
