cmake_minimum_required(VERSION 3.18)
project(onnxmend VERSION 0.1.0 LANGUAGES C
  DESCRIPTION "Finds out why an ONNX model does not load, and repairs it")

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
add_compile_options(-Wall -Wextra $<$<BOOL:${ONNXMEND_WERROR}>:-Werror>)
if(ONNXMEND_SANITIZE)
  add_compile_options(-fsanitize=${ONNXMEND_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${ONNXMEND_SANITIZE})
endif()

find_package(Threads REQUIRED)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.c)
add_library(onnxmend_objects OBJECT ${library_sources})
target_include_directories(onnxmend_objects PUBLIC include src)
target_compile_definitions(onnxmend_objects PRIVATE OM_VERSION="${PROJECT_VERSION}")
target_link_libraries(onnxmend_objects PUBLIC m ${CMAKE_DL_LIBS} Threads::Threads)

add_library(onnxmend SHARED)
target_link_libraries(onnxmend PRIVATE onnxmend_objects)

# The program holds the library's code, so that it runs from anywhere.
file(GLOB program_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(onnxmend_cli ${program_sources} $<TARGET_OBJECTS:onnxmend_objects>)
target_include_directories(onnxmend_cli PRIVATE include)
target_compile_definitions(onnxmend_cli PRIVATE _POSIX_C_SOURCE=200809L _DARWIN_C_SOURCE)
target_link_libraries(onnxmend_cli PRIVATE m ${CMAKE_DL_LIBS} Threads::Threads)
set_target_properties(onnxmend_cli PROPERTIES OUTPUT_NAME onnxmend)

if(SKBUILD)
  # A wheel holds no links, and `python -m onnxmend` must find the program wherever pip puts it.
  install(TARGETS onnxmend LIBRARY DESTINATION onnxmend)
  install(TARGETS onnxmend_cli RUNTIME DESTINATION onnxmend/bin)
  install(TARGETS onnxmend_cli RUNTIME DESTINATION "${SKBUILD_SCRIPTS_DIR}")
  install(FILES docs/onnxmend.1 DESTINATION "${SKBUILD_DATA_DIR}/share/man/man1")
else()
  include(cmake/install.cmake)
endif()
