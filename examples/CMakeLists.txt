# Builds the example against an installed onnxmend.
cmake_minimum_required(VERSION 3.18)
project(mend C)

find_package(onnxmend 0.1 REQUIRED)
add_executable(mend mend.c)
target_link_libraries(mend onnxmend::onnxmend)
