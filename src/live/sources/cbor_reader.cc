#include "live/sources/cbor_reader.h"

#include <cbor.h>

#include "core/reject.h"

namespace assay::live {
namespace {

using Item = CborReader::Item;
using Kind = CborReader::Kind;

constexpr int kDeepestCbor = 32;

template <Kind kKind>
constexpr auto kCounted = [](void* item, auto value) {
  *static_cast<Item*>(item) = {kKind, value};
};

template <Kind kKind>
constexpr auto kUncounted = [](void* item) {
  *static_cast<Item*>(item) = {kKind, CborReader::kIndefinite};
};

template <Kind kKind>
constexpr auto kString = [](void* item, cbor_data data, auto length) {
  *static_cast<Item*>(item) = {kKind, length, 0, {data, length}};
};

cbor_callbacks make_callbacks() {
  const auto real = [](void* item, auto value) {
    *static_cast<Item*>(item) = {Kind::real, 0, value};
  };
  cbor_callbacks on = cbor_empty_callbacks;
  on.uint8 = kCounted<Kind::whole>;
  on.uint16 = kCounted<Kind::whole>;
  on.uint32 = kCounted<Kind::whole>;
  on.uint64 = kCounted<Kind::whole>;
  on.float2 = on.float4 = real;
  on.float8 = real;
  on.string = kString<Kind::text>;
  on.byte_string = kString<Kind::bytes>;
  on.string_start = on.byte_string_start = kUncounted<Kind::pieces>;
  on.array_start = kCounted<Kind::array>;
  on.indef_array_start = kUncounted<Kind::array>;
  on.map_start = kCounted<Kind::map>;
  on.indef_map_start = kUncounted<Kind::map>;
  on.tag = kCounted<Kind::tag>;
  on.indef_break = kUncounted<Kind::stop>;
  return on;
}

}  // namespace

Item CborReader::next() {
  static const cbor_callbacks kCallbacks = make_callbacks();
  Item item;
  const auto result = cbor_stream_decode(rest_.data(), rest_.size(), &kCallbacks, &item);
  if (result.status != CBOR_DECODER_FINISHED || result.read > rest_.size() ||
      item.content.size() > rest_.size())
    reject("A message is cut off, or is not CBOR.");
  rest_ = rest_.subspan(result.read);
  return item;
}

Item CborReader::expect(Kind kind) {
  const Item item = next();
  if (item.kind != kind) reject("A message has a value of the wrong kind.");
  return item;
}

void CborReader::skip(int depth) {
  if (depth > kDeepestCbor) reject("A message is nested more than {} deep.", kDeepestCbor);
  const Item item = next();
  if (item.kind == Kind::tag) return skip(depth + 1);
  if (item.kind != Kind::array && item.kind != Kind::map && item.kind != Kind::pieces) return;
  for_each(item.value, [&](std::uint64_t) {
    if (item.kind == Kind::map) skip(depth + 1);
    skip(depth + 1);
  });
}

Index CborReader::whole() {
  constexpr std::uint64_t kLargest = std::uint64_t{1} << 53;
  const std::uint64_t value = expect(Kind::whole).value;
  if (value > kLargest) reject("A message has the number {}, which is too large.", value);
  return static_cast<Index>(value);
}

std::string_view CborReader::text() {
  const Bytes content = expect(Kind::text).content;
  return {reinterpret_cast<const char*>(content.data()), content.size()};
}

std::optional<double> CborReader::number() {
  const Item item = peek();
  skip();
  if (item.kind == Kind::whole) return static_cast<double>(item.value);
  return item.kind == Kind::real ? std::optional(item.real) : std::nullopt;
}

}  // namespace assay::live
