assay_add_part(io
  SOURCES
    archive.cc arina.cc arina_writer.cc bit_planes.cc delimited.cc filters.cc h5.cc h5_writer.cc
    hdf5_arrays.cc hdf5_scan.cc hdf5_stack.cc load.cc npy.cc npy_array.cc npy_header.cc output.cc
    picture.cc result.cc table.cc table_layout.cc text.cc tiff_file.cc
  LIBRARIES csv hdf5 hwy lz4 lzf png tiff zlib)
