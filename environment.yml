# What the build needs from conda-forge, on Linux and macOS. `make deps` installs it into an active
# environment, and `make wheel` into one of its own.
channels: [conda-forge]
dependencies:
  - cli11
  - cmake
  - cpp-httplib
  - cppzmq
  - eigen
  - fast_float
  - fftw
  - fmt
  - font-ttf-dejavu-sans-mono  # it has the whole family
  - freetype
  - hdf5
  - libboost-headers
  - libcbor
  - libhwy
  - liblzf
  - libpng
  - libtiff
  - lz4-c
  - minizip
  - ninja
  - nlohmann_json
  - openssl
  - pkg-config
  - pugixml
  - tbb-devel
  - xxhash
  - zeromq
  - zlib
  - zstd
