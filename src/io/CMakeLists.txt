assay_require_header(xxhash.h libxxhash-dev)
assay_add_part(io LIBRARIES csv fftw fftw3_threads fftw3f_threads hdf5 hwy lz4 lzf minizip png pugixml tiff zlib zstd)
