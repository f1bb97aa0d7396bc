assay_require_header(xxhash.h libxxhash-dev)
assay_add_part(io LIBRARIES fftw fftw3_threads fftw3f_threads freetype hdf5 hwy lz4 lzf minizip
  png pugixml tiff zlib zstd)

find_file(ASSAY_FONT DejaVuSans.ttf PATHS ${CMAKE_SYSTEM_PREFIX_PATH} $ENV{HOME}
  PATH_SUFFIXES share/fonts/truetype/dejavu share/fonts/dejavu-sans-fonts share/fonts/TTF fonts Library/Fonts)
if(NOT ASSAY_FONT)
  message(FATAL_ERROR "assay needs DejaVuSans.ttf: install the package fonts-dejavu-core.")
endif()
assay_embed(assay_io ${ASSAY_FONT})
