cmake_minimum_required(VERSION 3.18)
project(onnxmend VERSION 0.1.0 LANGUAGES C
  DESCRIPTION "Finds what is wrong with an ONNX model, and repairs it")

# A parent project chooses its own build type.
string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" is_top_level)
if(is_top_level AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Debug, Release or RelWithDebInfo" FORCE)
endif()
if(is_top_level AND CMAKE_BUILD_TYPE STREQUAL Debug)
  set(is_debug ON)
endif()
# Off for users, since a newer compiler's new warning must not break an install.
option(ONNXMEND_WERROR "Treat warnings as errors" ${is_debug})
set(ONNXMEND_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(MSVC)
  add_compile_options(/W3 /utf-8 /Zc:preprocessor /experimental:c11atomics)
  add_compile_definitions(_CRT_SECURE_NO_WARNINGS)
else()
  # Fused multiplication and addition would round otherwise on Arm, and repairs must not differ.
  add_compile_options(-Wall -Wextra -ffp-contract=off $<$<BOOL:${ONNXMEND_WERROR}>:-Werror>)
endif()
if(ONNXMEND_SANITIZE)
  add_compile_options(-fsanitize=${ONNXMEND_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${ONNXMEND_SANITIZE})
  # Relocating the sanitizers' tables takes a quarter of a short run.
  if(CMAKE_SYSTEM_NAME STREQUAL Linux)
    add_link_options($<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:-no-pie>)
  endif()
endif()

if(WIN32)
  set(system_libraries advapi32 shell32)
elseif(NOT EMSCRIPTEN)
  find_package(Threads REQUIRED)
  set(system_libraries m ${CMAKE_DL_LIBS} Threads::Threads)
endif()

include(cmake/sources.cmake)
add_library(onnxmend_objects OBJECT ${library_sources})
target_include_directories(onnxmend_objects PUBLIC include src)
target_compile_definitions(onnxmend_objects PRIVATE OM_VERSION="${PROJECT_VERSION}"
                           ONNXMEND_BUILDING _FILE_OFFSET_BITS=64)
target_link_libraries(onnxmend_objects PUBLIC ${system_libraries})

if(EMSCRIPTEN)
  include(cmake/web.cmake)
  return()
endif()

add_library(onnxmend SHARED)
target_link_libraries(onnxmend PRIVATE onnxmend_objects)

# The program holds the library's code, so that it runs from anywhere.
file(GLOB program_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(onnxmend_cli ${program_sources})
target_link_libraries(onnxmend_cli PRIVATE onnxmend_objects)
set_target_properties(onnxmend_cli PROPERTIES OUTPUT_NAME onnxmend)

# For tests/test_rules.py.
if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR AND NOT SKBUILD AND NOT CMAKE_CROSSCOMPILING)
  add_executable(apply_rule tests/apply_rule.c)
  target_link_libraries(apply_rule PRIVATE onnxmend_objects)
endif()

if(WIN32)
  # Named apart from the program, with which it would share an import library and debug files.
  set_target_properties(onnxmend PROPERTIES PREFIX "" OUTPUT_NAME libonnxmend IMPORT_PREFIX "")
  # Nested graphs are read by recursion, and Windows gives a program only 1 MB of stack.
  target_link_options(onnxmend_cli PRIVATE $<IF:$<BOOL:${MSVC}>,/STACK:8388608,LINKER:--stack=8388608>)
  if(MINGW)
    # The formats of C11, which Windows' oldest C library lacks; and no DLL of the compiler's.
    target_compile_definitions(onnxmend_objects PUBLIC __USE_MINGW_ANSI_STDIO=1)
    target_link_options(onnxmend_objects INTERFACE -static)
  endif()
elseif(CMAKE_SYSTEM_NAME STREQUAL Linux)
  # With an entry point, the library can be its own worker.
  target_link_options(onnxmend PRIVATE LINKER:-e,onnxmend_worker)
endif()

if(SKBUILD)
  # A wheel holds no links, and `python -m onnxmend` must find the program wherever pip puts it.
  install(TARGETS onnxmend LIBRARY DESTINATION onnxmend RUNTIME DESTINATION onnxmend)
  install(TARGETS onnxmend_cli RUNTIME DESTINATION onnxmend/bin)
  install(TARGETS onnxmend_cli RUNTIME DESTINATION "${SKBUILD_SCRIPTS_DIR}")
  install(FILES docs/onnxmend.1 DESTINATION "${SKBUILD_DATA_DIR}/share/man/man1")
else()
  include(cmake/install.cmake)
endif()
