#include "live/sources/merlin.h"

#include <utility>

#include "core/reject.h"
#include "core/text.h"
#include "io/scans/merlin_frame.h"

namespace assay::live {
namespace {

constexpr std::string_view kMpx = "MPX,";
constexpr std::size_t kPrefixBytes = 15;  // with ten digits and a comma
constexpr Index kNumbersBeforeWrapping = 1'000'000;

}  // namespace

void MerlinStream::append(Bytes piece) {
  buffer_.erase(0, std::exchange(used_, 0));
  buffer_.append(piece.begin(), piece.end());
}

void MerlinStream::reset() {
  buffer_.clear();
  used_ = 0;
  is_astray_ = false;
}

bool MerlinStream::find_prefix() {
  if (buffer_.size() - used_ < kPrefixBytes) return false;
  if (is_astray_) used_ = std::min(buffer_.find(kMpx, used_), buffer_.size() - kMpx.size());
  return buffer_.size() - used_ >= kPrefixBytes;
}

bool MerlinStream::take_next(Sink& sink) {
  if (!find_prefix()) return false;
  const std::string_view rest = std::string_view(buffer_).substr(used_);
  // The length counts the comma before the body.
  const Index length = parse_number<Index>(rest.substr(kMpx.size(), 10)).value_or(0) - 1;
  const bool framed = rest.starts_with(kMpx) && rest[kPrefixBytes - 1] == ',' && length >= 0;
  if (!framed || length > kMaxMessageBytes) {
    ++used_;
    if (std::exchange(is_astray_, true)) return true;
    if (framed) reject("A message has {} bytes, and the most is {}.", length, kMaxMessageBytes);
    reject("Some bytes were not part of a Merlin's message.");
  }
  is_astray_ = false;
  if (rest.size() < kPrefixBytes + length) return false;
  used_ += kPrefixBytes + length;
  const std::string_view body = rest.substr(kPrefixBytes, length);
  if (!body.starts_with("HDR,")) {
    take_frame(body, sink);
    return true;
  }
  const auto number = [&](std::string_view key) {
    return std::max<Index>(io::merlin::hdr_number(body, key), 0);
  };
  announced_ = {std::to_string(++acquisitions_),
                number("Frames in Acquisition"),
                {number("ScanY"), number("ScanX")},
                number("Frames per Trigger")};
  counter_depth_ = number("Counter Depth");
  last_number_ = -1;
  sink.announce(announced_);
  return true;
}

void MerlinStream::take_frame(std::string_view body, Sink& sink) {
  auto header = io::merlin::parse_header(body);
  if (!header) reject("A message is neither a Merlin's header nor its frame.");
  if (!header->counter_depth) header->counter_depth = counter_depth_;
  const io::merlin::Decoder decoder(*header);
  if (std::ssize(body) < header->bytes + decoder.stored_bytes())
    reject("Frame {} is cut off.", header->number);
  values_.resize(decoder.shape().size() * size_of(decoder.type()));
  decoder.decode(reinterpret_cast<const std::byte*>(body.data()) + header->bytes,
                 reinterpret_cast<std::byte*>(values_.data()));
  if (last_number_ < 0) {
    announced_.flagged_pixels = io::merlin::filler_pixels(*header);
    announced_.detector = decoder.shape();
    sink.announce(announced_);
  }
  Index number = header->number - 1;
  const Index behind = last_number_ - number + kNumbersBeforeWrapping / 2;
  if (behind > 0) number += behind / kNumbersBeforeWrapping * kNumbersBeforeWrapping;
  last_number_ = std::max<Index>(number, 0);
  sink.take({announced_.series, number, decoder.shape(), decoder.type(), Packing::plain, values_});
}

}  // namespace assay::live
