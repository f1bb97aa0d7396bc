assay_add_part(io
  SOURCES
    archive.cc arina.cc arina_writer.cc bit_planes.cc delimited.cc empad.cc filters.cc h5.cc
    h5_writer.cc hdf5_arrays.cc hdf5_calibration.cc hdf5_scan.cc hdf5_stack.cc input_file.cc load.cc
    merlin.cc merlin_frame.cc merlin_lines.cc npy.cc npy_array.cc npy_header.cc output.cc picture.cc
    result.cc result_reader.cc stempy.cc table.cc table_layout.cc text.cc tiff_file.cc
  LIBRARIES csv hdf5 hwy lz4 lzf png pugixml tiff zlib)
