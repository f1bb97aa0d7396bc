#pragma once

#include "live/sources/sink.h"

namespace assay::live {

// Walks through CBOR without copying or allocating, so that a false length costs nothing. Its
// calls throw InputError where the next item is of another kind.
class CborReader {
 public:
  enum class Kind { other, whole, real, text, bytes, array, map, tag, pieces, stop };
  struct Item {
    Kind kind = Kind::other;
    std::uint64_t value = 0;  // a whole number, a tag or a length
    double real = 0;
    Bytes content = {};
  };
  static constexpr std::uint64_t kIndefinite = UINT64_MAX;

  explicit CborReader(Bytes bytes) : rest_(bytes) {}

  [[nodiscard]] Item peek() const { return CborReader(*this).next(); }
  Item next();
  Item expect(Kind kind);
  void skip(int depth = 0);

  Index whole();
  std::string_view text();
  std::optional<double> number();  // nothing for an item of another kind

  // `read` must take one item, or in a map one key and its value.
  template <typename Read>
  void for_each(Kind container, const Read& read) {
    for_each(expect(container).value, read);
  }

 private:
  template <typename Read>
  void for_each(std::uint64_t count, const Read& read) {
    for (std::uint64_t i = 0; i < count; ++i) {
      if (count == kIndefinite && peek().kind == Kind::stop) return void(next());
      read(i);
    }
  }

  Bytes rest_;
};

}  // namespace assay::live
