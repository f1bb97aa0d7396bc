# A project of its own: configure it with -DCMAKE_PREFIX_PATH=<where assay was installed>.
cmake_minimum_required(VERSION 3.25)
project(assay_qualify_example LANGUAGES CXX)

find_package(assay 0.1 REQUIRED COMPONENTS qualify)

add_executable(reciprocal reciprocal.cc)
target_link_libraries(reciprocal PRIVATE assay::qualify)
