# For a wheel, with what scripts/wheel/libraries has installed in ASSAY_LIBRARIES.
set(libraries $ENV{ASSAY_LIBRARIES})
list(PREPEND CMAKE_PREFIX_PATH ${libraries})
set(PKG_CONFIG_EXECUTABLE ${libraries}/bin/pkg-config CACHE FILEPATH "")
set(CMAKE_INSTALL_RPATH ${libraries}/lib)
if(CMAKE_HOST_LINUX)
  file(GLOB CMAKE_C_COMPILER ${libraries}/bin/*-conda-linux-gnu-gcc)
  file(GLOB CMAKE_CXX_COMPILER ${libraries}/bin/*-conda-linux-gnu-g++)
  set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER})
  # A cluster's libstdc++ is too old for C++20, so each binary has its own and shows it to no other.
  set(CMAKE_EXE_LINKER_FLAGS_INIT "-static-libstdc++ -Wl,--exclude-libs,ALL,--as-needed")
  set(CMAKE_MODULE_LINKER_FLAGS_INIT ${CMAKE_EXE_LINKER_FLAGS_INIT})
endif()
