# A project of its own, since everything is compiled for libFuzzer. run.sh builds it.
cmake_minimum_required(VERSION 3.18)
project(onnxmend_fuzz C)

set(CMAKE_C_STANDARD 11)
set(sanitizers address,undefined)
add_compile_options(-O1 -g -fsanitize=${sanitizers} -fno-sanitize-recover=all)
add_link_options(-fsanitize=fuzzer,${sanitizers})
find_package(Threads REQUIRED)

include(../../cmake/sources.cmake)
add_library(instrumented STATIC ${library_sources})
target_compile_options(instrumented PRIVATE -fsanitize=fuzzer-no-link)
target_compile_definitions(instrumented PRIVATE OM_VERSION="fuzz")
target_include_directories(instrumented PUBLIC ../../include ../../src)
target_link_libraries(instrumented PUBLIC m ${CMAKE_DL_LIBS} Threads::Threads)

foreach(target protobuf npy npz mend)
  add_executable(${target} ${target}.c)
  target_link_libraries(${target} PRIVATE instrumented)
endforeach()
target_sources(mend PRIVATE mutator.c)
