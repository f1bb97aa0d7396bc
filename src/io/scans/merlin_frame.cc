#include "io/scans/merlin_frame.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <vector>

#include "core/byte_order.h"
#include "core/reject.h"
#include "core/text.h"

namespace assay::io::merlin {
namespace {

constexpr Index kChip = 256;

// From the end of a time stamp such as "2021-05-07T16:51:10.905800928Z".
double seconds_of_day(std::string_view stamp) {
  if (stamp.ends_with('Z')) stamp.remove_suffix(1);
  const auto parts = split_at(stamp.substr(stamp.find_last_of("T ") + 1), ':');
  double seconds = parts.size() == 3 ? 0 : NAN;
  for (const std::string_view part : parts)
    seconds = 60 * seconds + parse_number<double>(part).value_or(NAN);
  return seconds;
}

}  // namespace

std::optional<Header> parse_header(std::string_view text) {
  if (!text.starts_with(kMagic)) return std::nullopt;
  const auto first = split_at(text.substr(0, 32), ',');
  const Index bytes = first.size() > 3 ? parse_number<Index>(first[2]).value_or(0) : 0;
  if (bytes < 32 || bytes > std::min(kLongestHeader, std::ssize(text))) return std::nullopt;
  const auto fields = split_at(text.substr(0, std::min<std::size_t>(bytes, text.find('\0'))), ',');
  if (fields.size() < 11) return std::nullopt;
  const auto whole = [&](std::size_t i) -> Index {
    return parse_number<int>(fields[i]).value_or(0);
  };
  Header header{whole(1),
                bytes,
                {whole(5), whole(4)},
                std::string(fields[6]),
                std::string(fields[7]),
                seconds_of_day(fields[9]),
                parse_number<double>(fields[10]).value_or(NAN),
                {}};
  if (const auto more = std::ranges::find(fields, "MQ1A"); fields.end() - more > 3) {
    header.start_s = seconds_of_day(more[1]);
    header.counter_depth = parse_number<Index>(more[3]);
  }
  return header;
}

Index hdr_number(std::string_view text, std::string_view key) {
  for (const std::string_view line : split_at(text, '\n')) {
    if (equal_in_any_case(line.substr(0, key.size()), key))
      return parse_number<int>(line.substr(line.rfind(':') + 1)).value_or(0);
  }
  return 0;
}

std::vector<Index> filler_pixels(const Header& header) {
  constexpr Index kSide = 2 * kChip + 2;
  std::vector<Index> pixels;
  if (header.layout != "2x2G" || header.stored.columns != kSide) return pixels;
  for (Index pixel = 0; pixel < header.stored.size(); ++pixel) {
    if (pixel / kSide / 2 == kChip / 2 || pixel % kSide / 2 == kChip / 2) pixels.push_back(pixel);
  }
  return pixels;
}

Decoder::Decoder(const Header& header)
    : stored_(header.stored), shape_(header.stored), raw_(header.code == "R64") {
  FramesInfo().set_dimensions(std::array<Index, 3>{1, shape_.rows, shape_.columns});
  if (!raw_) {
    if (header.code != "U08" && header.code != "U16" && header.code != "U32")
      reject("Merlin's pixel code '{}' is not known.", header.code);
    bits_ = *parse_number<Index>(header.code.substr(1));
    type_ = *find_element_type('u', bits_ / 8);
    return;
  }
  const Index depth = header.counter_depth.value_or(0);
  if (depth != 1 && depth != 6 && depth != 12 && depth != 24)
    reject(
        "A raw Merlin file needs a counter depth of 1, 6, 12 or 24, in its frames or its .hdr "
        "file.");
  bits_ = depth == 1 ? 1 : depth == 6 ? 8 : 16;
  type_ = depth == 24   ? ElementType::uint32
          : depth == 12 ? ElementType::uint16
                        : ElementType::uint8;
  if (depth == 24) shape_.columns /= 2;
  if (stored_.columns % kChip != 0)
    reject("A raw Merlin frame cannot be {} wide.", stored_.columns);
  quad_ = header.layout.starts_with("2x2") && shape_.columns == 4 * kChip;
  if (quad_) shape_ = {2 * shape_.rows, 2 * kChip};
}

// Big-endian words of 64 bits, whose lowest bits are the leftmost pixel. At 24 bits, an image of
// the low twelve follows one of the high twelve.
template <typename T>
void Decoder::unpack_raw(const std::byte* stored, T* out) const {
  const Index width = quad_ ? 4 * kChip : shape_.columns;
  const Index per_word = 64 / bits_;
  std::fill_n(out, shape_.size(), 0);
  for (Index first = 0; first < stored_.size(); first += per_word, stored += 8) {
    std::uint64_t word = 0;
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) word = word << 8 | std::to_integer<std::uint64_t>(stored[i]);
    Index place = first % shape_.size();
    Index step = 1;
    if (quad_) {
      // The chips run bottom right, bottom left, top right, top left. The bottom two are upside
      // down.
      const Index chip = place % width / kChip;
      place = place / width * 2 * kChip + place % kChip + (chip == 1 || chip == 2 ? kChip : 0);
      if (chip < 2) {
        place = shape_.size() - 1 - place;
        step = -1;
      }
    }
    for (Index i = 0; i < per_word; ++i, place += step, word >>= bits_)
      out[place] = static_cast<T>((std::uint64_t{out[place]} << 12) | (word & ((1U << bits_) - 1)));
  }
}

void Decoder::decode(const std::byte* stored, std::byte* out) const {
  if (!raw_) {
    std::copy_n(stored, stored_bytes(), out);
    StoredType{type_, std::endian::native == std::endian::little}.make_native(out, shape_.size());
  } else if (type_ == ElementType::uint8) {
    unpack_raw(stored, reinterpret_cast<std::uint8_t*>(out));
  } else if (type_ == ElementType::uint16) {
    unpack_raw(stored, reinterpret_cast<std::uint16_t*>(out));
  } else {
    unpack_raw(stored, reinterpret_cast<std::uint32_t*>(out));
  }
}

}  // namespace assay::io::merlin
