assay_add_part(io
  SOURCES
    arina.cc arina_writer.cc bit_planes.cc filters.cc h5.cc h5_writer.cc hdf5_arrays.cc hdf5_scan.cc
    hdf5_stack.cc load.cc npy.cc npy_array.cc npy_header.cc output.cc picture.cc result.cc
    tiff_file.cc
  LIBRARIES hdf5 hwy lz4 lzf png tiff zlib)
