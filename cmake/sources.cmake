# Sets library_sources: all of src/, with the one folder of src/base that is for this system.
get_filename_component(source_root ${CMAKE_CURRENT_LIST_DIR}/../src ABSOLUTE)
file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS ${source_root}/*.c)
if(WIN32)
  list(FILTER library_sources EXCLUDE REGEX "/src/base/posix/")
else()
  list(FILTER library_sources EXCLUDE REGEX "/src/base/windows/")
endif()
