#pragma once

#include <memory>
#include <string_view>

#include "assay/core/image.h"

struct FT_FaceRec_;
struct FT_LibraryRec_;

namespace assay::io {

// DejaVu Sans, which is built in.
class Font {
 public:
  explicit Font(Index size_px);

  [[nodiscard]] Index digit_height() const;
  [[nodiscard]] Index width_of(std::u32string_view text) const;

  // In black. What falls outside the picture is left out.
  void write(std::u32string_view text, Index baseline, Index left,
             Image<std::uint8_t>& picture) const;

 private:
  void load(char32_t letter) const;

  std::shared_ptr<FT_LibraryRec_> library_;
  FT_FaceRec_* face_ = nullptr;  // which the library owns
};

}  // namespace assay::io
