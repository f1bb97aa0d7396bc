#include <assay/io/load.h>
#include <assay/io/save.h>
#include <assay/ssb/ssb.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 6) {
    std::cerr << "usage: reconstruct SCAN KV MRAD ANGSTROM RESULT.h5\n";
    return 2;
  }
  const auto frames = assay::io::load(argv[1]);
  assay::ssb::Settings settings;
  settings.voltage_kV = std::stod(argv[2]);
  settings.semiangle_mrad = std::stod(argv[3]);
  settings.scan_step_A = std::stod(argv[4]);

  const assay::ssb::SSB ssb(*frames, settings);
  const assay::ssb::Fit fit = ssb.find_aberrations();
  assay::io::save_result(argv[5], ssb.reconstruct(fit).record(), frames->info().files);
  std::cout << "C10: " << fit.aberrations["C10_nm"] << " nm\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
