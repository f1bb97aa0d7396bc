#include "assay/msrm/donors.h"

#include "core/fields.h"

namespace assay::msrm {

DonorSource parse_donor_source(std::string_view name) {
  return static_cast<DonorSource>(find_choice("source", kDonorSources, name));
}

bool Donors::draws_on(const std::string& participant, const std::string& predicted) const {
  return source != (participant == predicted ? DonorSource::across : DonorSource::within);
}

bool Donors::admits(const std::string& participant, const std::string& modality,
                    const std::string& predicted) const {
  return draws_on(participant, predicted) && !targets.contains({participant, modality});
}

Data Donors::choose(Data data, const std::string& predicted) const {
  std::erase_if(data, [&](const Stream& stream) {
    return !admits(stream.participant, stream.modality, predicted);
  });
  return data;
}

}  // namespace assay::msrm
