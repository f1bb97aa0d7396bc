#include "help.h"

#include <map>

namespace assay::cli {

std::string_view example_of(std::string_view command) {
  static const std::map<std::string_view, std::string_view> kExamples{
      {"assay", "ssb scan_master.h5 --voltage 200 --semiangle 25 --scan-step 0.3 -o result.h5"},
      {"ssb", "ssb scan_master.h5 --voltage 200 --semiangle 25 --scan-step 0.3 -o result.h5"},
      {"ptycho", "ptycho scan_master.h5 --voltage 200 --semiangle 25 --scan-step 0.3 -o stack.h5"},
      {"live", "live dectris://HOST --voltage 200 --semiangle 25 --scan-step 0.3 -o today/"},
      {"view", "view result.h5 scan_master.h5"},
      {"export", "export result.h5 --to hspy -o phase.hspy"},
      {"info", "info scan_master.h5"},
      {"simulate", "simulate -o scan_master.h5 --specimen mos2 --aberration C10_nm=-8"},
      {"msrm", "msrm fit manifest.json -o model.h5"},
      {"fit", "msrm fit manifest.json -o model.h5"},
      {"predict", "msrm predict model.h5 manifest.json -o predictions/"},
      {"qualify", "qualify ssb"},
      {"bench", "bench density --markdown"},
      {"compare", "compare manifest.json --record records/"},
      {"verify", "verify record.json"}};
  return kExamples.at(command);
}

std::vector<OptionGroup> groups_of(std::string_view command) {
  constexpr OptionGroup kRunning{"Running", "--device --threads --memory --force --json"};
  if (command == "simulate") {
    return {{"Output", "--output --stream --rate --scans"},
            {"Specimen",
             "--specimen --thickness --diameter --coverage --absorption --specimen-rotation --tilt "
             "--seed"},
            {"Beam", "--voltage --semiangle --aberration --dose --source-size --focal-spread"},
            {"Scan", "--scan-shape --scan-step --rotation --transpose --drift --line-jitter"},
            {"Detector", ""},
            kRunning};
  }
  if (command != "ssb" && command != "ptycho" && command != "live" && command != "view")
    return {{"Options", ""}, kRunning};
  return {
      {"Input and output",
       "--output --dataset --sum --skip-frames --detector-shape --dtype --scans --keep-frames"},
      {"Calibration", "--voltage --semiangle --scan-step --scan-shape --detector-step --center"},
      {"The page", "--port --no-browser --no-view"},
      {"Multislice", ""},
      {"Selection and cleaning", "--bin --region --mask --vacuum-probe --no-clean --taper"},
      {"Optics",
       "--optics --refit --search --rotation --transpose --aberration --defocus-range "
       "--other-branch --tilt --focal-spread --detector-blur --trials --seed"},
      {"Image", "--method --damping --lowpass --highpass --upsample"},
      kRunning};
}

}  // namespace assay::cli
