#include "io/pictures/font.h"

#include <fmt/format.h>
#include <freetype/freetype.h>

#include <stdexcept>

namespace assay::embedded {
std::string_view dejavusans_ttf();
}  // namespace assay::embedded

namespace assay::io {
namespace {

constexpr Index kUnitsInAPixel = 64;

void check_freetype(FT_Error error) {
  if (error != 0) throw std::runtime_error(fmt::format("FreeType failed with error {}.", error));
}

}  // namespace

Font::Font(Index size_px) {
  FT_Library library = nullptr;
  check_freetype(FT_Init_FreeType(&library));
  library_ = {library, FT_Done_FreeType};
  const std::string_view file = embedded::dejavusans_ttf();
  check_freetype(FT_New_Memory_Face(library, reinterpret_cast<const FT_Byte*>(file.data()),
                                    std::ssize(file), 0, &face_));
  check_freetype(FT_Set_Pixel_Sizes(face_, 0, size_px));
}

void Font::load(char32_t letter) const {
  check_freetype(FT_Load_Char(face_, letter, FT_LOAD_RENDER));
}

Index Font::digit_height() const {
  load(U'1');
  return face_->glyph->bitmap_top;
}

Index Font::width_of(std::u32string_view text) const {
  Index width = 0;
  for (const char32_t letter : text) {
    load(letter);
    width += face_->glyph->advance.x / kUnitsInAPixel;
  }
  return width;
}

void Font::write(std::u32string_view text, Index baseline, Index left,
                 Image<std::uint8_t>& picture) const {
  for (const char32_t letter : text) {
    load(letter);
    const FT_GlyphSlotRec& glyph = *face_->glyph;
    for (Index down = 0; down < glyph.bitmap.rows; ++down) {
      for (Index across = 0; across < glyph.bitmap.width; ++across) {
        const Index row = baseline - glyph.bitmap_top + down;
        const Index column = left + glyph.bitmap_left + across;
        const int ink = glyph.bitmap.buffer[down * glyph.bitmap.pitch + across];
        if (picture.shape.contains(row, column))
          picture(row, column) = picture(row, column) * (255 - ink) / 255;
      }
    }
    left += glyph.advance.x / kUnitsInAPixel;
  }
}

}  // namespace assay::io
