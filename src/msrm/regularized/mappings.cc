#include "msrm/regularized/mappings.h"

#include "msrm/survey/prepare.h"

namespace assay::msrm::regularized {
namespace {

Mapping in_original_features(const Preparation& preparation, Kernel kernel,
                             const MatrixXd& loadings) {
  Scaling scaling{preparation.participant, preparation.modality, preparation.mean,
                  preparation.scale, Flags(preparation.mean.size())};
  for (const Index f : preparation.constant) scaling.constant[f] = 1;
  for (const Index f : preparation.unobserved) scaling.mean[f] = NAN;
  return {std::move(scaling), std::move(kernel),
          to_matrix(view(preparation.scale).cwiseInverse().asDiagonal() *
                    to_original(preparation, loadings).transpose())};
}

}  // namespace

std::vector<std::string> adopt(std::vector<Preparation> found, const Data& data, Model& model) {
  std::erase_if(found, std::not_fn(changes_features));
  model.preparations.insert(model.preparations.end(), found.begin(), found.end());
  return describe_set_aside(found, data);
}

std::vector<Mapping> make_mappings(const Model& model, const Data& data, const Material& material,
                                   const Design& design, const Alternation& state) {
  std::vector<Mapping> mappings;
  const VectorXd noises = state.noises();
  for (std::size_t p = 0; p < design.pairs.size(); ++p) {
    if (!design.scored[p]) continue;
    const Scaling& scaling = material.scalings[p];
    const Preparation* own =
        find_preparation(model.preparations, scaling.participant, scaling.modality);
    mappings.push_back(
        own != nullptr
            ? in_original_features(*own, state.kernels[p], state.loadings[p])
            : Mapping{scaling, state.kernels[p], to_matrix(state.loadings[p].transpose())});
    mappings.back().noise = noises[p];
  }
  for (const Preparation& own : model.preparations) {
    const auto is_own = [&](const Stream& stream) {
      return stream.participant == own.participant && stream.modality == own.modality;
    };
    if (prepared_width(own) > 0 || std::ranges::none_of(data, is_own)) continue;
    mappings.push_back(in_original_features(
        own, response_of(model.settings.responses.value(), own.modality).initial_kernel(),
        MatrixXd(model.settings.features, 0)));
  }
  return mappings;
}

MatrixXd fitted_loadings(const Model& model, const Mapping& mapping) {
  const MatrixXd loadings = view(mapping.loadings).transpose();
  const Preparation* own =
      find_preparation(model.preparations, mapping.scaling.participant, mapping.scaling.modality);
  return own != nullptr ? to_prepared(*own, loadings * view(own->scale).asDiagonal()) : loadings;
}

}  // namespace assay::msrm::regularized
