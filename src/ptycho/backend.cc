#include "ptycho/backend.h"

namespace assay::ptycho {

std::unique_ptr<Backend> make_backend(Device device, Context& context) {
  return device == Device::reference ? reference::make_backend() : cpu::make_backend(context);
}

void prepare(const Scene& scene, Index visits, Wanted wanted, Evaluation& out) {
  out.losses.assign(visits, 0);
  if (wanted.patterns) out.patterns.assign(visits, Image<float>(scene.window.detector));
  if (!wanted.gradient) return;
  const auto reshape = [shape = scene.specimen.phase.shape](Image<float>& image) {
    if (image.shape != shape) image = Image<float>(shape);
  };
  out.by_specimen.layers.resize(scene.specimen.layers.size());
  for (Image<float>& layer : out.by_specimen.layers) reshape(layer);
  reshape(out.by_specimen.phase);
  reshape(out.by_specimen.log_amplitude);
  reshape(out.light);
  out.by_place.assign(visits, {});
  out.by_probe.assign(scene.probes.size(), Image<Complex>(scene.propagator.shape));
  out.by_blur.assign(scene.blur.size(), 0);
  out.by_background = Image<float>(scene.window.detector);
  if (wanted.by_propagator) out.by_propagator = Image<double>(scene.propagator.shape);
}

}  // namespace assay::ptycho
