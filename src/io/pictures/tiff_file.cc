#include <fmt/format.h>
#include <tiffio.h>

#include <memory>

#include "io/pictures/pictures.h"

namespace assay::io {
namespace {

using Tiff = std::unique_ptr<TIFF, decltype(&TIFFClose)>;

Tiff open_tiff(const std::filesystem::path& path, const char* mode) {
  const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(
      TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
  const auto stay_quiet = [](TIFF*, void*, const char*, const char*, va_list) { return 1; };
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), stay_quiet, nullptr);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), stay_quiet, nullptr);
  return {TIFFOpenExt(path.c_str(), mode, options.get()), TIFFClose};
}

}  // namespace

TiffNotes read_tiff_notes(const std::filesystem::path& path) {
  const Tiff tiff = open_tiff(path, "r");
  const auto read = [&](std::uint32_t tag) {
    const char* text = nullptr;
    return tiff && TIFFGetField(tiff.get(), tag, &text) == 1 && text != nullptr ? text : "";
  };
  return {read(TIFFTAG_SOFTWARE), read(TIFFTAG_IMAGEDESCRIPTION)};
}

void write_tiff(const Pages& pages, const std::string& software, AtomicFile& file) {
  const Tiff tiff = open_tiff(file.temporary_path(), "w");
  if (!tiff) file.fail();

  const Index count = pages.count();
  // TIFF has no unit below the centimetre. ImageJ takes one from the description instead. That has
  // no "images", since ImageJ would then take the pages' values to lie in one piece.
  std::string description = "ImageJ=1.11a\nunit=nm\n";
  if (count > 1) description += fmt::format("slices={}\nspacing={}\n", count, pages.spacing_nm);
  for (Index page = 0; page < count; ++page) {
    const auto rows = static_cast<std::uint32_t>(pages.shape.rows);
    TIFFSetField(tiff.get(), TIFFTAG_IMAGELENGTH, rows);
    TIFFSetField(tiff.get(), TIFFTAG_IMAGEWIDTH, static_cast<std::uint32_t>(pages.shape.columns));
    TIFFSetField(tiff.get(), TIFFTAG_ROWSPERSTRIP, rows);
    TIFFSetField(tiff.get(), TIFFTAG_SAMPLESPERPIXEL, 1);
    TIFFSetField(tiff.get(), TIFFTAG_BITSPERSAMPLE, 32);
    TIFFSetField(tiff.get(), TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_IEEEFP);
    TIFFSetField(tiff.get(), TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    TIFFSetField(tiff.get(), TIFFTAG_SOFTWARE, software.c_str());
    TIFFSetField(tiff.get(), TIFFTAG_IMAGEDESCRIPTION, description.c_str());
    TIFFSetField(tiff.get(), TIFFTAG_RESOLUTIONUNIT, RESUNIT_NONE);
    TIFFSetField(tiff.get(), TIFFTAG_XRESOLUTION, 10 / pages.pixel.width_A);
    TIFFSetField(tiff.get(), TIFFTAG_YRESOLUTION, 10 / pages.pixel.height_A);

    // libtiff changes the buffer only to swap bytes, and this file is in the machine's order.
    auto* values = const_cast<float*>(&pages.values[page * pages.shape.size()]);
    const auto bytes = static_cast<tmsize_t>(pages.shape.size() * sizeof(float));
    if (TIFFWriteEncodedStrip(tiff.get(), 0, values, bytes) < 0 ||
        TIFFWriteDirectory(tiff.get()) == 0)
      file.fail();
  }
}

}  // namespace assay::io
