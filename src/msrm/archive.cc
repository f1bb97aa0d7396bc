#include "assay/msrm/archive.h"

#include "msrm/catalog.h"
#include "msrm/codec.h"
#include "msrm/regularized/settings.h"
#include "msrm/survey/prepare.h"

namespace assay::msrm {
namespace {

constexpr std::string_view kRegularized = "msrm regularized";
constexpr std::string_view kBayesian = "msrm bayesian";
constexpr int kDeepest = 64;

Json parse(std::string_view text) {
  try {
    return Json::parse(text, [](int depth, Json::parse_event_t, Json&) {
      if (depth > kDeepest) reject("The JSON is nested more than {} deep.", kDeepest);
      return true;
    });
  } catch (const Json::exception& error) {
    reject("This is not valid JSON: {}.", error.what());
  }
}

template <typename T>
T parse_as(std::string_view text, const char* name, const Arrays& arrays = {}) {
  return Decoder(parse(text), arrays, name).get<T>();
}

// Version 1 had only multimodalsrm's defaults, and no verdicts.
Json upgraded(Json json) {
  const Json::json_pointer settings("/model/settings");
  if (!json.contains(settings) || !json[settings].is_object() ||
      json[settings].contains("defaults"))
    return json;
  json[settings]["defaults"] = "multimodalsrm";
  json["model"]["lags"] = Json::array();
  if (json["kind"] == kRegularized) {
    json["model"]["preparations"] = Json::array();
  } else {
    json[settings].update(
        {{"standardize", false}, {"noise_floors", Json::object()}, {"learned", nullptr}});
  }
  return json;
}

template <typename T>
Archive encode(std::string_view kind, const T& model) {
  Encoder encoder;
  const Json json{{"kind", kind}, {"model", encoder(model)}};
  return {json.dump(-1, ' ', false, Json::error_handler_t::replace), std::move(encoder.arrays)};
}

void require_whole(bool holds) {
  if (!holds) reject("The model is damaged: its parts do not fit together.");
}

// Later calls index by these sizes without looking again.
void check(const Model& model) {
  Data names;
  for (const std::string& participant : model.participants) {
    require_whole(model.settings.responses && !model.settings.responses->empty());
    names.push_back({participant, {}, model.settings.responses->front().first});
  }
  regularized::complete(model.settings, names);
  for (const Preparation& own : model.preparations) {
    require_whole(is_whole(own));
    for (const Mapping& mapping : model.mappings) {
      if (mapping.scaling.participant == own.participant &&
          mapping.scaling.modality == own.modality)
        require_whole(mapping.scaling.mean.size() == own.mean.size());
    }
  }
  require_whole(model.settings.modality_weights && model.settings.edge_observations &&
                model.best_restart >= 0 && model.best_restart < std::ssize(model.restarts));
  const Index factors = model.settings.features;
  for (const auto& [scaling, kernel, loadings, noise] : model.mappings) {
    require_whole(kernel.fault().empty() && scaling.mean.size() == scaling.scale.size() &&
                  loadings.shape == Shape{std::ssize(scaling.mean), factors});
  }
  for (const auto& [modality, kernel] : model.group_kernels) {
    require_whole(kernel.fault().empty() &&
                  kernel.family == response_of(*model.settings.responses, modality).kernel.family);
  }
  for (const RunPaths& run : model.training) {
    require_duration(run.run, run.grid.domain);
    const Grid grid = regularized::make_grid(model.settings, run.grid.domain);
    require_whole(grid.count == run.grid.count && grid.start == run.grid.start &&
                  grid.step == run.grid.step && grid.padding == run.grid.padding &&
                  !run.paths.empty() && run.paths.size() == model.training[0].paths.size() &&
                  run.paths.size() <= model.groups().size());
    for (const Matrix& path : run.paths) require_whole(path.shape == Shape{grid.count, factors});
  }
}

void check(const bayesian::Model& model) {
  for (const bayesian::Chain& chain : model.chains)
    require_whole(chain.draws.shape == model.chains[0].draws.shape && chain.draws.shape.size() > 0);
  for (const Scaling& scaling : model.standardizer)
    require_whole(scaling.mean.size() == scaling.scale.size());
}

template <typename T>
T checked(T model) {
  check(model);
  return model;
}

}  // namespace

Response parse_response(std::string_view json) { return parse_as<Response>(json, "response"); }
Settings parse_settings(std::string_view json) { return parse_as<Settings>(json, "settings"); }

Calibration parse_calibration(std::string_view json) {
  return parse_as<Calibration>(json, "calibration");
}

bayesian::Prior bayesian::parse_prior(std::string_view json) {
  return parse_as<Prior>(json, "prior");
}

bayesian::Settings bayesian::parse_settings(std::string_view json, const Arrays& arrays) {
  return parse_as<Settings>(json, "settings", arrays);
}

std::string to_json(const Response& response) { return Encoder()(response).dump(); }

Archive to_archive(const Model& model) { return encode(kRegularized, model); }
Archive bayesian::to_archive(const Model& model) { return encode(kBayesian, model); }

void add_column_names(Archive& archive, const std::vector<ColumnNames>& columns) {
  Json json = parse(archive.json);
  json["columns"] = Encoder()(columns);
  archive.json = json.dump();
}

std::vector<ColumnNames> read_column_names(const Archive& archive) {
  const Json json = parse(archive.json);
  if (!json.contains("columns")) return {};
  return Decoder(json, archive.arrays, "the file").at("columns").get<std::vector<ColumnNames>>();
}

std::string upgrade(std::string_view json) { return upgraded(parse(json)).dump(); }

std::variant<Model, bayesian::Model> from_archive(const Archive& archive) {
  const Json json = upgraded(parse(archive.json));
  const Decoder whole(json, archive.arrays, "the file");
  const auto kind = whole.at("kind").get<std::string>();
  if (kind == kRegularized) return checked(whole.at("model").get<Model>());
  if (kind == kBayesian) return checked(whole.at("model").get<bayesian::Model>());
  reject("This is a model of kind '{}', which cannot be used here.", kind);
}

}  // namespace assay::msrm
