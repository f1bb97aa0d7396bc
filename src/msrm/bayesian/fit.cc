#include <algorithm>

#include "assay/msrm/bayesian.h"
#include "core/reject.h"
#include "msrm/call.h"
#include "msrm/survey/lag_judge.h"
#include "msrm/survey/prepare.h"

namespace assay::msrm::bayesian {

Model fit(const Problem& problem, Inference inference, const Execution& execution,
          const FitHooks& hooks) {
  const Settings& settings = problem.settings();
  if (inference == Inference::posterior && settings.features > 1 && settings.factor_anchors.empty())
    reject("A posterior with several factors needs factor_anchors, to orient its draws.");
  require_overlap(problem.data());
  Call call(execution, "search");
  Model model{settings, problem.data(), problem.domains()};
  const auto stage = [&](const std::string& name, const auto& work) {
    if (hooks.stage) hooks.stage(name, std::nullopt);
    call.begin(name);
    work();
    model.record = call.finish();
    if (hooks.stage) hooks.stage(name, model.record.seconds.at(name));
  };
  stage("search", [&] {
    model.starts = hooks.search ? hooks.search() : problem.search(execution);
    best_of(model.starts);
    model.lags = problem.judge_lags(model.starts, execution);
  });
  if (inference == Inference::posterior) {
    stage("sample", [&] {
      model.chains =
          hooks.sample ? hooks.sample(model.starts) : problem.sample(model.starts, execution);
    });
    stage("diagnose", [&] { model.verdict = problem.judge(model.chains, execution); });
  }
  model.record.warnings = describe_doubts(model.lags);
  if (settings.learned) {
    std::ranges::move(describe_set_aside(settings.learned->preparations, problem.data()),
                      std::back_inserter(model.record.warnings));
  }
  return model;
}

std::vector<Index> spaced_draws(Index chains, Index length, Index most) {
  if (chains < 1 || length < 1) reject("There are no draws to choose from.");
  if (most < chains)
    reject("The max_draws must be at least the number of chains, {}, not {}.", chains, most);
  const Index count = std::min(length, most / chains);
  std::vector<Index> positions(count);
  for (Index i = 1; i < count; ++i) positions[i] = i * (length - 1) / (count - 1);
  return positions;
}

Matrix Model::draws(Index most) const {
  if (chains.empty()) {
    const std::vector<double>& optimum = best_of(starts).parameters;
    Matrix one({1, std::ssize(optimum)});
    one.values = optimum;
    return one;
  }
  const auto [length, size] = chains[0].draws.shape;
  const std::vector<Index> positions = spaced_draws(std::ssize(chains), length, most);
  Matrix chosen({std::ssize(positions) * std::ssize(chains), size});
  for (Index row = 0; const Chain& chain : chains) {
    for (const Index draw : positions) std::copy_n(&chain.draws(draw, 0), size, &chosen(row++, 0));
  }
  return chosen;
}

}  // namespace assay::msrm::bayesian
