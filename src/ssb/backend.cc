#include "ssb/backend.h"

namespace assay::ssb {

std::vector<Agreement> AgreementKernel::agreements(std::span<const Model> models) const {
  std::vector<Agreement> all;
  for (const Model& model : models) all.push_back(agreement(model));
  return all;
}

std::unique_ptr<Backend> make_backend(Device device, Context& context, const CleanScan& scan,
                                      const Geometry& geometry) {
  if (device == Device::reference) return reference::make_backend(context, scan, geometry);
  return (device == Device::cuda ? cuda::make_backend : cpu::make_backend)(context, scan, geometry);
}

}  // namespace assay::ssb
