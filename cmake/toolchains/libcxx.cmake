# For this machine, with the compiler and the standard library that Macs have.
set(CMAKE_C_COMPILER clang-22)
set(CMAKE_CXX_COMPILER clang++-22)
set(CMAKE_CXX_FLAGS_INIT -stdlib=libc++)
get_filename_component(CMAKE_PREFIX_PATH ${CMAKE_CURRENT_LIST_DIR}/../../build/libcxx/root ABSOLUTE)
# Debian's shared libc++ may be older than these headers, and some of its libraries load libstdc++.
set(CMAKE_EXE_LINKER_FLAGS_INIT "-static-libstdc++ -Wl,--exclude-libs,ALL")
set(CMAKE_CXX_STANDARD_LIBRARIES -l:libc++abi.a)
