#include <nlohmann/json.hpp>

#include <utility>

#include "core/reject.h"
#include "live/sources/dectris.h"

namespace assay::live {
namespace {

using nlohmann::json;

constexpr std::size_t kLongestJson = 1 << 20;

Index count_at(const json& value) {
  if (!value.is_number_unsigned() || value > (std::uint64_t{1} << 31))
    reject("A header has a value where a count should be.");
  return value.get<Index>();
}

std::optional<double> number_at(const json& object, const char* key) {
  const auto found = object.find(key);
  return found != object.end() && found->is_number() ? std::optional(found->get<double>())
                                                     : std::nullopt;
}

// Its shape has the width first.
void describe_array(const json& header, StreamFrame& array) {
  array.shape = {count_at(header.at("shape").at(1)), count_at(header.at("shape").at(0))};
  const auto type = header.at("type").get<std::string>();
  constexpr std::array kTypes{ElementType::uint8, ElementType::uint16, ElementType::uint32,
                              ElementType::float32};
  const auto* const known =
      std::ranges::find(kTypes, type, [](ElementType each) { return name_of(each); });
  if (known == kTypes.end()) reject("A frame's values are of an unknown type.");
  array.type = *known;
  const std::string encoding = header.value("encoding", "<");
  if (encoding == fmt::format("bs{}-lz4<", 8 * size_of(array.type))) {
    array.packing = Packing::bitshuffle_lz4;
  } else if (encoding == "lz4<" || encoding == "<") {
    array.packing = encoding == "<" ? Packing::plain : Packing::lz4_block;
  } else {
    reject("A frame has an unknown encoding.");
  }
}

}  // namespace

void DectrisV1::take(Bytes part, bool opens_message, Sink& sink) try {
  const Part awaited = std::exchange(awaited_, Part::any);
  // No sound frame or mask starts as a header does, so a part that went missing costs only itself.
  const std::string_view start(reinterpret_cast<const char*>(part.data()),
                               std::min<std::size_t>(part.size(), 2));
  const bool may_be_values = !opens_message || start != "{\"";
  described_.series = series_;
  described_.bytes = part;
  if (may_be_values && awaited == Part::table) return;
  if (may_be_values && awaited == Part::frame) return sink.take(described_);
  if (may_be_values && awaited == Part::mask) {
    if (described_.shape != announced_.detector) reject("The pixel mask does not fit the frames.");
    announced_.flagged_pixels = list_flagged(described_);
    return sink.announce(announced_);
  }
  const std::string_view text(reinterpret_cast<const char*>(part.data()), part.size());
  const json header = text.size() > kLongestJson ? json() : json::parse(text, nullptr, false);
  if (header.contains("htype")) return take_header(header, awaited, sink);
  if (awaited == Part::settings && header.is_object()) {
    take_settings(header);
    return sink.announce(announced_);
  }
  // Whatever else follows a header is the user's own appendix.
  if (opens_message) reject("A message is of neither version of Dectris's stream.");
} catch (const json::exception&) {
  reject("A header lacks a value, or has one of the wrong kind.");
}

void DectrisV1::take_header(const json& header, Part awaited, Sink& sink) {
  const auto type = header.at("htype").get<std::string>();
  const auto series = [&] { return std::to_string(count_at(header.at("series"))); };
  if (type.starts_with("dheader-")) {
    announced_ = {series()};
    if (header.value("header_detail", "basic") != "none") awaited_ = Part::settings;
    sink.announce(announced_);
  } else if (type.starts_with("dimage-")) {
    series_ = series();
    described_.number = count_at(header.at("frame"));
    awaited_ = Part::description;
  } else if (type.starts_with("dimage_d-") && awaited == Part::description) {
    describe_array(header, described_);
    awaited_ = Part::frame;
  } else if (type.starts_with("dpixelmask-")) {
    describe_array(header, described_);
    awaited_ = Part::mask;
  } else if (type.starts_with("dflatfield-") || type.starts_with("dcountrate_table-")) {
    awaited_ = Part::table;
  } else if (type.starts_with("dseries_end-")) {
    sink.end(series());
  }
}

void DectrisV1::take_settings(const json& settings) {
  const auto count = [&](const char* key, Index otherwise) {
    return settings.contains(key) ? count_at(settings.at(key)) : otherwise;
  };
  announced_.frames = count("nimages", 0) * count("ntrigger", 1);
  announced_.detector = {count("y_pixels_in_detector", 0), count("x_pixels_in_detector", 0)};
  announced_.energy_eV = number_at(settings, "photon_energy");
  announced_.saturation = number_at(settings, "countrate_correction_count_cutoff");
}

}  // namespace assay::live
