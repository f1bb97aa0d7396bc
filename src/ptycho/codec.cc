// A Course as bytes: CBOR, which keeps every bit of a number.

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <nlohmann/json.hpp>

#include <algorithm>

#include "core/reject.h"
#include "ptycho/course.h"

namespace assay::ptycho {

template <typename T>
struct AsBytes {
  static void to_json(nlohmann::json& json, const std::vector<T>& values) {
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(values.data());
    json = nlohmann::json::binary({bytes, bytes + values.size() * sizeof(T)});
  }
  static void from_json(const nlohmann::json& json, std::vector<T>& values) {
    const auto& bytes = json.get_binary();
    values.resize(bytes.size() / sizeof(T));
    std::copy_n(bytes.data(), values.size() * sizeof(T),
                reinterpret_cast<std::uint8_t*>(values.data()));
  }
};

}  // namespace assay::ptycho

namespace nlohmann {
using assay::ptycho::AsBytes;

template <>
struct adl_serializer<assay::Image<float>> {
  static void to_json(json& out, const assay::Image<float>& image) {
    out = {image.shape.rows, image.shape.columns, nullptr};
    AsBytes<float>::to_json(out[2], image.values);
  }
  static void from_json(const json& in, assay::Image<float>& image) {
    image.shape = {in.at(0).get<int>(), in.at(1).get<int>()};
    AsBytes<float>::from_json(in.at(2), image.values);
    if (image.shape.rows < 0 || image.shape.size() != std::ssize(image.values))
      assay::reject("The result's state is damaged.");
  }
};

template <>
struct adl_serializer<std::vector<assay::ptycho::Complex>> : AsBytes<assay::ptycho::Complex> {};
template <>
struct adl_serializer<std::vector<assay::ptycho::Pair>> : AsBytes<assay::ptycho::Pair> {};

}  // namespace nlohmann

namespace assay::ptycho {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Specimen, phase, log_amplitude, shares, layers)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Estimate, rotation, transposed, side, oversampling,
                                   follows_descan, numbers, modes, background, specimen, origin,
                                   line_shifts, shifts)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Penalties, roughness, amplitude, layers)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Pace, rate, searching, confidence)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Score, losses, flat_loss, misfit, is_stale)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Momentum, specimen, light, numbers, squares, modes, mode_squares)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Track, estimate, part, rival, free, fills, penalties, pace,
                                   passes, score, gain, pulls, momentum, batch, before, by_position)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Course, probe_width, stage, tracks, turn, stage_passes, stalls,
                                   trial, full_rate, starts, is_weak, has_background, may_thicken,
                                   resolved, decided, halves, running_half, half_stalls, misfits,
                                   trials, rivals)

namespace {

constexpr int kStateVersion = 1;
constexpr std::size_t kCheckBytes = sizeof(XXH64_hash_t);

}  // namespace

std::vector<std::uint8_t> encode(const Course& course) {
  nlohmann::json json = course;
  json["version"] = kStateVersion;
  std::vector<std::uint8_t> bytes;
  bytes.reserve(bytes_of(course.tracks[0]));  // growing would hold it twice over
  nlohmann::json::to_cbor(json, bytes);
  json = {};
  XXH64_canonical_t check;
  XXH64_canonicalFromHash(&check, XXH64(bytes.data(), bytes.size(), 0));
  bytes.insert(bytes.end(), std::begin(check.digest), std::end(check.digest));
  return bytes;
}

Course decode(std::span<const std::uint8_t> bytes) try {
  const auto body = bytes.first(bytes.size() - std::min(bytes.size(), kCheckBytes));
  XXH64_canonical_t check;
  XXH64_canonicalFromHash(&check, XXH64(body.data(), body.size(), 0));
  if (!std::ranges::equal(check.digest, bytes.subspan(body.size())))
    reject("The result's state is damaged.");
  // As char, because this version of the library needs its traits, and libc++ has no others.
  const std::string_view text(reinterpret_cast<const char*>(body.data()), body.size());
  const nlohmann::json json = nlohmann::json::from_cbor(text);
  if (json.at("version") != kStateVersion)
    reject("The result's state has version {}, so it needs a newer assay.",
           json.at("version").dump());
  return json.get<Course>();
} catch (const nlohmann::json::exception& error) {
  reject("The result's state is damaged: {}.", error.what());
}

void check_sizes(Fitter& fitter, const Course& course) {
  const Shape scan = fitter.setup().raster.shape();
  const auto fits = [&](const Track& track) {
    const Estimate& estimate = track.estimate;
    const auto none_or = [](const auto& list, Index size) {
      return list.empty() || std::ssize(list) == size;
    };
    return track.part <= Raster::Part::odd &&
           std::ranges::count(kWindowSides, estimate.side) == 1 &&
           none_or(track.score.losses, std::ssize(fitter.area(track).held_out)) &&
           none_or(estimate.line_shifts, scan.rows) && none_or(estimate.shifts, scan.size()) &&
           none_or(estimate.background.values, fitter.setup().detector.mean.shape.size()) &&
           none_or(track.by_position, scan.size()) &&
           (estimate.modes.empty() ||
            std::ssize(estimate.modes[0]) == fitter.model(estimate).pupil().aperture.size());
  };
  const auto is_a_phase = [&](const Image<float>& half) {
    return half.shape == course.tracks[0].estimate.specimen.phase.shape;
  };
  if (course.turn < 0 || course.turn >= std::ssize(course.tracks) ||
      !std::ranges::all_of(course.tracks, fits) ||
      !std::ranges::all_of(course.running_half, fits) ||
      !std::ranges::all_of(course.halves, is_a_phase))
    reject("The result's state does not fit this scan, so it cannot be resumed.");
}

}  // namespace assay::ptycho
