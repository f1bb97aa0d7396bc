#include <cbor.h>

#include <algorithm>
#include <array>

#include "core/reject.h"
#include "live/sources/cbor_reader.h"
#include "live/sources/dectris.h"

namespace assay::live {
namespace {

using Kind = CborReader::Kind;

constexpr std::array<std::uint8_t, 3> kSelfDescribed{0xD9, 0xD9, 0xF7};
constexpr std::uint64_t kArrayTag = 40;
constexpr std::uint64_t kCompressedTag = 56500;

struct TypeTag {
  std::uint64_t tag;
  ElementType type;
};
constexpr std::array<TypeTag, 4> kTypeTags{{{64, ElementType::uint8},
                                            {69, ElementType::uint16},
                                            {70, ElementType::uint32},
                                            {85, ElementType::float32}}};

void read_values(CborReader& reader, StreamFrame& frame) {
  const auto* const known =
      std::ranges::find(kTypeTags, reader.expect(Kind::tag).value, &TypeTag::tag);
  if (known == kTypeTags.end()) reject("A frame's values are of an unknown type.");
  frame.type = known->type;
  if (reader.peek().kind == Kind::bytes) return void(frame.bytes = reader.next().content);
  if (reader.expect(Kind::tag).value != kCompressedTag) reject("A frame has an unknown tag.");
  reader.for_each(Kind::array, [&](std::uint64_t i) {
    if (i == 2) return void(frame.bytes = reader.expect(Kind::bytes).content);
    if (i != 0) return reader.skip();
    const std::string_view method = reader.text();
    if (method != "bslz4" && method != "lz4") reject("A frame has an unknown compression.");
    frame.packing = method == "lz4" ? Packing::lz4 : Packing::bitshuffle_lz4;
  });
}

void read_array(CborReader& reader, StreamFrame& frame) {
  if (reader.expect(Kind::tag).value != kArrayTag) reject("A frame is not an array.");
  reader.for_each(Kind::array, [&](std::uint64_t part) {
    if (part > 0) return read_values(reader, frame);
    reader.for_each(Kind::array, [&](std::uint64_t axis) {
      (axis == 0 ? frame.shape.rows : frame.shape.columns) = reader.whole();
    });
  });
}

// Of the named channel, or without a name the first.
StreamFrame read_channel(CborReader reader, std::string_view channel) {
  StreamFrame frame;
  reader.for_each(Kind::map, [&](std::uint64_t i) {
    const std::string_view name = reader.text();
    (channel.empty() ? i == 0 : name == channel) ? read_array(reader, frame) : reader.skip();
  });
  return frame;
}

struct Message {
  explicit Message(Bytes bytes) {
    CborReader reader(bytes.subspan(kSelfDescribed.size()));
    reader.for_each(Kind::map, [&](std::uint64_t) { read_entry(reader.text(), reader); });
  }

  void read_entry(std::string_view key, CborReader& reader) {
    if (key == "type") return void(type = reader.text());
    if (key == "series_id") return void(start.series = std::to_string(reader.whole()));
    if (key == "image_id") return void(number = reader.whole());
    if (key == "number_of_images") return void(start.frames = reader.whole());
    if (key == "image_size_y") return void(start.detector.rows = reader.whole());
    if (key == "image_size_x") return void(start.detector.columns = reader.whole());
    if (key == "incident_energy") return void(start.energy_eV = reader.number());
    if (key == "saturation_value") return void(start.saturation = reader.number());
    if (key == "channels") {
      return reader.for_each(Kind::array, [&](std::uint64_t i) {
        if (const std::string_view name = reader.text(); i == 0) first_channel = name;
        ++channels;
      });
    }
    if ((key == "data" || key == "pixel_mask") && reader.peek().kind == Kind::map) arrays = reader;
    reader.skip();
  }

  std::string_view type;
  Announcement start;
  Index number = -1;
  std::string_view first_channel;
  Index channels = 0;
  std::optional<CborReader> arrays;  // at the frames or the masks
};

class CborWriter {
 public:
  CborWriter(std::string_view type, Index series, int more_entries)
      : bytes(kSelfDescribed.begin(), kSelfDescribed.end()) {
    put(cbor_encode_map_start, 3 + more_entries).text("type").text(type).entry("series_id", series);
    text("series_unique_id").text(fmt::format("assay-{}", series));
  }

  template <typename Encode, typename Value>
  CborWriter& put(Encode encode, Value value) {
    std::array<unsigned char, 9> head{};
    const std::size_t length = encode(value, head.data(), head.size());
    bytes.insert(bytes.end(), head.begin(), head.begin() + length);
    return *this;
  }
  CborWriter& text(std::string_view text) {
    put(cbor_encode_string_start, text.size());
    bytes.insert(bytes.end(), text.begin(), text.end());
    return *this;
  }
  CborWriter& entry(std::string_view key, Index value) {
    return text(key).put(cbor_encode_uint, value);
  }

  std::vector<std::uint8_t> bytes;
};

constexpr std::string_view kOnlyChannel = "threshold_1";

}  // namespace

bool DectrisV2::starts(Bytes message) {
  return message.size() > kSelfDescribed.size() &&
         std::ranges::equal(message.first(kSelfDescribed.size()), kSelfDescribed);
}

void DectrisV2::take(Bytes message, Sink& sink) {
  Message read(message);
  if (read.type == "end") return sink.end(read.start.series);
  if (read.type == "image") {
    if (!read.arrays || read.number < 0) reject("An image message lacks its number or its data.");
    StreamFrame frame = read_channel(*read.arrays, channel_);
    if (frame.bytes.empty()) frame = read_channel(*read.arrays, {});
    frame.series = read.start.series;
    frame.number = read.number;
    return sink.take(frame);
  }
  if (read.type != "start") reject("A message is of an unknown type.");
  channel_ = read.first_channel;
  if (read.channels > 1)
    read.start.remark = fmt::format("Of the stream's {} channels, only {} is imaged and kept.",
                                    read.channels, channel_);
  sink.announce(read.start);  // a damaged mask must not cost the rest
  const StreamFrame mask = read.arrays ? read_channel(*read.arrays, channel_) : StreamFrame();
  if (mask.bytes.empty()) return;
  if (mask.shape != read.start.detector) reject("The pixel mask does not fit the frames.");
  read.start.flagged_pixels = list_flagged(mask);
  sink.announce(std::move(read.start));
}

std::vector<std::uint8_t> start_message(Index series, const FramesInfo& info) {
  CborWriter writer("start", series, info.voltage_kV ? 6 : 5);
  writer.entry("number_of_images", info.frame_count);
  writer.entry("image_size_y", info.detector_shape.rows)
      .entry("image_size_x", info.detector_shape.columns);
  writer.text("image_dtype").text(name_of(info.element_type));
  writer.text("channels").put(cbor_encode_array_start, 1).text(kOnlyChannel);
  if (info.voltage_kV)
    writer.text("incident_energy").put(cbor_encode_double, 1000 * *info.voltage_kV);
  return std::move(writer.bytes);
}

std::vector<std::uint8_t> image_message(Index series, Index number, const FramesInfo& info,
                                        Bytes chunk) {
  const auto* const known = std::ranges::find(kTypeTags, info.element_type, &TypeTag::type);
  if (known == kTypeTags.end())
    reject("A Dectris stream has no values of type {}.", name_of(info.element_type));
  CborWriter writer("image", series, 2);
  writer.entry("image_id", number).text("data").put(cbor_encode_map_start, 1).text(kOnlyChannel);
  writer.put(cbor_encode_tag, kArrayTag)
      .put(cbor_encode_array_start, 2)
      .put(cbor_encode_array_start, 2);
  writer.put(cbor_encode_uint, info.detector_shape.rows)
      .put(cbor_encode_uint, info.detector_shape.columns);
  writer.put(cbor_encode_tag, known->tag).put(cbor_encode_tag, kCompressedTag);
  writer.put(cbor_encode_array_start, 3).entry("bslz4", size_of(info.element_type));
  writer.put(cbor_encode_bytestring_start, chunk.size());
  writer.bytes.insert(writer.bytes.end(), chunk.begin(), chunk.end());
  return std::move(writer.bytes);
}

std::vector<std::uint8_t> end_message(Index series) { return CborWriter("end", series, 0).bytes; }

}  // namespace assay::live
