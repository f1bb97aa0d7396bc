# A project of its own: configure it with -DCMAKE_PREFIX_PATH=<where assay was installed>.
cmake_minimum_required(VERSION 3.25)
project(assay_ssb_example LANGUAGES CXX)

find_package(assay 0.1 REQUIRED COMPONENTS io ssb)

add_executable(reconstruct reconstruct.cc)
target_link_libraries(reconstruct PRIVATE assay::io assay::ssb)
