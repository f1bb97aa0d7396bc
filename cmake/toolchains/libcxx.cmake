# For this machine, with the compiler and the standard library that Macs have.
set(CMAKE_C_COMPILER clang-22)
set(CMAKE_CXX_COMPILER clang++-22)
set(CMAKE_CXX_FLAGS_INIT -stdlib=libc++)
get_filename_component(CMAKE_PREFIX_PATH ${CMAKE_CURRENT_LIST_DIR}/../../build/libcxx/root ABSOLUTE)
