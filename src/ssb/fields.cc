#include "ssb/fields.h"

namespace assay::ssb {
namespace {

// In the order of their enumerations.
constexpr std::array<std::string_view, 4> kSearches{"standard", "primary", "none", "broad"};
constexpr std::array<std::string_view, 9> kMethods{
    "phase_of_mean", "mean_phase", "phase", "complex", "obf", "matched", "parallax", "icom", "wdd"};
constexpr std::array<std::string_view, 3> kRefits{"none", "defocus", "full"};

// Such an option counts as not given when it has no effect.
Field for_broad_search(const Search& search, Field field) {
  field.get = [&search, get = field.get] { return search == Search::broad ? get() : Value(); };
  return field;
}

}  // namespace

std::string_view name_of(Search search) { return kSearches.at(static_cast<std::size_t>(search)); }
std::string_view name_of(Method method) { return kMethods.at(static_cast<std::size_t>(method)); }
std::string_view name_of(Refit refit) { return kRefits.at(static_cast<std::size_t>(refit)); }

std::string_view quantity_of(Method method) {
  const bool scaled = method == Method::obf || method == Method::matched ||
                      method == Method::parallax || method == Method::icom;
  return scaled ? "Contrast (a.u.)" : "Phase (rad)";
}

Search parse_search(std::string_view name) {
  return static_cast<Search>(find_choice("search", kSearches, name));
}
Method parse_method(std::string_view name) {
  if (name == "ssb" || name == "acbf") return Method::phase_of_mean;
  if (name == "tcbf") return Method::parallax;
  return static_cast<Method>(find_choice("method", kMethods, name));
}
Refit parse_refit(std::string_view name) {
  return static_cast<Refit>(find_choice("refit", kRefits, name));
}

Fields fields_of(SearchOptions& options) {
  // This does not compile if a member is missed.
  auto& [search, rotation, transposed, aberrations, defocus_range, other_branch, tilt, trials, seed,
         spread, blur] = options;
  return {
      declare(search, parse_search,
              {"search",
               "standard fits through fifth order, broad then searches globally, primary fits the "
               "rotation, C10 and C12, and none only checks what is given",
               "--search NAME"}),
      declare(rotation,
              {"rotation_deg", "Hold the rotation from detector to scan", "--rotation DEG"}),
      declare(transposed, {.name = "transposed",
                           .meaning = "Hold whether the detector's axes are exchanged",
                           .usage = "--transpose yes|no|auto",
                           .automatic = "auto"}),
      declare(aberrations,
              {"aberrations", "Hold these values, such as C10_nm=-50", "--aberration NAME=VALUE"}),
      declare(defocus_range, {"defocus_range_nm", "Where to look for the defocus, -C10, in nm",
                              "--defocus-range LOW,HIGH"}),
      declare(other_branch, {"other_branch", "Take the rotation 180 degrees from the one found",
                             "--other-branch"}),
      declare(tilt, {"tilt",
                     "Always or never try a thick specimen's tilt and depth; by default, where a "
                     "thin model falls short",
                     "--tilt,!--no-tilt"}),
      declare(spread,
              {"focal_spread_nm", "Hold the rms spread of the defocus", "--focal-spread NM"}),
      declare(blur, {"detector_blur_px", "Hold the rms width of the detector's blur",
                     "--detector-blur PIXELS"}),
      for_broad_search(
          search, declare(trials, {"trials", "How many trials a broad search makes; by default 400",
                                   "--trials N", "", Range{"number of trials", 1, kMaxTrials}})),
      for_broad_search(
          search, declare(seed, {"seed", "The seed of a broad search; by default 17", "--seed N"})),
  };
}

Fields fields_of(ImageOptions& options) {
  constexpr Range kFilter{"filter's frequency", 1e-6, 1e3};
  auto& [method, damping, lowpass, highpass] = options;
  return {
      declare(method, parse_method,
              {"method",
               "How the image is made: phase, complex, phase_of_mean (or ssb, or acbf), "
               "mean_phase, obf, matched, parallax (or tcbf), icom or wdd",
               "--method NAME"}),
      declare(damping, {"damping", "The damping of the methods phase, complex, matched and wdd",
                        "--damping X", "", Range{"damping", 1e-6, 1e3}}),
      declare(lowpass, {"lowpass_inv_A", "Remove higher frequencies from the image",
                        "--lowpass 1/ANGSTROM", "cycles an angstrom", kFilter}),
      declare(highpass, {"highpass_inv_A", "Remove lower frequencies from the image",
                         "--highpass 1/ANGSTROM", "cycles an angstrom", kFilter}),
  };
}

Field upsampling_field(std::optional<int>& factor) {
  return declare(factor,
                 {.name = "upsampling_factor",
                  .meaning = "Image pixels to a scan step; auto is the fewest that lose nothing",
                  .usage = "--upsample auto|N",
                  .automatic = "auto"});
}

Fields fields_of(Fit& fit) {
  return join({
      stem::fields_of(fit),
      {declare(fit.trusted_order,
               {"trusted_order", "The highest order that passed the checks; 0 means no signal"}),
       declare(
           fit.rotation_resolved,
           {"rotation_resolved", "Whether the data ruled out every other rotation and handedness"}),
       declare(fit.errors, {"errors", "The standard error of each fitted value"}),
       declare(fit.upper_bounds,
               {"upper_bounds", "How large each term could be that is reported as zero"}),
       declare(fit.agreement,
               {"agreement", "The share of the chosen frequencies' power that is modelled"}),
       declare(fit.signal_z, {"signal_z", "The score on held-out data; 5 or more is a signal"}),
       declare(fit.explained,
               {"explained", "The share of the power above the noise that is modelled"}),
       declare(fit.rivals, {"rivals", "Other optics that fit about as well, by column"}),
       declare(fit.trials, {"trials", "The trials of a broad search, by column"}),
       declare(fit.seconds, {"seconds", "The time of each stage"}),
       declare(fit.warnings, {"warnings", "What the fit warns of"})},
  });
}

Fields fields_of(Result& result) {
  return {
      declare(result.phase, {"phase", "In radians; pixel (f * i, f * j) is scan position (i, j)"}),
      declare(result.amplitude, {"amplitude", "The amplitude, from the methods complex and wdd"}),
      declare(result.bright_field, {"bright_field", "Each frame's counts in and near the disk"}),
      declare(result.dark_field, {"dark_field", "The rest of each frame's counts"}),
      declare(result.mean_pattern, {"mean_pattern", "The mean of the good frames"}),
      declare(result.image_options.method, parse_method, {"method", "How the image was made"}),
      declare(result.rings.resolution_A, {"resolution_A", "The resolution by ring correlation"}),
      declare_columns({{"frequency_inv_A", &result.rings.frequency_inv_A},
                       {"correlation", &result.rings.correlation}},
                      {"ring_correlation", "Of the images from two halves of the detector"}),
      declare(result.quantitative_band_inv_A,
              {"quantitative_band_inv_A", "The frequencies at which the image has the true phase"}),
      declare(result.loss, {"loss", "With mean_phase, the variance of the pixels' own images"}),
      declare(result.upsampling_factor, {"upsampling_factor", "Image pixels to a scan step, f"}),
      declare(result.pixel_size_A, {"pixel_size_A", "From one column of the image to the next"}),
      declare(result.sidebands.real,
              {"sidebands_real", "The real part of G at the strongest frequencies"}),
      declare(result.sidebands.imag, {"sidebands_imag", "Its imaginary part"}),
      declare_columns({{"row_inv_A", &result.sidebands.row_inv_A},
                       {"column_inv_A", &result.sidebands.column_inv_A}},
                      {"sideband_frequencies", "Those frequencies"}),
      declare(result.backend, {"backend", "The backend that ran"}),
      declare(result.threads, {"threads", "How many threads ran"}),
      declare(result.fallbacks,
              {"fallbacks", "Extra reads for a misjudged disk, and CUDA work done on the CPU"}),
      declare(result.rereads, {"rereads", "Further reads, to stay within the memory limit"}),
      declare(result.seconds, {"seconds", "The time of each stage"}),
      declare(result.warnings, {"warnings", "Every warning, as a sentence"}),
      declare(result.job, {"job", "The fingerprint of the files and options, if a job ran"}),
      declare(result.assay_version, {"assay_version", "The version that made the result"}),
  };
}

}  // namespace assay::ssb
