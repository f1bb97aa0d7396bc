# A project of its own: configure it with -DCMAKE_PREFIX_PATH=<where assay was installed>.
cmake_minimum_required(VERSION 3.25)
project(assay_ple_example LANGUAGES C CXX)  # the library needs C++'s runtime

find_package(assay 0.1 REQUIRED COMPONENTS ple)

add_executable(decode decode.c)
target_link_libraries(decode PRIVATE assay::ple)
