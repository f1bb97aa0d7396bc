#pragma once

#include <string_view>
#include <tuple>

#include "assay/msrm/bayesian.h"
#include "assay/msrm/columns.h"

// The stored names of members and enumerators. These are the file format: add to them, and never
// rename one.
namespace assay::msrm {

template <typename T>
struct Fields;

// Lists every member in order; a structured binding does not compile if one is missed.
#define ASSAY_FIELDS(Type, ...)                              \
  template <>                                                \
  struct Fields<Type> {                                      \
    static constexpr std::string_view kNames = #__VA_ARGS__; \
    static auto tie(auto& object) {                          \
      auto& [__VA_ARGS__] = object;                          \
      return std::tie(__VA_ARGS__);                          \
    }                                                        \
  }

#define ASSAY_ENUMERATORS(Type, ...)                         \
  template <>                                                \
  struct Fields<Type> {                                      \
    static constexpr std::string_view kNames = #__VA_ARGS__; \
  }

ASSAY_ENUMERATORS(Defaults, assay, multimodalsrm);
ASSAY_ENUMERATORS(Pooling, shared, partial, none);
ASSAY_ENUMERATORS(Edges, exclude, include);
ASSAY_ENUMERATORS(LatentPooling, shared, components, population, neighborhood);
ASSAY_ENUMERATORS(LoadingScaling, pair, feature);
ASSAY_ENUMERATORS(ResponseScaling, objective, likelihood);
ASSAY_ENUMERATORS(Init, random, spectral, hybrid);
ASSAY_ENUMERATORS(LagInit, none, check, scan);
ASSAY_ENUMERATORS(bayesian::Prior::Family, normal, lognormal, uniform);

ASSAY_FIELDS(Scaling, participant, modality, mean, scale, constant);
ASSAY_FIELDS(ColumnNames, participant, modality, names);
ASSAY_FIELDS(Target, participant, modality);
ASSAY_FIELDS(Components, forward, back, covariance, unexplained, noise_shares, noise);
ASSAY_FIELDS(Preparation, participant, modality, mean, scale, constant, unobserved, components);
ASSAY_FIELDS(Optimum, peak_delays, excess);
ASSAY_FIELDS(LagVerdict, modality, against, supported, p_value, rivals);
ASSAY_FIELDS(Normal, mean, sd);
ASSAY_FIELDS(Response, kernel, pooling, estimate, fixed, bounds, pooling_strength, lag_prior,
             prior_reference, prior_strength);
ASSAY_FIELDS(Settings, features, latent_dt, responses, latent_pooling, latent_strength,
             modality_weights, loading_ridge, loading_penalty_scaling, latent_ridge,
             temporal_strength, max_iter, tol, n_init, init, random_state, gap_threshold,
             kernel_max_iter, balance_scale, kernel_tol, kernel_extrapolation, latent_timescale,
             lag_init, edge_observations, response_penalty_scaling, affinity, defaults);
ASSAY_FIELDS(Mapping, scaling, kernel, loadings, noise);
ASSAY_FIELDS(Source, participant, modality, observed, scored_times);
ASSAY_FIELDS(Grid, start, step, count, padding, domain);
ASSAY_FIELDS(RunPaths, run, grid, paths, sources);
ASSAY_FIELDS(Terms, reconstruction_by_modality, reconstruction, loading_penalty, latent_penalty,
             kernel_penalty, total);
ASSAY_FIELDS(Stationarity, loading_relative_residual, latent_relative_residual,
             kernel_max_abs_projected_gradient);
ASSAY_FIELDS(Restart, restart, seed, initialization, failure, converged, objective_history,
             objective_components, stationarity);
ASSAY_FIELDS(RunRecord, backend, threads, seconds, warnings);
ASSAY_FIELDS(Model, settings, participants, mappings, group_kernels, training, restarts,
             best_restart, calibration, record, preparations, lags);
ASSAY_FIELDS(Calibration, against_training, affinity, modality_weights);

ASSAY_FIELDS(Convergence, r_hat, ess_bulk, ess_tail);
ASSAY_FIELDS(bayesian::Prior, family, loc, scale, lower, upper);
ASSAY_FIELDS(bayesian::Priors, noise, loading_sd, offset_sd, filters);
ASSAY_FIELDS(bayesian::SearchConfig, starts, maxiter, ftol, gtol, physical_gradient_tolerance);
ASSAY_FIELDS(bayesian::SamplerConfig, chains, warmup, draws, start_objective_window, start_jitter,
             blocks);
ASSAY_FIELDS(bayesian::Feature, participant, modality, index);
ASSAY_FIELDS(bayesian::Learned, pairs, preparations, start, optima);
ASSAY_FIELDS(bayesian::Settings, priors, features, responses, length_scale, length_scale_prior,
             anchor, factor_anchors, run_baseline_sd, noise_timescales, response_quadrature_order,
             edge_observations, search, sampler, random_state, defaults, standardize, noise_floors,
             learned);
ASSAY_FIELDS(bayesian::Start, start, parameters, objective, negative_log_likelihood,
             physical_projected_gradient, at_bounds, iterations, function_evaluations, fallbacks,
             message);
ASSAY_FIELDS(bayesian::Chain, draws, log_likelihood, timing_acceptance);
ASSAY_FIELDS(bayesian::Verdict, worst, overall, quantities, passes);
ASSAY_FIELDS(bayesian::Model, settings, data, domains, standardizer, starts, chains, verdict,
             record, lags);

#undef ASSAY_FIELDS
#undef ASSAY_ENUMERATORS

}  // namespace assay::msrm
